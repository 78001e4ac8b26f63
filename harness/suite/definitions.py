"""From one definition file to a Definition, with everything that it names looked up."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness.errors import InputError, suggest
from harness.files import File, encode, is_inside, read_bytes, read_text, relative_path
from harness.suite.attachments import file_and_folder
from harness.suite.model import (
    Check,
    Condition,
    Definition,
    Fixture,
    MissingSkillOrSteering,
    Steering,
    Task,
    roles,
)
from harness.suite.named_files import imported_files, named_files
from harness.suite.settings import ALIASES, Settings
from harness.suite.skills import PROJECT_FILES, Skill, Skills, holds_suite
from harness.suite.source import YamlSource

Place = tuple[str | int, ...]
YAML_SUFFIXES = (".yaml", ".yml")


class Library:
    """The skills, steering, fixtures and check code that definitions name. Each file is read once."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        own = [
            settings.results,
            *filter(holds_suite, (settings.definitions, settings.fixtures)),
            *(path.parent for path in settings.definitions.glob("*/*.y*ml")),
            settings.file,
            settings.template_file,
            settings.judges_file,
            settings.ledger,
        ]
        hidden = [*filter(None, own), *(settings.root / name for name in PROJECT_FILES)]
        self.skills = Skills(settings.skills, settings.root, hidden)
        self._steering: dict[str, Steering] = {}
        self._fixtures: dict[str, Fixture] = {}
        self._code: dict[Path, bytes] = {}

    def steering(self, name: str) -> Steering | None:
        if name not in self._steering and (path := self._file(self.settings.steering, name, ("", ".md"))):
            self._steering[name] = Steering(path.name, read_text(path, self.settings.shown(path)))
        return self._steering.get(name)

    def fixture_file(self, name: str) -> Path | None:
        return self._file(self.settings.fixtures, name, (*YAML_SUFFIXES, ""))

    def fixture(self, name: str) -> Fixture | None:
        if name not in self._fixtures and (path := self.fixture_file(name)):
            source = YamlSource(path, self.settings.shown(path))
            data = source.validated("fixture")
            files = {path: File(encode(text)) for path, text in data.get("files", {}).items()}
            if clash := file_and_folder(files):
                raise InputError(
                    source.shown,
                    source.document.line(("files", clash)),
                    f'"{clash}" is both a file and a folder.',
                )
            repo, commit, install = (data.get(key, "").strip() for key in ("repo", "commit", "install"))
            self._fixtures[name] = Fixture(path.stem, repo, commit, install, files)
        return self._fixtures.get(name)

    def code(self, name: str, beside: Path) -> tuple[str, bytes] | None:
        for folder in (beside.parent, self.settings.definitions, self.settings.root):
            if os.path.isfile(path := folder / name):
                self._confine(path, self.settings.definitions)
                return str(path), self.content(path)
        return None

    def content(self, path: Path) -> bytes:
        if path not in self._code:
            self._code[path] = read_bytes(path, self.settings.shown(path))
        return self._code[path]

    def _file(self, folder: Path, name: str, suffixes: Iterable[str]) -> Path | None:
        relative = relative_path(name)
        for path in (folder / f"{relative}{suffix}" for suffix in suffixes) if relative else ():
            if os.path.isfile(path):
                self._confine(path, folder)
                return path
        return None

    def _confine(self, path: Path, folder: Path) -> None:
        if not (is_inside(path, folder) or is_inside(path, self.settings.root)):
            raise InputError(self.settings.shown(path), None, "leads out of the project.")


def adapter_names(written: Iterable[str], settings: Settings) -> tuple[str, ...]:
    return tuple(name if name in settings.adapters else ALIASES.get(name, name) for name in written)


def read_definition(source: YamlSource, library: Library, *, retired: bool = False) -> Definition:
    """Raises InputError, with the line, if it cannot be run."""
    return _Reader(source, library).definition(retired)


