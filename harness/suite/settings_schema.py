"""The formats of settings and judges files."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from harness.suite.schema import InsidePath, Names, Strict, Text, Trials


def _words(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError('must be a list of words, such as ["sh", "{root}/agent.sh"]; no shell splits it')
    return value


Words = Annotated[list[str], BeforeValidator(_words)]


class JudgeFile(Strict):
    tool: Text
    model: str | None = None
    name: Text | None = None
    family: Text | None = None


class JudgesFile(Strict):
    judges: list[JudgeFile] = Field(min_length=1)
    mode: Any = None
    temperature: Any = None
    scoring: Any = None
    rubric: Any = None


class AdapterFile(Strict):
    type: str | None = None
    command: Words = []
    version_command: Words = []
    args: Words = []
    env: dict[str, str] = {}
    output: Literal["text", "events"] | None = None
    skills_dir: InsidePath | None = None
    inputs: Names = []
    model: str | None = None
    concurrency: Annotated[int, Field(ge=1)] | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None


class SettingsFile(Strict):
    adapter: Text | None = None
    model: str | None = None
    trials: Trials | None = None
    epoch: str | None = None
    tool_version: Literal["exact", "minor", "any"] | None = None
    adaptive: bool | None = None
    max_trials: Trials | None = None
    require_effect: bool | None = None
    sandbox: Literal["none", "bwrap"] | None = None
    sandbox_network: bool | None = None
    definitions: str | None = None
    fixtures: str | None = None
    skills: Names | None = None
    steering: str | None = None
    results: str | None = None
    ledger: str | None = None
    judge_template: str | None = None
    judges: list[JudgeFile] | None = None  # the path of a judges file is taken out before this is checked
    adapters: dict[str, AdapterFile] = {}
