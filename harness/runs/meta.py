"""meta.json: what a run was. Only the fields that commands read are declared; docs/results.md has them all."""

from typing import Any

from pydantic import Field, field_validator

from harness.scoring.values import Count, Number, Value, Verbatim, or_default

FORMAT = 1


class Description(Value):
    """An object that no verdict rests on, so that a malformed field of it reads as absent."""

    _tolerate = field_validator("*", mode="wrap")(or_default)


class Config(Description):
    model: str | None = None
    epoch: str | None = None
    flags: dict[str, Any] = {}
    skill_folders: list[str] = []


class Identity(Description):
    algorithm: str | None = None


class Judges(Description):
    excluded: str = ""
    models: dict[str, str] = {}


class CallCounts(Description):
    agent: Count | None = None
    judge: Count | None = None


class RecordedCalls(Description):
    made: CallCounts = Field(default_factory=CallCounts)
    reused: CallCounts = Field(default_factory=CallCounts)
    cost_usd: Number | None = None
    unpriced: Count = 0  # the calls that reported no cost


class Meta(Verbatim, Description):
    """The meta.json of a run, or the meta-resume-TIME.json of what was appended to it."""

    run: str | None = None
    timestamp: str | None = None
    commit: str | None = None
    rows: list[list[str]] = []  # of a resume or an unfinished run: the id and adapter of each row to make
    needed_adapters: dict[str, list[str]] = {}  # by id, of each definition that only some adapters can run
    tool: str | None = None
    tool_version: str | None = None
    config: Config = Field(default_factory=Config)
    identity: Identity = Field(default_factory=Identity)
    fixture_commits: dict[str, Any] = {}
    judges: Judges = Field(default_factory=Judges)
    calls: RecordedCalls = Field(default_factory=RecordedCalls)
    finished: bool | None = None
