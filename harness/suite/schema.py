"""The formats of definitions and fixtures, as frozen pydantic models."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from harness import limits
from harness.files import relative_path
from harness.suite.conversation import Conversation, ScriptedReply, default_max_turns
from harness.suite.parsing import typed

DEFAULT_THRESHOLD = 4
CHECK_KINDS = ("called", "not_called", "order", "event", "skill_loaded", "output", "file", "run", "python")


def _bullets(value: Any) -> Any:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(f"- {item}" for item in value)
    return value


def as_id(text: str) -> str:
    """`text` with a dash for each character that no id may have."""
    return re.sub(r"[\x00-\x1f/\\=*?\[\]]", "-", text)


def _identifier(value: str) -> str:
    if as_id(value) != value or len(value) > 150 or value.strip(". ") == "":
        raise ValueError("must be 1 to 150 characters, without / \\ = * ? [ or ]")
    return value


def checked_pattern(value: str) -> str:
    try:
        re.compile(value)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"bad pattern {value!r}: {error}") from None
    return value


def _inside(value: str) -> str:
    if (path := relative_path(value)) is None:
        raise ValueError(f'"{value}" must be a relative path that stays inside the workspace')
    return path


def _server_name(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", value):
        raise ValueError("must be a name of up to 64 letters, digits, dots, dashes and underscores")
    return value


def _words(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError('must be a list of words, such as ["sh", "{root}/agent.sh"]; no shell splits it')
    return value


def _command(value: Any) -> Any:
    return [value] if isinstance(value, str) and len(value.split()) == 1 else _words(value)


def _not_blank(value: str) -> str:
    if not value.strip():
        raise ValueError("is empty")
    return value


def _matchers(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    checked = {}
    for name, matcher in value.items():
        if isinstance(matcher, dict) and matcher.keys() & Matcher.model_fields.keys():
            if unknown := sorted(matcher.keys() - Matcher.model_fields.keys()):
                takes = "a matcher takes min, max, contains or matches"
                raise ValueError(f'"{name}" has "{unknown[0]}"; {takes}')
            checked[name] = Matcher.model_validate(matcher).model_dump(exclude_none=True)
        else:
            checked[name] = typed(matcher)
    return checked


ONE_OR_MANY = BeforeValidator(
    lambda value: [value] if isinstance(value, str) else value, json_schema_input_type=list[str] | str
)
_EXACT_TEXT = BeforeValidator(lambda v: str(v) if isinstance(v, str) else v)  # pydantic 2.9 refuses Unquoted
Names = Annotated[tuple[str, ...], ONE_OR_MANY]
Text = Annotated[str, AfterValidator(_not_blank)]
Criteria = Annotated[str, BeforeValidator(_bullets, json_schema_input_type=str | list[str])]
Identifier = Annotated[str, AfterValidator(_identifier)]
ServerName = Annotated[str, AfterValidator(_server_name)]  # of an MCP server, or of its tool
Words = Annotated[tuple[str, ...], BeforeValidator(_words)]
Command = Annotated[tuple[str, ...], BeforeValidator(_command, json_schema_input_type=list[str] | str)]
Pattern = Annotated[str, AfterValidator(checked_pattern)]
Patterns = Annotated[tuple[Pattern, ...], ONE_OR_MANY]
InsidePath = Annotated[str, AfterValidator(_inside)]
Count = Annotated[int, Field(ge=0)]
Trials = Annotated[int, Field(ge=1, le=limits.TRIALS)]
Turn = Annotated[int, Field(ge=1, le=limits.TURNS)]
Seconds = Annotated[float, Field(gt=0)]


class Strict(BaseModel):
    """The base of every format: an unknown key is an error, and a key left blank is absent."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {} if value is None else value
        return {key: item for key, item in value.items() if item is not None or key not in cls.model_fields}


class Range(Strict):
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is greater than max")
        return self


class Matcher(Range):
    contains: str | None = None
    matches: Pattern | None = None


Times = Annotated[
    Range,
    BeforeValidator(
        lambda value: {"min": value, "max": value} if isinstance(value, str | int) else value,
        json_schema_input_type=Range | int,
    ),
]
Arguments = Annotated[dict[str, Any], BeforeValidator(_matchers)]


class CallSpec(Strict):
    tool: str | None = Field(None, description="A glob over the tool's name.")
    args: Arguments = Field(
        {}, description="For each argument: a value, {min, max}, {contains} or {matches}."
    )
    by: str | None = Field(None, description='A glob over the sub-agent\'s name, or "root".')
    gated: bool | None = None
    status: Annotated[Literal["ok", "error", "denied"], _EXACT_TEXT] | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"tool": value} if isinstance(value, str) else value


