"""From one definition file to a Definition, with everything that it names looked up."""

import os
from collections import Counter
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from harness.errors import InputError, suggest
from harness.files import File, encode, file_and_folder, is_inside, read_bytes, read_text, relative_path
from harness.suite.check_reach import reach_of_code, reach_of_command
from harness.suite.components.finding import Plugins
from harness.suite.components.kinds import WholePlugin
from harness.suite.discovery import Skills
from harness.suite.drafts import says_todo
from harness.suite.model import (
    Check,
    Condition,
    Definition,
    Fixture,
    MissingSkillOrSteering,
    Steering,
    Task,
    in_roles,
)
from harness.suite.named_files import imported_files, named_files
from harness.suite.parsing import KeyPath
from harness.suite.project_files import ProjectFiles
from harness.suite.schema import CHECK_KINDS, CheckFile, ConditionFile, DefinitionFile, FixtureFile, TaskFile
from harness.suite.server_reading import ServerReader
from harness.suite.settings import Settings
from harness.suite.skills import PROJECT_FILES, Skill, holds_suite
from harness.suite.source import YamlSource, validate

YAML_SUFFIXES = (".yaml", ".yml")


class Library:
    """The skills, steering, fixtures and check code that definitions name. Each file is read once."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        hidden = [settings.results, settings.ledger, *(settings.root / name for name in PROJECT_FILES)]
        hidden += filter(None, (settings.file, settings.template_file, settings.judges_file))
        hidden += filter(holds_suite, (settings.definitions, settings.fixtures))
        hidden += {path.parent for path in settings.definitions.glob("*/*.y*ml")}
        self.skills = Skills(settings.skills, settings.root, hidden)
        self._plugins = Plugins(settings)
        self._steering: dict[str, Steering] = {}
        self._fixtures: dict[str, Fixture] = {}
        self.content = cache(lambda path: read_bytes(path, settings.shown(path)))
        self.imported_files = cache(imported_files)
        self.project_files = ProjectFiles(settings)

    def steering(self, name: str) -> Steering | None:
        if name not in self._steering and (path := self._file(self.settings.steering, name, ("", ".md"))):
            self._steering[name] = Steering(
                path.name,
                read_text(path, self.settings.shown(path)),
                path.relative_to(self.settings.steering).as_posix(),
            )
        return self._steering.get(name)

    def plugin(self, name: str) -> WholePlugin | None:
        return self._plugins.find(name, self.skills)

    def fixture_file(self, name: str) -> Path | None:
        return self._file(self.settings.fixtures, name, (*YAML_SUFFIXES, ""))

    def fixture(self, name: str) -> Fixture | None:
        if name not in self._fixtures and (path := self.fixture_file(name)):
            document = YamlSource(path, self.settings.shown(path)).document
            written = validate(FixtureFile, document)
            if clash := file_and_folder(written.files):
                raise document.error(("files", clash), f'"{clash}" is both a file and a folder.')
            files = {name: File(encode(text)) for name, text in written.files.items()}
            repo, commit, install = written.repo.strip(), written.commit.strip(), written.install.strip()
            self._fixtures[name] = Fixture(path.stem, repo, commit, install, files)
        return self._fixtures.get(name)

    def code(self, name: str, beside: Path) -> tuple[str, bytes] | None:
        """The path and content of a `python` check's file, for the definition at `beside`."""
        for folder in (beside.parent, self.settings.definitions, self.settings.root):
            if os.path.isfile(path := folder / name):
                self._confine(path, self.settings.definitions)
                return str(path), self.content(path)
        return None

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


def read_definition(source: YamlSource, library: Library, *, retired: bool = False) -> Definition:
    """The Definition in a YAML file. Raises InputError, with the line, if it cannot be run."""
    return _Resolver(source, library).definition(retired)


