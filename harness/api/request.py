"""What a command is asked: its options, its targets sorted by what they name, and the project that they open."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Generic, TypeVar

from harness.api.options import Options, PlanOptions
from harness.errors import UsageError, suggest
from harness.graph.nodes import PLANNED_KINDS
from harness.graph.plan import Plan
from harness.graph.planner import Planner
from harness.graph.project import Project
from harness.runs.folder import RunFolder, find_run
from harness.suite.definitions import Library
from harness.suite.discovery import Skills, qualified
from harness.suite.model import Entry
from harness.suite.passed_over import unread_files, with_tools
from harness.suite.plugin_evals.finding import cases_named
from harness.suite.selection import KINDS, Selection, is_target, left_out, select
from harness.suite.settings import JudgeConfig, Settings
from harness.suite.skills import SKILL_FILES, skill_file

T = TypeVar("T", bound=Options)


class SuiteRequest(Generic[T]):
    """Options, and the project that `start` lies in. Relative paths start there too.

    With `pinning`, fixtures' branches may be pinned in the project's store. `judges` replace the panel.
    """

    def __init__(
        self, options: T, start: Path, *, pinning: bool = False, judges: tuple[JudgeConfig, ...] = ()
    ) -> None:
        self.options, self.start = options, start
        self.paid_tasks: list[str] = []  # such as trial:ID/CONDITION/task0/trial1
        self.others: list[str] = []  # words that name nothing of ours; they may be the user's own tasks
        settings, targets, folders = options.settings(start), [], []
        settings = settings._replace(judges=judges) if judges else settings
        for word in options.targets:
            path = start / word
            if is_target(word):
                targets.append(word)
                continue
            cases = self._cases_in(word, settings)
            folders += cases
            if cases and not skill_file(path):
                folders += Library(settings).skills.below(Path(os.path.abspath(path)))
            elif word and (skill_file(path) or (path.name in SKILL_FILES and path.is_file())):
                folder = path.parent if path.is_file() else path
                folders.append(folder.resolve() if ".." in folder.parts else folder)
            elif any(word.partition(":")[0] == kind.kind for kind in PLANNED_KINDS):
                self.paid_tasks.append(word)
            else:
                self.others.append(word)
        self.skill_less: list[str] = []  # paths that a shell's wildcard gave beside skills
        if any(":" in word or self._is_path(word) for word in self.others):
            folders += self._skills_among_others(Library(settings).skills, bool(folders))
        self.selection = Selection(targets, options.definition, options.tag, folders)
        self.selects = any(self.selection) or options.all  # whether any word or flag asks for definitions
        refresh = isinstance(options, PlanOptions) and options.refresh_fixtures
        self.project = Project(settings, folders, pinning=pinning, refresh=refresh)
        self.project.refresh_judgments = isinstance(options, PlanOptions) and options.refresh_judgments

    def _cases_in(self, word: str, settings: Settings) -> list[Path]:
        """The `claude plugin eval` cases that a word names. A plugin's or a skill's folder needs no slash."""
        path = Path(os.path.abspath(self.start / word))
        is_meant = self._is_path(word) or (word and (skill_file(path) or (path / ".claude-plugin").is_dir()))
        return cases_named(path, settings.root) if is_meant else []

    def _skills_among_others(self, skills: Skills, any_named: bool) -> list[Path]:
        """Take `plugin:skill`, and folders with skills in them, out of `others`, and return their skills."""
        found: dict[str, list[Path]] = {}
        for word in filter(None, self.others):
            if self._is_path(word) and (path := self.start / word).is_dir():
                found[word] = skills.below(path.resolve() if ".." in path.parts else path)
            elif ":" in word and (skill := skills.find(word)):
                found[word] = [skill.path]
        folders = [folder for some in found.values() for folder in some]
        if any_named or folders:
            self.skill_less = [word for word in self.others if not found.get(word) and self._is_path(word)]
        self.others = [word for word in self.others if not found.get(word) and word not in self.skill_less]
        return folders

    def _is_path(self, word: str) -> bool:
        """Whether a word is a path. It needs a slash, since a task of dodo.py may have a folder's name."""
        return (word in (".", "..") or "/" in word or os.sep in word) and os.path.exists(self.start / word)

    def left_out(self) -> tuple[list[str], list[str]]:
        """The warnings and the notes about what was seen and is not run."""
        warnings, notes = left_out(self.project.suite, self.selection)
        return warnings, notes + ([f"No skill in: {', '.join(self.skill_less)}."] if self.skill_less else [])

    def entries(self) -> list[Entry]:
        return select(self.project.suite, self.selection)

    def plans(self, planner: Planner, entries: Sequence[Entry]) -> list[Plan]:
        """A plan for each entry, which under `--against` knows how the entry stands to that commit."""
        options = self.options
        if not isinstance(options, PlanOptions) or options.against is None:
            return list(map(planner.plan, entries))
        from harness.experiments.against.plans import plans_against

        def settings_in(root: Path, then: Callable[[Path], Path]) -> Settings:
            judge = options.judge and str(then(self.start / options.judge))
            return options.model_copy(update={"judge": judge}).settings(root)

        return [*plans_against(planner, entries, options.against, settings_in, self.selection.skill_folders)]

    def refuse_unknown(self, known: Iterable[str] = (), *, paid_tasks: bool = False) -> None:
        """Raise UsageError if a word names nothing that the command takes. `known` are more names to suggest."""
        for word in self.others if paid_tasks else (*self.others, *self.paid_tasks):
            raise self.unknown_target(word, known)

    def unknown_target(self, word: str, known: Iterable[str]) -> UsageError:
        if (self.start / word).is_dir() and word:
            inner = self.project.suite.library.skills.below(self.start / word)
            advice = f" For the skills in it, write {word}/" if inner else ""
            return UsageError(f"{word} is not a skill's folder: it has no SKILL.md.{advice}")
        if (self.start / word).is_file():
            shown = self.project.settings.shown(self.start / word)
            for unread in (one for one in unread_files(self.project.suite) if one.shown == shown):
                return UsageError(f"{word} is not run: it is {with_tools([unread])}.")
        tasks = {entry.id: f"{entry.kind}:{entry.id}" for entry in self.project.suite.entries}
        names = [*KINDS, *tasks.values(), *known]
        names += [name for name in map(qualified, self.project.suite.library.skills.all()) if ":" in name]
        hint = f' Did you mean "{tasks[word]}"?' if word in tasks else suggest(word, names)
        return UsageError(f'"{word}" is not a command, a task or a skill\'s folder.{hint}')

    def earlier_run(self, given: str, warn: Callable[[str], None]) -> RunFolder:
        """The run folder that `given` names, read with today's definitions."""
        run = open_run(self.project.settings, given, self.start, warn)
        return run.with_definitions(self.project.suite.entries)


def open_run(settings: Settings, given: str | None, start: Path, warn: Callable[[str], None]) -> RunFolder:
    """The run folder that `given` names: a path from `start`, or a name in the results folder."""
    run = find_run(settings.results, given, start)
    if run.damage and run.lines("scores.jsonl"):  # without any, the error says it
        warn(f"{run.damage}.")
    return run
