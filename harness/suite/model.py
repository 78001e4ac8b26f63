"""What a suite is, once every name in its files has been looked up. The file formats are in `schema`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from harness.errors import InputError
from harness.files import Files
from harness.hashing import digest, digest_bytes
from harness.suite.conversation import Conversation
from harness.suite.mcp.servers import Server
from harness.suite.schema import DefinitionOptions, LogAnalysis
from harness.suite.skills import Skill

if TYPE_CHECKING:
    from harness.suite.check_reach import Reach
    from harness.suite.components.kinds import WholePlugin
    from harness.suite.session_options import SessionOptions

Kind = Literal["eval", "activation"]
Former = tuple[str, tuple[str, ...]]  # criteria and expectations
GRADER = "grader"  # the kind of check that a `claude plugin eval` case has
_ANALYSIS = LogAnalysis.model_construct()  # its defaults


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
    spec: Any  # what stands after the kind, as JSON without defaults; it enters hashes and keys
    conditions: tuple[str, ...] = ()  # none means all
    timeout: float | None = None  # of a `run` check
    source: tuple[str, bytes] | None = None  # the path and code of a `python` check
    command: str = ""  # of a `run` check, with `{root}` filled in
    reads: tuple[bytes, ...] = ()  # the project's files that its command names, or that its code imports
    reach: "Reach | None" = None  # what it could read in the project
    turn: int | None = None  # the one turn of a conversation that it looks at

    @property
    def is_voted(self) -> bool:
        """Whether this is a grader that judges decide."""
        return self.kind == GRADER and self.spec["type"] in ("llm", "baseline")

    @property
    def is_indicator(self) -> bool:
        """Whether this is a grader that is reported for the plugin's trials, and counts in no score."""
        return self.kind == GRADER and not self.spec["scored"]


class Steering(NamedTuple):
    name: str
    text: str
    path: str = ""  # from the steering folder

    @property
    def unique_name(self) -> str:
        """Its name where another file of a condition has the same one."""
        return (self.path or self.name).replace("/", "--")


class Agent(NamedTuple):
    """The adapter, by its name in the settings, and the model that work on a condition's tasks."""

    adapter: str
    model: str | None = None


class Condition(NamedTuple):
    name: str
    skills: tuple[Skill, ...] = ()  # those of its plugins too
    steering: tuple[Steering, ...] = ()
    agent: Agent = Agent("")  # none in a definition that is recalled from a run folder
    plugins: tuple["WholePlugin", ...] = ()
    incidental: tuple[Skill, ...] = ()  # the skills that it holds only because one of its plugins does
    known_as: str | None = None  # the name of the definition's skill, in a condition of an earlier commit
    servers: tuple[Server, ...] = ()
    plugin_servers: bool = True  # whether its plugins' own servers are started

    @property
    def skill_names(self) -> tuple[str, ...]:
        return tuple(skill.name for skill in self.skills)

    def on(self, task: "Task") -> "Condition":
        """This condition with all the servers that a trial of the task gets. Its own come before the task's.

        One that stands in for a plugin's server is there only with that plugin, whose own then do not start.
        """
        if not (servers := {server.offered_as: server for server in (*task.servers, *self.servers)}):
            return self
        held = {
            None,
            *(plugin.name for plugin in self.plugins),
            *(skill.plugin_name for skill in self.skills),
        }
        kept = tuple(server for _, server in sorted(servers.items()) if server.plugin in held)
        own = self.plugin_servers and not any(server.plugin for server in kept)
        return self._replace(servers=kept, plugin_servers=own)


class Rubric(NamedTuple):
    """What judges are told of a task, beside the trial itself."""

    prompt: str
    criteria: str = ""
    ideal: str = ""
    expectations: tuple[str, ...] = ()
    show_calls: bool = _ANALYSIS.include_in_judge
    former: Former | None = None  # as earlier releases read them, where those differ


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
    line: int | None = None  # in an evals or trigger file
    former: Former | None = None  # as earlier releases read them, where those differ
    conversation: Conversation | None = None  # None for a task of one turn
    servers: tuple[Server, ...] = ()  # in every condition
    session: "SessionOptions | None" = None

    @property
    def judged(self) -> bool:
        return bool(self.criteria or self.expectations)

    @property
    def voted(self) -> tuple[Check, ...]:
        """Its graders that judges decide."""
        return tuple(check for check in self.checks if check.is_voted)


@dataclass(frozen=True, kw_only=True)
class Definition(DefinitionOptions):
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
    show_calls: bool = _ANALYSIS.include_in_judge
    max_tool_calls: int = _ANALYSIS.penalties.max_tool_calls
    max_retries: int = _ANALYSIS.penalties.max_retries
    retired: bool = False
    notes: tuple[InputError, ...] = ()  # doubts about tasks that still run
    faults: tuple[InputError, ...] = ()  # the `error` of each task that has one, with its place
    owner: Path | None = None  # the skill whose evals or trigger file it was read from, or the case's folder
    # Of a `claude plugin eval` case, whose one task has only graders: the share of them that must pass.
    case_threshold: float | None = None
    # An earlier release's default, where nobody chose a timeout. A trial that it cut short still counts.
    former_timeout: float | None = None

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(map(str, self.notes))

    @cached_property
    def baseline(self) -> Condition | None:
        return in_roles(self.conditions)[1]

    @cached_property
    def treatment(self) -> Condition:
        return in_roles(self.conditions)[0]

    def _replace(self, **changes: Any) -> Self:
        """A changed copy. It is named as a NamedTuple's is, so that it works on any Entry."""
        return replace(self, **changes)

    def has_servers(self, task: Task) -> bool:
        """Whether any of its conditions has an MCP server on this task."""
        return any(condition.on(task).servers for condition in self.conditions)

    def rubric(self, task: Task) -> Rubric:
        return Rubric(task.prompt, task.criteria, task.ideal, task.expectations, self.show_calls, task.former)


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


Entry = Definition | Broken  # what a file of the suite was read as


def roles(names: list[str]) -> tuple[str, str | None]:
    """The treatment and the baseline among conditions in their written order."""
    if len(names) == 1:
        return names[0], None
    baseline = "baseline" if "baseline" in names else names[-1]
    return next(name for name in names if name != baseline), baseline


def in_roles(conditions: Sequence[Condition]) -> tuple[Condition, Condition | None]:
    by_name = {condition.name: condition for condition in conditions}
    treatment, baseline = roles(list(by_name))
    return by_name[treatment], by_name[baseline] if baseline else None