class _Resolver:
    """Looks up what one definition file names. Each `at` says where in the file the name stands."""

    def __init__(self, source: YamlSource, library: Library) -> None:
        self.source, self.library, self.settings = source, library, library.settings
        self.file, self.error = validate(DefinitionFile, source.document), source.document.error
        self.faults: list[InputError] = []
        self.mcp = ServerReader(source.document, library.project_files)
        self.shared_servers = self.mcp.servers(self.file.mcp, ())

    def definition(self, retired: bool) -> Definition:
        file, source = self.file, self.source
        if file.tasks and file.input:
            raise self.error(("input",), 'give "tasks" or a lone "input", not both.')
        if not (written := [TaskFile.model_construct(input=file.input)] if file.input else file.tasks):
            raise self.error(("tasks",), "there are no tasks.")
        activation = any(task.expect_activation is not None for task in written)
        conditions = self.conditions()
        treatment, _ = in_roles(conditions)
        skill = next((one.name for one in treatment.skills if one not in treatment.incidental), None)
        if activation:
            is_held = treatment.plugins and (file.skill or "").rpartition(":")[2] == skill
            if (
                file.skill is not None
                and not is_held
                and (named := self.skill(file.skill, ("skill",))).name != skill
            ):
                skill = named.name
                treatment = treatment._replace(skills=tuple(dict.fromkeys((named, *treatment.skills))))
            if skill is None:
                raise self.error(("skill",), 'an activation definition needs a "skill".')
        self.in_use = (treatment,) if activation else tuple(conditions)
        shared = self.checks(file.checks, ())
        tasks = tuple(self.task(number, task, shared, activation) for number, task in enumerate(written))
        self.mcp.verify(self.in_use)
        gap, options = (file.known_gap or "").strip(), self.settings.options_of(file)
        if "delta_threshold" not in file.model_fields_set and file.acceptance.min_delta is not None:
            options["delta_threshold"] = float(file.acceptance.min_delta)
        return Definition(
            id=file.id or source.path.stem,
            name=file.name or file.id or source.path.stem,
            kind="activation" if activation else "eval",
            file=source.shown,
            path=source.path,
            source=source.content,
            conditions=self.in_use,
            tasks=tasks,
            skill=skill,
            description=file.description,
            tags=file.tags,
            adapters=tuple(map(self.settings.adapter_meant, file.adapters)),
            known_gap=None if gap.lower() in ("", "false", "no") else gap,
            trials=file.trials,
            **options,
            show_calls=file.log_analysis.include_in_judge,
            max_tool_calls=file.log_analysis.penalties.max_tool_calls,
            max_retries=file.log_analysis.penalties.max_retries,
            retired=retired,
            faults=tuple(self.faults),
            notes=tuple(
                self.error(("tasks", number), f"task {number} is still a draft. Replace each TODO in it.")
                for number, task in enumerate(written)
                if says_todo(task.input, task.criteria)
            ),
        )

    def conditions(self) -> list[Condition]:
        file, agent = self.file, self.settings.agent
        if file.conditions:
            return [self.condition(name, written) for name, written in file.conditions.items()]
        skills = (self.skill(file.skill, ("skill",)),) if file.skill else ()
        conditions = [Condition("with-skill", skills, agent=agent)] if file.runs.with_skill else []
        conditions += [Condition("baseline", agent=agent)] if file.runs.without_skill else []
        if not conditions:
            raise self.error(("runs",), "with_skill and without_skill are both false, so nothing would run.")
        return conditions

    def condition(self, name: str, written: ConditionFile) -> Condition:
        at, agent = ("conditions", name), self.settings.agent
        skills = [self.skill(skill, (*at, "skills", n)) for n, skill in enumerate(written.skills)]
        steering = [self.steering(file, (*at, "steering", n)) for n, file in enumerate(written.steering)]
        plugins = [self.plugin(folder, (*at, "plugins", n)) for n, folder in enumerate(written.plugins)]
        bundled = {skill.real_path: skill for plugin in plugins for skill in plugin.skills}
        skills = [bundled.get(skill.real_path, skill) for skill in skills]
        wanted = (self.file.skill or "").rpartition(":")[2]
        named = [one for one in bundled.values() if len(bundled) == 1 or one.name == wanted]
        chosen = dict.fromkeys((*skills, *named))
        incidental = tuple(skill for skill in bundled.values() if skill not in chosen)
        alone = [skill for skill in chosen if skill.real_path not in bundled]
        for key, held in (("skills", alone), ("plugins", list(dict.fromkeys(plugins)))):
            if twice := [called for called, times in Counter(one.name for one in held).items() if times > 1]:
                cause = f'two {key} are called "{twice[0]}", and an agent can hold only one of them.'
                raise self.error((*at, key), cause)
        files = tuple({(file.name, file.text): file for file in steering}.values())
        condition = Condition(
            name, (*chosen, *incidental), files, agent, tuple(dict.fromkeys(plugins)), incidental
        )
        return condition._replace(servers=self.mcp.servers(written.mcp, at))

    def plugin(self, name: str, at: KeyPath) -> WholePlugin:
        if plugin := self.library.plugin(name):
            return plugin
        cure = "Give the path, from the project's folder, of a folder with a .claude-plugin/plugin.json."
        raise self.error(at, f'no plugin "{name}". {cure}', MissingSkillOrSteering)

    def skill(self, name: str, at: KeyPath) -> Skill:
        skills = self.library.skills
        if skill := skills.find(name):
            return skill
        shown = map(self.settings.shown, [f for f in skills.folders if f.is_dir()] or skills.folders)
        folders = ", ".join("the project's folder" if folder == "." else folder for folder in shown)
        hint = skills.advice_for(name)
        cause = f'no skill "{name}" (a folder with a SKILL.md) in {folders}.{hint}'
        raise self.error(at, cause, MissingSkillOrSteering)

    def steering(self, name: str, at: KeyPath) -> Steering:
        if steering := self.library.steering(name):
            return steering
        hint = suggest(name, (path.name for path in self.settings.steering.glob("*")))
        cause = f'no steering file "{name}" in {self.settings.shown(self.settings.steering)}.{hint}'
        raise self.error(at, cause, MissingSkillOrSteering)

    def fixture(self, name: str | None, at: KeyPath) -> Fixture | None:
        fixture, folder = self.library.fixture(name) if name else None, self.settings.fixtures
        if name and not fixture:
            hint = suggest(name, (path.stem for path in folder.glob("*") if path.suffix in YAML_SUFFIXES))
            raise self.error(at, f'no fixture "{name}" in {self.settings.shown(folder)}.{hint}')
        return fixture

    def task(self, number: int, written: TaskFile, shared: tuple[Check, ...], activation: bool) -> Task:
        at = ("tasks", number) if self.file.tasks else ("input",)
        if activation and written.expect_activation is None:
            raise self.error(at, f'task {number} needs "expect_activation", as the other tasks have.')
        if written.fixture is None:
            fixture = self.fixture(self.file.fixture, ("fixture",))
        else:
            fixture = self.fixture(written.fixture, (*at, "fixture"))
        task = Task(written.input, written.name, fixture=fixture, expect_activation=written.expect_activation)
        task = task._replace(conversation=written.conversation)
        task = task._replace(servers=(*self.shared_servers, *self.mcp.servers(written.mcp, at)))
        if activation:
            return task
        task = task._replace(
            criteria=(written.criteria or self.file.criteria).strip(),
            ideal=(written.ideal or self.file.ideal).strip(),
            expectations=written.expectations,
            checks=(*shared, *self.checks(written.checks, at)),
        )
        most = task.conversation.max_turns if task.conversation else 1
        if late := [check.turn for check in task.checks if (check.turn or 1) > most]:
            raise self.error(at, f"a check names turn {late[0]}, and task {number} has at most {most}.")
        if task.judged or task.checks:
            return self.mcp.with_checks(task, self.in_use, at)
        fault = self.error(at, f'task {number} has nothing to grade. Give it "criteria" or "checks".')
        self.faults.append(fault)
        return task._replace(error=str(fault))

    def checks(self, written: list[CheckFile], at: KeyPath) -> tuple[Check, ...]:
        return tuple(self.check(check, (*at, "checks", number)) for number, check in enumerate(written))

    def check(self, written: CheckFile, at: KeyPath) -> Check:
        names = [condition.name for condition in self.in_use]
        for name in written.conditions:
            if name not in names:
                raise self.error((*at, "conditions"), f'unknown condition "{name}".' + suggest(name, names))
        [kind] = [kind for kind in CHECK_KINDS if getattr(written, kind) is not None]
        spec = written.model_dump(mode="json", include={kind}, exclude_defaults=True)[kind]
        source, command, paths, reach = None, "", [], None
        for name in written.reads or ():
            if not _matches_something(self.settings.root, name.removeprefix("{root}/")):
                raise self.error((*at, "reads"), f'"{name}" matches nothing in the project\'s folder.')
        if kind == "run":
            command = spec.replace("{root}", str(self.settings.root))
            paths = named_files(self.settings.root, [spec])
            reach = reach_of_command(self.library.project_files, spec, written.reads)
        elif kind == "python":
            file = spec.rpartition(":")[0]
            if (source := self.library.code(file, self.source.path)) is None:
                raise self.error(at, f'no file "{file}" beside the definition or in the project\'s folder.')
            paths = self.library.imported_files(Path(source[0]))
            code = {path: self.library.content(path) for path in (Path(source[0]), *paths)}
            reach = reach_of_code(self.library.project_files, code, written.reads)
        elif kind == "skill_loaded":
            held = {name for condition in self.in_use for name in condition.skill_names}
            spec = spec if spec in held else spec.rpartition(":")[2]
            if spec not in held:
                cause = f'no condition holds the skill "{spec}", so this check could never fail.'
                raise self.error(at, cause + suggest(spec, held))
        reads = tuple(map(self.library.content, paths))
        return Check(
            kind, spec, written.conditions, written.timeout, source, command, reads, reach, written.turn
        )


def _matches_something(root: Path, pattern: str) -> bool:
    try:
        return any(root.glob(pattern))
    except (ValueError, NotImplementedError, IndexError):
        return False
