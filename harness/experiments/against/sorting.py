"""Which definitions an edit has changed, made new or left untouched. Finding out calls and starts no agent."""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from harness.errors import InputError, UsageError
from harness.experiments.against.history import ChangesSinceCommit
from harness.files import prefixes
from harness.graph.component_inputs import server_inputs
from harness.graph.planner import trials_for
from harness.graph.project import Project
from harness.suite.components.needs import needs_of
from harness.suite.eval_files import OWN_EVAL_FOLDERS
from harness.suite.loading import load_suite, skills_of, text_of
from harness.suite.model import Broken, Check, Condition, Definition, Entry, Task
from harness.suite.settings import Settings
from harness.suite.skills import Skill, skill_file
from harness.wording import first_few

# The settings found from a folder under the command's flags. It is also told where a path of today lay then.
SettingsIn = Callable[[Path, Callable[[Path], Path]], Settings]
_IF_RENAMED = "If it was renamed, `git add` the old path and the new, and the two are compared"


class SinceBase(NamedTuple):
    """What has become of a definition since the merge base."""

    kind: Literal["changed", "new", "untouched"]
    reason: str
    old: Definition | None = None  # of one that is changed


class Sorter:
    """Sorts today's definitions by the old tree, which it writes into `scratch` and reads there.

    `named` are the skills' folders that the command names.
    """

    def __init__(
        self,
        project: Project,
        history: ChangesSinceCommit,
        scratch: Path,
        settings_in: SettingsIn,
        named: Sequence[Path],
    ) -> None:
        self._project, self._history, self._settings_in, self._named = project, history, settings_in, named
        self._top = scratch / (history.top.name or "top")  # a plugin may go by its folder's name

    def sort(self, entries: Sequence[Entry]) -> list[SinceBase]:
        history = self._history
        if history.changed:
            history.restore(self._top)
            paths = {path for entry in entries for path in self._files_of(entry)}
            names = set(filter(None, map(history.name_of, paths)))
            for name in names:
                history.require_old(name)
            history.copy(filter(history.was_unknown, names), self._top)
        return [self._since_base(entry) for entry in entries]

    def _files_of(self, entry: Entry) -> Iterator[Path]:
        """The files that it reads. Those that git ignores are taken to have been as they are."""
        if entry.owner and entry.path.parent.name in filter(None, OWN_EVAL_FOLDERS):
            yield from filter(Path.is_file, entry.path.parent.rglob("*"))
        if isinstance(entry, Broken):
            return
        library = self._project.suite.library
        yield from (
            library.settings.steering / one.path for each in entry.conditions for one in each.steering
        )
        yield from (Path(check.source[0]) for task in entry.tasks for check in task.checks if check.source)
        holders: list[Condition | Task] = [*entry.conditions, *entry.tasks]
        yield from (Path(path) for holder in holders for one in holder.servers for path in one.sources)
        fixtures = {task.fixture.name for task in entry.tasks if task.fixture and not entry.owner}
        yield from filter(None, map(library.fixture_file, fixtures))
        try:
            for skill in skills_of(entry):
                linked = (one.source for one in needs_of(skill).files.values())
                yield from (skill.real_path / name for name in (*skill.files, *linked))
            for plugin in (one for condition in entry.conditions for one in condition.plugins):
                yield from (plugin.folder.real_path / name for name in plugin.folder.files)
        except InputError:
            return  # its plan says so

    def _then(self, path: Path) -> Path:
        name = None if path.is_relative_to(self._top) else self._history.name_of(path)
        return path if name is None else self._top / name

    @cached_property
    def _settings(self) -> Settings | str:
        """The settings as they were, or why they cannot be read."""
        (root := self._then(self._project.settings.root)).mkdir(parents=True, exist_ok=True)
        try:
            old = self._settings_in(root, self._then)
        except UsageError as error:
            return f"the settings as they were do not serve today: {str(error).rstrip('.')}"
        # A folder that is given by its absolute path would be today's.
        folders = {name: self._then(getattr(old, name)) for name in ("definitions", "fixtures", "steering")}
        return old._replace(**folders, skills=tuple(map(self._then, old.skills)))

    @cached_property
    def _entries(self) -> Sequence[Entry]:
        assert isinstance(self._settings, Settings)
        return load_suite(self._settings, list(map(self._then, self._named))).entries

    @cached_property
    def _change_of_settings(self) -> str | None:
        """What makes every definition new, if anything does."""
        if isinstance(self._settings, str):
            return self._settings
        project = self._project
        before, after = _environment(self._settings), _environment(project.settings)
        if differing := [name for name in after if before[name] != after[name]]:
            return f"the settings changed: {', '.join(differing)}"
        tools = {project.agent.tool, *(judge.endpoint.tool for judge in project.judges)}
        paths = sorted(path for tool in tools for path in tool.identity.get("files", {}))
        edited = [path for path in paths if self._has_changed(project.settings.root / path)]
        return f"the agent or a judge changed: {first_few(edited)}" if edited else None

    def _has_changed(self, path: Path) -> bool:
        return self._history.name_of(path) in self._history.changed

    def _since_base(self, entry: Entry) -> SinceBase:
        history = self._history
        own = [entry.path, *(skill_file(skill.path) or skill.path for skill in skills_of(entry))]
        if unknown := [path for path in own if not history.is_known(path)]:
            shown = self._project.settings.shown(unknown[0])
            return SinceBase(
                "new", f"git does not track {shown}, so it has no old version. Commit it to have one"
            )
        if not history.changed:
            return SinceBase("untouched", "")
        if reason := self._change_of_settings:
            return SinceBase("new", reason)
        if (old := self._former(entry)) is None:
            is_gone = any(
                not (history.top / path).exists() for path in history.changed - set(history.renamed.values())
            )
            return SinceBase("new", "it is new" + (f". {_IF_RENAMED}" if is_gone else ""))
        if isinstance(entry, Broken) or isinstance(old, Broken):
            is_same = type(entry) is type(old) and text_of(entry) == text_of(old)
            then = f"as it was, it cannot be read: {old.error.rstrip('.')}" if isinstance(old, Broken) else ""
            return SinceBase("untouched", "") if is_same else SinceBase("new", then)
        is_apart = not self._top.is_relative_to(history.top)
        if stray := [one for one in skills_of(old) if is_apart and one.real_path.is_relative_to(history.top)]:
            return SinceBase(
                "new", f"a link leads {stray[0].name} to today's files, so it has no old version"
            )
        return self._against(entry, old)

    def _former(self, entry: Entry) -> Entry | None:
        """The entry as it was: the one of its id, or else of the file that git takes it to be renamed from."""
        alike = [old for old in self._entries if old.kind == entry.kind and old.retired <= entry.retired]
        renamed = self._history.renamed.get(self._history.name_of(entry.path) or "")
        same_id = (old for old in alike if old.id == entry.id)
        return next(same_id, None) or next(
            (o for o in alike if renamed and o.path == self._top / renamed), None
        )

    def _against(self, new: Definition, old: Definition) -> SinceBase:
        try:
            given = [self._given(one) for one in new.conditions]
        except InputError:
            return SinceBase("new" if self._is_readable(old) else "untouched", "a skill cannot be read")
        if not self._is_readable(old):
            return SinceBase("new", "its skills as they were cannot be read")
        assert isinstance(self._settings, Settings)
        before, after = _outline(old, self._settings), _outline(new, self._project.settings)
        if self._given(new.treatment) != self._given(old.treatment):
            also = "" if before | {"skill": new.skill} == after else "; the definition changed too"
            return SinceBase("changed", self._difference(new.treatment, old.treatment) + also, old)
        before["conditions"] = [(one.name, self._given(one)) for one in old.conditions]
        after["conditions"] = [(one.name, held) for one, held in zip(new.conditions, given, strict=True)]
        if differing := [name for name in after if before[name] != after[name]]:
            return SinceBase("new", f"the definition changed: {', '.join(differing)}")
        if read := self._edits_read_by(check for task in new.tasks for check in task.checks):
            return SinceBase("new", f"its checks changed: {first_few(read)}")
        return SinceBase("untouched", "")

    def _given(self, condition: Condition) -> dict[str, Any]:
        return self._project.agent.tool.adapter.layout(condition).key | server_inputs(condition.servers)

    def _is_readable(self, definition: Definition) -> bool:
        try:
            return all(self._given(condition) is not None for condition in definition.conditions)
        except InputError:
            return False

    def _difference(self, new: Condition, old: Condition) -> str:
        """The files that differ between two versions of a condition, in words."""
        if new.skill_names != old.skill_names:
            was, now = (", ".join(one.skill_names) or "no skill" for one in (old, new))
            return f"it held {was}, and now holds {now}"
        before, after = self._digests(old), self._digests(new)
        paths = sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))
        return f"{first_few(paths) or 'the order of its steering'} changed"

    def _digests(self, condition: Condition) -> dict[str, str]:
        extras = self._project.agent.tool.adapter.layout(condition).extras
        folders: list[tuple[Skill, dict[str, str]]] = [
            *((s, s.digests) for s in condition.skills),
            *extras.items(),
        ]
        files = {
            posixpath.normpath(f"{one.shown}/{path}"): value
            for one, own in folders
            for path, value in own.items()
        }
        return (
            files | {file.path: file.text for file in condition.steering} | server_inputs(condition.servers)
        )

    def _edits_read_by(self, checks: Iterable[Check]) -> list[str]:
        """The changed files that these checks name, or that lie in a folder with one that they name.

        A check without `reads` could read any file. Taking it at that would have every edit touch it.
        """
        reaches = [check.reach for check in checks if check.reach]
        patterns = {name for reach in reaches for name in reach.named}
        patterns |= {posixpath.dirname(name) for reach in reaches if reach.whole for name in reach.named} - {
            ""
        }
        patterns |= {name.replace("**/", "") for name in patterns}
        root = self._project.settings.root.resolve()
        edits = (
            Path(os.path.relpath(self._history.top / path, root)).as_posix() for path in self._history.changed
        )
        return sorted(
            path
            for path in (edits if patterns else ())
            if any(fnmatchcase(part, pattern) for part in prefixes(path) for pattern in patterns)
            if not (root / path).is_relative_to(self._project.settings.definitions) or path in patterns
        )


