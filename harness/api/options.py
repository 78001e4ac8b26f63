"""The commands' selections and flags, as typed values."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from harness import limits
from harness.errors import UsageError, suggest
from harness.suite.settings import Settings, load_settings

MOST_WORKERS = 1024


def as_flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def parse_shard(word: Any) -> tuple[int, int]:
    """The two numbers of a shard, from its written form, I/N."""
    if not (match := re.fullmatch(r"(\d+)/(\d+)", str(word))) or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f'must be I/N with I from 1 to N, such as 1/4, not "{word}"')
    return int(match[1]), int(match[2])


Word = Annotated[str, BeforeValidator(lambda one: os.fspath(one) if isinstance(one, os.PathLike) else one)]
Words = Annotated[list[Word], BeforeValidator(lambda x: [x] if isinstance(x, str | os.PathLike) else x)]
Trials = Annotated[int, Field(ge=1, le=limits.TRIALS)]


class Flags(BaseModel):
    """The flags that change what is measured. Each beats the settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    adapter: str | None = None
    model: str | None = None
    trials: Trials | None = None
    timeout: Annotated[float, Field(gt=0)] | None = None
    epoch: str | None = None
    judge: Word | None = None
    adaptive: bool | None = None
    max_trials: Trials | None = None
    scaffold: bool | None = None

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """These values, or a UsageError that names the first wrong one."""
        try:
            return cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            if fault["type"] == "extra_forbidden":
                raise UsageError(f'unknown option "{name}".' + suggest(name, cls.model_fields)) from None
            raise UsageError(f"{name}: {fault['msg'].removeprefix('Value error, ')}.") from None

    def _given(self) -> dict[str, Any]:
        return {name: value for name in Flags.model_fields if (value := getattr(self, name)) is not None}

    def settings(self, start: Path) -> Settings:
        """The settings found from `start` upwards, with the flags laid over them."""
        if self.trials and self.max_trials and self.max_trials < self.trials:
            raise UsageError("--max-trials cannot be less than --trials.")
        implied = {"adaptive": True} if self.max_trials else {}  # a flag beats the settings
        return load_settings(start, implied | self._given())

    def portable(self, settings: Settings, start: Path) -> dict[str, Any]:
        """The flags that were given, in a form that means the same from any folder."""
        return self._given() | ({"judge": settings.shown(start / self.judge)} if self.judge else {})


class Options(Flags):
    """A selection of definitions, and the flags."""

    targets: Words = []
    all: bool = False
    definition: Words = []
    tag: Words = []


class PlanOptions(Options):
    """The options of `list`, which are those that decide what a run would call."""

    retry_errors: bool = False
    refresh_fixtures: bool = False
    refresh_judgments: bool = False
    against: Annotated[str, Field(min_length=1)] | None = None
    matrix: Words = []


class RunOptions(PlanOptions):
    """The options of `run`."""

    workers: Annotated[int, Field(ge=0, le=MOST_WORKERS)] | None = None
    dry_run: bool = False
    max_calls: Annotated[int, Field(ge=0)] | None = None
    max_cost: Annotated[float, Field(ge=0)] | None = None
    shard: Annotated[tuple[int, int], BeforeValidator(parse_shard)] | None = None
    cluster: str | None = None
    junit: Word | None = None
    yes: bool = False
    whole_graph: bool = False
    skip_completed: Word | None = None
    changed_only: Word | None = None
    judge_only: Word | None = None

    def earlier_run_flag(self) -> str | None:
        """The flag that builds this run on an earlier one, if one is given."""
        names = "skip_completed", "changed_only", "judge_only"
        given = [as_flag(name) for name in names if getattr(self, name) is not None]
        if given[1:]:
            raise UsageError(f"{given[1]} is not allowed with {given[0]}.")
        return given[0] if given else None