class _Reader:
    def __init__(self, source: YamlSource, library: Library) -> None:
        self.source, self.library, self.settings = source, library, library.settings
        self.data = source.validated("definition")
        self.faults: list[InputError] = []

    def fault(self, place: Place, cause: str, kind: type[InputError] = InputError) -> InputError:
        return kind(self.source.shown, self.source.document.line(place), cause)

    def definition(self, retired: bool) -> Definition:
        data = self.data
        if ("tasks" in data) == ("input" in data):
            cause = 'give "tasks" or a lone "input", not both.' if "input" in data else "there are no tasks."
            raise self.fault(("input",) if "input" in data else ("tasks",), cause)
        entries = data.get("tasks") or [{"input": data["input"]}]
        activation = any("expect_activation" in entry for entry in entries)
        conditions = self.conditions()
        treatment = next(c for c in conditions if c.name == roles([c.name for c in conditions])[0])
        skill = next(iter(treatment.skill_names), None)
        if activation:
            if "skill" in data and (named := self.skill(data["skill"], ("skill",))).name != skill:
                skill = named.name
                treatment = treatment._replace(skills=tuple(dict.fromkeys((named, *treatment.skills))))
            if skill is None:
                raise self.fault(("skill",), 'an activation definition needs a "skill".')
            conditions = (treatment,)
        shared = self.checks(data, (), conditions)
        analysis, gap = data.get("log_analysis", {}), data.get("known_gap", "").strip()
        return Definition(
            id=data.get("id") or self.source.path.stem,
            name=data.get("name") or data.get("id") or self.source.path.stem,
            kind="activation" if activation else "eval",
            file=self.source.shown,
            path=self.source.path,
            source=self.source.content,
            conditions=conditions,
            tasks=tuple(
                self.task(n, entry, shared, conditions, activation) for n, entry in enumerate(entries)
            ),
            skill=skill,
            description=data.get("description", ""),
            tags=tuple(data.get("tags", ())),
            adapters=adapter_names(data.get("adapters", ()), self.settings),
            known_gap=None if gap.lower() in ("", "false", "no") else gap,
            trials=data.get("trials"),
            threshold=data.get("threshold", 4.0),
            delta_threshold=data.get("delta_threshold", data.get("acceptance", {}).get("min_delta", 0.0)),
            timeout=data.get("timeout", 120.0),
            show_calls=analysis.get("include_in_judge", True),
            retired=retired,
            faults=tuple(self.faults),
            notes=tuple(
                self.fault(("tasks", n), f"task {n} is still a draft. Replace each TODO in it.")
                for n, entry in enumerate(entries)
                if entry["input"].startswith("TODO: a ") or ": TODO: what " in entry.get("criteria", "")
            ),
            **analysis.get("penalties", {}),
        )

    def conditions(self) -> tuple[Condition, ...]:
        if written := self.data.get("conditions"):
            return tuple(self.condition(name, entry, ("conditions", name)) for name, entry in written.items())
        runs = self.data.get("runs", {})
        skills = (self.skill(self.data["skill"], ("skill",)),) if self.data.get("skill") else ()
        conditions = [Condition("with-skill", skills)] if runs.get("with_skill", True) else []
        conditions += [Condition("baseline")] if runs.get("without_skill") else []
        if not conditions:
            raise self.fault(("runs",), "with_skill and without_skill are both false, so nothing would run.")
        return tuple(conditions)

    def condition(self, name: str, entry: dict[str, Any], place: Place) -> Condition:
        skills = [self.skill(skill, (*place, "skills", n)) for n, skill in enumerate(entry.get("skills", ()))]
        steering = []
        for number, file in enumerate(entry.get("steering", ())):
            if (found := self.library.steering(file)) is None:
                folder = self.settings.steering
                cause = f'no steering file "{file}" in {self.settings.shown(folder)}.'
                others = (path.name for path in folder.glob("*"))
                raise self.fault(
                    (*place, "steering", number), cause + suggest(file, others), MissingSkillOrSteering
                )
            steering.append(found)
        return Condition(name, tuple(dict.fromkeys(skills)), tuple(dict.fromkeys(steering)))

    def skill(self, name: str, place: Place) -> Skill:
        skills = self.library.skills
        if skill := skills.find(name):
            return skill
        shown = map(self.settings.shown, [f for f in skills.folders if f.is_dir()] or skills.folders)
        folders = ", ".join("the project's folder" if folder == "." else folder for folder in shown)
        cause = f'no skill "{name}" (a folder with a SKILL.md) in {folders}.'
        raise self.fault(
            place, cause + suggest(name, (skill.name for skill in skills.all())), MissingSkillOrSteering
        )

    def task(
        self,
        number: int,
        entry: dict[str, Any],
        shared: tuple[Check, ...],
        conditions: tuple[Condition, ...],
        activation: bool,
    ) -> Task:
        place = ("tasks", number) if "tasks" in self.data else ("input",)
        if activation and "expect_activation" not in entry:
            raise self.fault(place, f'task {number} needs "expect_activation", as the other tasks have.')
        fixture = None
        if name := entry.get("fixture", self.data.get("fixture")):
            fixture = self.fixture(name, (*place, "fixture") if "fixture" in entry else ("fixture",))
        task = Task(
            prompt=entry["input"],
            name=entry.get("name"),
            fixture=fixture,
            expect_activation=entry.get("expect_activation"),
        )
        if activation:
            return task
        task = task._replace(
            criteria=entry.get("criteria", self.data.get("criteria", "")).strip(),
            ideal=entry.get("ideal", self.data.get("ideal", "")).strip(),
            expectations=tuple(entry.get("expectations", ())),
            checks=(*shared, *self.checks(entry, place, conditions)),
        )
        if not task.judged and not task.checks:
            cause = f'task {number} has nothing to grade. Give it "criteria" or "checks".'
            self.faults.append(self.fault(place, cause))
            return task._replace(error=str(self.faults[-1]))
        return task

    def fixture(self, name: str, place: Place) -> Fixture:
        if fixture := self.library.fixture(name):
            return fixture
        folder = self.settings.fixtures
        others = (path.stem for path in folder.glob("*") if path.suffix in YAML_SUFFIXES)
        raise self.fault(
            place, f'no fixture "{name}" in {self.settings.shown(folder)}.' + suggest(name, others)
        )

    def checks(
        self, owner: dict[str, Any], place: Place, conditions: tuple[Condition, ...]
    ) -> tuple[Check, ...]:
        entries = enumerate(owner.get("checks", ()))
        return tuple(self.check(dict(entry), (*place, "checks", n), conditions) for n, entry in entries)

    def check(self, entry: dict[str, Any], place: Place, conditions: tuple[Condition, ...]) -> Check:
        names = [condition.name for condition in conditions]
        only, timeout = tuple(entry.pop("conditions", ())), entry.pop("timeout", None)
        for name in only:
            if name not in names:
                raise self.fault(
                    (*place, "conditions"), f'unknown condition "{name}".' + suggest(name, names)
                )
        [(kind, spec)] = entry.items()
        source, command, paths = None, "", []
        if kind == "run":
            command = spec.replace("{root}", str(self.settings.root))
            paths = named_files(self.settings.root, [spec])
        elif kind == "python":
            file = spec.rpartition(":")[0]
            if (source := self.library.code(file, self.source.path)) is None:
                raise self.fault(
                    place, f'no file "{file}" beside the definition or in the project\'s folder.'
                )
            paths = imported_files(Path(source[0]))
        elif kind == "skill_loaded":
            held = {name for condition in conditions for name in condition.skill_names}
            if spec not in held:
                cause = f'no condition holds the skill "{spec}", so this check could never fail.'
                raise self.fault(place, cause + suggest(spec, held))
        return Check(kind, spec, only, timeout, source, command, tuple(map(self.library.content, paths)))
