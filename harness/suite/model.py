"""What a suite is, once read. The file formats are in `schema`, which only a changed file has to pass."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from harness.errors import InputError
from harness.files import Files
from harness.hashing import digest, digest_bytes
from harness.suite.skills import Skill

Kind = Literal["eval", "activation"]


class Steering(NamedTuple):
    name: str
    text: str


@dataclass(frozen=True, eq=False)
class Fixture:
    name: str
    repo: str = ""
    commit: str = ""  # as written: often a branch
    install: str = ""
    files: Files = field(default_factory=dict)

    @cached_property
    def files_digest(self) -> str:
        return digest({path: [digest_bytes(file.data), file.executable] for path, file in self.files.items()})


class Check(NamedTuple):
    kind: str
    spec: Any  # what stands after the kind, validated
    conditions: tuple[str, ...] = ()  # none means all
    timeout: float | None = None  # of a `run` check
    source: tuple[str, bytes] | None = None  # the path and code of a `python` check
    command: str = ""  # of a `run` check, with `{root}` filled in
    reads: tuple[bytes, ...] = ()  # the project's files that its command names, or that its code imports


class Agent(NamedTuple):
    """The adapter, by its name in the settings, and the model that work on a condition's tasks."""

    adapter: str
    model: str | None = None


class Condition(NamedTuple):
    name: str
    skills: tuple[Skill, ...] = ()
    steering: tuple[Steering, ...] = ()
    agent: Agent = Agent("")  # set when the suite is loaded

    @property
    def skill_names(self) -> tuple[str, ...]:
        return tuple(skill.name for skill in self.skills)


class Rubric(NamedTuple):
    """What judges are told of a task, beside the trial itself."""

    prompt: str
    criteria: str = ""
    ideal: str = ""
    expectations: tuple[str, ...] = ()
    show_calls: bool = True


class Task(NamedTuple):
    prompt: str
    name: str | None = None
    criteria: str = ""
    ideal: str = ""
    expectations: tuple[str, ...] = ()
    checks: tuple[Check, ...] = ()  # the definition's and its own
    fixture: Fixture | None = None
    expect_activation: bool | None = None
    error: str | None = None  # why this task cannot run; the others still do
    line: int | None = None  # where it is known without a parser

    @property
    def judged(self) -> bool:
        return bool(self.criteria or self.expectations)


class Definition(NamedTuple):
    id: str
    name: str
    kind: Kind
    file: str  # as messages show it
    path: Path
    source: bytes  # the file as it was read
    conditions: tuple[Condition, ...]
    tasks: tuple[Task, ...]
    skill: str | None = None  # the one whose loading is counted
    description: str = ""
    tags: tuple[str, ...] = ()
    adapters: tuple[str, ...] = ()
    known_gap: str | None = None
    trials: int | None = None
    threshold: float = 4
    delta_threshold: float = 0
    timeout: float = 120
    show_calls: bool = True
    max_tool_calls: int = 0
    max_retries: int = 0
    retired: bool = False
    notes: tuple[InputError, ...] = ()  # doubts about tasks that still run
    faults: tuple[InputError, ...] = ()  # the `error` of each task that has one, with its place
    owner: Path | None = None  # the skill whose evals or trigger file it was read from

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(map(str, self.notes))

    @property
    def baseline(self) -> Condition | None:
        return _in_roles(self.conditions)[1]

    @property
    def treatment(self) -> Condition:
        return _in_roles(self.conditions)[0]

    def rubric(self, task: Task) -> Rubric:
        return Rubric(task.prompt, task.criteria, task.ideal, task.expectations, self.show_calls)


class MissingSkillOrSteering(InputError):
    """A definition names a skill or a steering file that is not there."""


class DuplicateId(InputError):
    """Several files claim one id."""


class Broken(NamedTuple):
    """A definition that cannot be read. It gets an ERROR row, and the rest still run."""

    id: str
    name: str
    kind: Kind
    file: str
    path: Path
    cause: InputError
    tags: tuple[str, ...] = ()
    retired: bool = False
    owner: Path | None = None

    @property
    def error(self) -> str:
        """The cause in words."""
        return str(self.cause)


Entry = Definition | Broken


def roles(names: list[str]) -> tuple[str, str | None]:
    """The treatment and the baseline among conditions in their written order."""
    if len(names) == 1:
        return names[0], None
    baseline = "baseline" if "baseline" in names else names[-1]
    return next(name for name in names if name != baseline), baseline


@cache
def _in_roles(conditions: tuple[Condition, ...]) -> tuple[Condition, Condition | None]:
    by_name = {condition.name: condition for condition in conditions}
    treatment, baseline = roles(list(by_name))
    return by_name[treatment], by_name[baseline] if baseline else None
