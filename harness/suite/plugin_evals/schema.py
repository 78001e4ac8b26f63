"""The keys of a case's files."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from harness.js_patterns import JsPattern
from harness.suite.schema import Count, InsidePath, Names, Strict, Text

_TARGETS = ("last_message", "trace", "files", "mock_calls")


def _version(value: str) -> str:
    if not re.fullmatch(r"1(\.\d+)?", value):
        raise ValueError(f'only version 1 of the format is read, such as "1.1", and this is "{value}"')
    return value


def _variable(name: str) -> str:
    if not re.fullmatch(r"EVAL_[A-Z0-9_]*", name):
        raise ValueError("a variable's name must be in capitals and begin with EVAL_")
    return name


def _pattern(source: str) -> str:
    return JsPattern(source).source


def _way_to_match(value: str) -> str:
    if not re.fullmatch(r"contains|not_contains|count:\d{1,9}", value):
        raise ValueError(f'must be contains, not_contains or "count:N", and is "{value}"')
    return value


def _as_target(value: Any) -> Any:
    if isinstance(value, dict):
        if value.get("source") == "file" and not value.get("path"):
            raise ValueError('a file needs its "path"')
        return value
    if value not in _TARGETS:
        raise ValueError(f"must be {', '.join(_TARGETS)} or {{source: file, path: PATH}}")
    return {"source": value}


class About(Strict):
    """The keys that are at the top of both files."""

    schema_version: Annotated[str, AfterValidator(_version)] = "1.1"
    name: Text | None = None
    description: str = ""
    expected_outcome: str = ""
    tags: Names = ()
    plugins: Names | None = None
    runs: Annotated[int, Field(ge=1, le=50)] | None = None


class Execution(Strict):
    model: Text | None = None
    max_turns: Annotated[int, Field(ge=1, le=200)] = 10
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] | None = None
    allowed_tools: Names = ()
    disallowed_tools: Names = ()
    append_system_prompt: str = ""
    env: dict[Annotated[str, AfterValidator(_variable)], str] = {}
    artifact_publish: bool = False
    growthbook_overrides: dict[str, Any] = {}


class PromptFile(About, Execution):
    """The front matter of prompt.md."""


class ExecutionWithPrompt(Execution):
    prompt: str = ""


class Context(Strict):
    scaffold_script: InsidePath | None = None
    history_file: InsidePath | None = None
    add_dirs: Names = ()


class CaseFile(About):
    """case.yaml."""

    execution: ExecutionWithPrompt = ExecutionWithPrompt.model_construct()
    context: Context = Context.model_construct()
    graders: list[dict[str, Any]] = []


class Target(Strict):
    source: Literal["last_message", "trace", "files", "mock_calls", "file"]
    path: InsidePath | None = None


class ToolCall(Strict):
    tool: Text
    input_match: Annotated[str, AfterValidator(_pattern)] | None = None


Seen = Annotated[Target, BeforeValidator(_as_target)]
Step = Annotated[ToolCall, BeforeValidator(lambda one: {"tool": one} if isinstance(one, str) else one)]


class Grader(Strict):
    type: str
    name: Text
    weight: Annotated[float, Field(gt=0)] = 1
    arm: Literal["with-only", "both"] | None = None


class Regex(Grader):
    flags: Annotated[str, AfterValidator(lambda flags: JsPattern("", flags).flags)] = ""
    pattern: str
    match: Annotated[str, AfterValidator(_way_to_match)] = "contains"
    target: Seen = Target.model_construct(source="last_message")

    @field_validator("pattern")
    @classmethod
    def _compiles(cls, source: str, info: ValidationInfo) -> str:
        return JsPattern(source, info.data.get("flags", "")).source


class ToolUsed(Grader, ToolCall):
    min: Count = 1
    max: Count | None = None

    @field_validator("max")
    @classmethod
    def _reachable(cls, most: int, info: ValidationInfo) -> int:
        if most < (least := info.data.get("min", 0)):
            raise ValueError(f"is less than min, which is {least}, so nothing could pass. Write min: {most}")
        return most


class ToolOrder(Grader):
    before: Step
    after: Step


class FileExists(Grader):
    path: Text
    exists: bool = True


class Llm(Grader):
    criteria: Text
    focus: Seen = Target.model_construct(source="last_message")


class Baseline(Grader):
    criteria: Text
    baseline_file: InsidePath


GRADER_TYPES: dict[str, type[Grader]] = {
    "regex": Regex,
    "tool_used": ToolUsed,
    "tool_order": ToolOrder,
    "file_exists": FileExists,
    "llm": Llm,
    "baseline": Baseline,
}


class MockFile(Strict):
    """The front matter of mocks/SERVER/TOOL.md."""

    type: Literal["fixed", "agent"] = "fixed"
    error: bool = False
    expect: dict[str, Any] = {}
    abort_when: str | None = None
