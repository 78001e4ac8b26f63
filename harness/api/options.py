"""The selections and flags of the commands, as typed values. The command line and Python both fill them."""

import os
import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from harness import limits
from harness.errors import UsageError, suggest
from harness.graph.session import Shard

MOST_WORKERS = 1024


def parse_shard(word: Any) -> Any:
    """A shard from its written form, I/N."""
    if word is None or isinstance(word, Shard):
        return word
    if not (match := re.fullmatch(r"(\d+)/(\d+)", str(word))) or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f'must be I/N with I from 1 to N, such as 1/4, not "{word}"')
    return Shard(int(match[1]), int(match[2]))


Word = Annotated[
    str, BeforeValidator(lambda word: os.fspath(word) if isinstance(word, os.PathLike) else word)
]
Words = Annotated[
    list[Word], BeforeValidator(lambda one: [one] if isinstance(one, str | os.PathLike) else one)
]
Trials = Annotated[int, Field(ge=1, le=limits.TRIALS)]


class Flags(BaseModel):
    """The flags that change what is measured. Each beats the settings."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    adapter: str | None = None
    model: str | None = None
    trials: Trials | None = None
    epoch: str | None = None
    judge: Word | None = None
    adaptive: bool | None = None
    max_trials: Trials | None = None

    @classmethod
    def checked(cls, **given: Any) -> Self:
        """These values, or a UsageError that names the first wrong one."""
        try:
            options = cls(**given)
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            if fault["type"] == "extra_forbidden":
                raise UsageError(f'unknown option "{name}".' + suggest(name, cls.model_fields)) from None
            raise UsageError(f"{name}: {fault['msg'].removeprefix('Value error, ')}.") from None
        if options.trials and options.max_trials and options.max_trials < options.trials:
            raise UsageError("--max-trials cannot be less than --trials.")
        return options

    def flags(self) -> dict[str, Any]:
        """The flags that were given, by name."""
        return {name: value for name in Flags.model_fields if (value := getattr(self, name)) is not None}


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


class RunOptions(PlanOptions):
    """The options of `run`."""

    workers: Annotated[int, Field(ge=0, le=MOST_WORKERS)] | None = None
    dry_run: bool = False
    max_calls: Annotated[int, Field(ge=0)] | None = None
    max_cost: Annotated[float, Field(ge=0)] | None = None
    shard: Annotated[Shard | None, BeforeValidator(parse_shard)] = None
    cluster: str | None = None
    junit: Word | None = None
    whole_graph: bool = False
    skip_completed: Word | None = None
    changed_only: Word | None = None
    judge_only: Word | None = None

    def earlier_run_flag(self) -> str | None:
        """The flag that builds this run on an earlier one, if one is given."""
        runs = {
            "--skip-completed": self.skip_completed,
            "--changed-only": self.changed_only,
            "--judge-only": self.judge_only,
        }
        given = [flag for flag, run in runs.items() if run is not None]
        if given[1:]:
            raise UsageError(f"{given[1]} is not allowed with {given[0]}.")
        return given[0] if given else None