class CountedCallSpec(CallSpec):
    times: Times | None = None


class EventSpec(Strict):
    """Any other key is matched against the event's field of that name."""

    model_config = ConfigDict(extra="allow")
    type: str | None = None
    by: str | None = None
    times: Times | None = None

    @model_validator(mode="before")
    @classmethod
    def _fields(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {"type": value} if isinstance(value, str) else value
        return value | _matchers({key: item for key, item in value.items() if key not in cls.model_fields})


class TextSpec(Strict):
    contains: Names = ()
    not_contains: Names = ()
    matches: Patterns = ()
    not_matches: Patterns = ()

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_dump(exclude_defaults=True):
            raise ValueError("needs contains, not_contains, matches or not_matches")
        return self


class FileSpec(TextSpec):
    path: InsidePath
    exists: bool | None = None


class CheckFile(Strict):
    called: CountedCallSpec | None = None
    not_called: CallSpec | None = None
    order: Annotated[list[CallSpec], Field(min_length=1)] | None = None
    event: EventSpec | None = None
    skill_loaded: Text | None = None
    output: TextSpec | None = None
    file: FileSpec | None = None
    run: Text | None = Field(None, description="A shell command that must exit 0 in the workspace.")
    python: str | None = Field(None, description="FILE.py:FUNCTION")
    conditions: Names = Field((), description="The conditions that it holds in; all by default.")
    turn: Turn | None = Field(None, description="The one turn of a conversation that it looks at, from 1.")
    timeout: Seconds | None = Field(None, description="For a run check; the definition's by default.")
    reads: Names | None = Field(
        None,
        description="For a run or python check: all that it reads in the project, as files, folders or globs.",
    )

    @model_validator(mode="before")
    @classmethod
    def _conditions_inside(cls, value: Any) -> Any:
        for kind in CHECK_KINDS if isinstance(value, dict) else ():
            shared = {"conditions"} if kind == "event" else {"conditions", "turn"}  # an event has any field
            if isinstance(spec := value.get(kind), dict) and (inside := shared & spec.keys()):
                rest = {key: item for key, item in spec.items() if key not in inside}
                return {**{key: spec[key] for key in inside}, **value, kind: rest}
        return value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in CHECK_KINDS) != 1:
            raise ValueError(f"a check is exactly one of {', '.join(CHECK_KINDS)}")
        if self.reads is not None and self.run is None and self.python is None:
            raise ValueError('"reads" is only for a run or python check')
        if self.turn and self.run is not None:
            raise ValueError('a run check sees only the final workspace, so it takes no "turn"')
        if self.python is not None and not re.fullmatch(r".+\.py:\w+", self.python):
            raise ValueError(f'"{self.python}" should read FILE.py:FUNCTION')
        return self


class MockToolFile(Strict):
    result: Any = Field(
        "", description="Text, or data sent as JSON. It takes {{input.FIELD}} and {{file:PATH}}."
    )
    error: bool = Field(False, description="Send the result as the tool's error.")
    expect: dict[str, Any] = Field({}, description="For each dotted path: a type, /pattern/, value or list.")
    description: str = ""
    input_schema: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _result_alone(cls, value: Any) -> Any:
        return {"result": value} if isinstance(value, str | list) else value