def _environment(settings: Settings) -> dict[str, object]:
    """The settings that every row rests on."""

    def table(name: str) -> object:
        return settings.adapters[name].model_dump(exclude={"root", "concurrency", "api_key_env"})

    return {
        "adapter": table(settings.adapter),
        "model": settings.model,
        "judges": [(judge.tool, judge.model, table(judge.tool)) for judge in settings.judges],
        "judge_template": settings.template,
        "epoch": settings.epoch,
        "sandbox": (settings.sandbox, settings.sandbox_network),
    }


def _outline(definition: Definition, settings: Settings) -> dict[str, object]:
    """All of a definition that its verdict and its exit code rest on, but for its conditions."""
    names = "skill", "threshold", "delta_threshold", "timeout", "adapters"
    return {name: getattr(definition, name) for name in names} | {
        "model": definition.treatment.agent.model,
        "known_gap": bool(definition.known_gap),
        "log_analysis": (definition.show_calls, definition.max_tool_calls, definition.max_retries),
        "trials": trials_for(definition, settings),
        "writer": any(task.conversation and task.conversation.user for task in definition.tasks)
        and settings.writer,
        "require_effect": settings.require_effect,
        "tasks": list(map(_task, definition.tasks)),
    }


def _task(task: Task) -> tuple[object, ...]:
    fixture = task.fixture
    start = fixture and (fixture.repo, fixture.commit, fixture.install, fixture.files_digest)
    checks = [
        (c.kind, c.spec, c.conditions, c.turn, c.timeout, c.source and c.source[1]) for c in task.checks
    ]
    rubric = task.criteria, task.ideal, task.expectations, task.expect_activation
    return (
        task.prompt,
        task.conversation,
        rubric,
        checks,
        start,
        server_inputs(task.servers),
        bool(task.error),
        task.session,
    )