class ServerFile(Strict):
    mock: dict[ServerName, MockToolFile] = Field({}, description="Its tools, each with a fixed result.")
    tools: str | None = Field(None, description="For a mock: a JSON file with the real server's tools/list.")
    command: Command = Field((), description="A real server, which speaks on stdin and stdout.")
    args: Words = Field((), description="Further words of the command, as in a .mcp.json.")
    type: Literal["stdio"] = "stdio"
    env: dict[str, str] = Field({}, description="For a command. A value may take in ${VARIABLE}.")
    files: Names = Field((), description="For a command: further files, folders or globs that it reads.")
    plugin: str | None = Field(None, description="The plugin whose server of this name it stands in for.")

    @model_validator(mode="before")
    @classmethod
    def _not_remote(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.keys() & {"url", "httpUrl"}:
            raise ValueError(
                'a server at a URL is not served. Mock it, or give a bridge to stdio as "command"'
            )
        return value

    @model_validator(mode="after")
    def _real_or_mock(self) -> Self:
        if bool(self.mock) == bool(self.command):
            raise ValueError('a server needs either a "command", or "mock" with at least one tool')
        for key in ("args", "env", "files") if self.mock else ("tools",):
            if getattr(self, key):
                raise ValueError(
                    f'"{key}" is only for a server with {"a command" if self.mock else "a mock"}'
                )
        return self


Servers = Annotated[dict[ServerName, ServerFile], Field(description="MCP servers, by name.")]


class ReplyFile(Strict):
    when: Pattern = Field(description="A regular expression, looked for in the end of the agent's turn.")
    say: Text


class ConversationFile(Strict):
    turns: Annotated[tuple[Text, ...], ONE_OR_MANY] = Field((), description="Further messages, always sent.")
    replies: tuple[ReplyFile, ...] = Field((), description="Messages that are sent on a match, each once.")
    user: Text | None = Field(None, description="The brief from which a model plays the user.")
    max_turns: Turn | None = None

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.max_turns and not (self.turns or self.replies or self.user):
            raise ValueError('"max_turns" limits a conversation, so it needs "turns", "replies" or "user"')
        if (most := self.max_turns or limits.TURNS) <= len(self.turns):
            raise ValueError(
                f'the prompt and "turns" make {len(self.turns) + 1} turns, and the limit is {most}'
            )
        return self

    @property
    def conversation(self) -> Conversation | None:
        replies = tuple(ScriptedReply(reply.when, reply.say) for reply in self.replies)
        most = self.max_turns or default_max_turns(len(self.turns) + len(replies))
        conversation = Conversation(self.turns, replies, (self.user or "").strip(), most)
        return conversation if conversation.script else None


class TaskFile(ConversationFile):
    input: Text = Field(description="The prompt.")
    name: str | None = None
    criteria: Criteria = Field("", description="What judges score the answer against.")
    expectations: Names = Field((), description="Statements that judges mark as met or unmet.")
    ideal: str = Field("", description="A reference answer, shown to judges.")
    fixture: str | None = None
    mcp: Servers = {}
    checks: list[CheckFile] = []
    expect_activation: bool | None = Field(None, description="Makes this an activation definition.")


class ConditionFile(Strict):
    skills: Names = ()
    steering: Names = ()
    plugins: Names = Field((), description="Folders, each installed whole.")
    mcp: Servers = {}
    description: str = ""


class Runs(Strict):
    with_skill: bool = True
    without_skill: bool = False


class Acceptance(Strict):
    min_delta: float | None = Field(None, description="The old name of delta_threshold.")


class Penalties(Strict):
    max_tool_calls: Count = 0
    max_retries: Count = 0


class LogAnalysis(Strict):
    include_in_judge: bool = True
    penalties: Penalties = Penalties.model_construct()


@dataclass(frozen=True, kw_only=True)
class DefinitionOptions:
    """The plain fields that a definition file, an evals file's "eval_harness" and a Definition share."""

    tags: Names = ()
    adapters: Annotated[Names, Field(description="Under any other adapter the row is SKIP.")] = ()
    known_gap: Annotated[str | None, Field(description="Why this FAIL is expected.")] = None
    trials: Trials | None = None
    threshold: float = DEFAULT_THRESHOLD
    delta_threshold: float = 0
    timeout: Seconds = 120


class DefinitionFile(Strict, DefinitionOptions):  # type: ignore[misc]  # mypy does not see that it is frozen
    """A judged or activation definition."""

    id: Identifier | None = Field(None, description="Joins runs over time. Never change it.")
    name: str | None = None
    description: str = ""
    category: str = ""
    conditions: dict[Identifier, ConditionFile] = {}
    skill: str | None = None
    runs: Runs = Runs.model_construct()
    fixture: str | None = None
    mcp: Servers = {}
    tasks: list[TaskFile] = []
    input: Text | None = None
    criteria: Criteria = ""
    ideal: str = ""
    checks: list[CheckFile] = Field([], description="Checks for every task.")
    acceptance: Acceptance = Acceptance.model_construct()
    log_analysis: LogAnalysis = LogAnalysis.model_construct()


class EvalsOptions(Strict, DefinitionOptions):  # type: ignore[misc]  # mypy does not see that it is frozen
    """What an evals or trigger file may say under "eval_harness"."""

    known_gap: Text | None = None


class FixtureFile(Strict):
    repo: str = ""
    commit: str = ""
    install: str = ""
    files: dict[InsidePath, Annotated[str, BeforeValidator(lambda text: text or "")]] = {}
    # The bash harness allowed these keys, and nothing reads them.
    name: Any = None
    description: Any = None
    test: Any = None
    build: Any = None
    language: Any = None
    framework: Any = None
    loc: Any = None
    test_count: Any = None
