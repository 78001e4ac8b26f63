"""A row: one definition's verdict and figures, as a line of scores.jsonl holds them. See docs/results.md."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from harness.hashing import ALGORITHM

Status = Literal["PASS", "FAIL", "SKIP", "ERROR"]
Number = int | float  # as it was written: 4 stays 4, and 4.0 stays 4.0
Interval = Annotated[list[Number], Field(min_length=2, max_length=2)]
Fields = dict[str, Any]  # some of a row's fields, by name, in the order that they are written


class Value(BaseModel):
    """A JSON object in a run folder. Nothing is coerced, and fields that this release does not know are kept."""

    model_config = ConfigDict(frozen=True, strict=True, extra="allow", defer_build=True)

    def to_json(self) -> dict[str, Any]:
        """The fields that were given, in the order of the class."""
        return self.model_dump(exclude_unset=True)


class Verbatim(Value):
    """A value that is written as it was given, because its lines are compared as bytes.

    Its JSON keeps the order of its keys, and tells an absent field from a null one. Its attributes do not:
    both are None, or empty. Change one with `updated`, never with `model_copy`.
    """

    _given: dict[str, Any] = PrivateAttr()

    @model_validator(mode="wrap")
    @classmethod
    def _remember(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        if not isinstance(given, dict):
            return validate(given)
        plain = _plain(given)
        value = validate({name: field for name, field in plain.items() if field is not None})
        value._given = plain
        return value

    def to_json(self) -> dict[str, Any]:
        """The object to write."""
        return deepcopy(self._given)

    def updated(self, **fields: Any) -> Self:
        """A copy with these fields. One that it has keeps its place, and new ones go last."""
        return self.model_validate(self._given | fields)

    def has(self, name: str) -> bool:
        """Whether the field is written at all, if only as null."""
        return name in self._given

    # TRANSITIONAL: a row read as a dict
    def __getitem__(self, name: str) -> Any:
        return _plain(self._given[name])

    def get(self, name: str, default: Any = None) -> Any:
        return _plain(self._given.get(name, default))

    def keys(self) -> Any:
        return self._given.keys()

    def __contains__(self, name: str) -> bool:
        return name in self._given

    def __or__(self, fields: dict[str, Any]) -> Self:
        return self.updated(**fields)


def _plain(value: Any) -> Any:
    if isinstance(value, Value):
        return value.to_json()
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


class Panel(Value):
    """The judges that scored a row, and whether they are too few or too alike."""

    n: int | None = None
    families: int | None = None
    family_list: str | None = None
    degraded: bool | None = None
    reduced: bool | None = None
    reason: str | None = None


class UnscoredTrial(Value):
    trial: int
    cause: str | None = None


class TaskScores(Value):
    """The scores of one task in one condition. `judges` and `judge_scores` run parallel to `scores`."""

    task: int
    condition: str
    avg: Number | None = None
    scores: list[Number | None]
    judges: list[list[str]] = []
    judge_scores: list[dict[str, Number]] = []
    unscored: int | None = None
    causes: list[UnscoredTrial] = []


class Cost(Value):
    """The totals of one condition's trials. One unknown part makes a total unknown."""

    trials: int
    input_tokens: Number | None = None
    output_tokens: Number | None = None
    cost_usd: Number | None = None
    seconds: Number | None = None


class Gates(Value):
    """The rates that an activation definition must keep to."""

    tpr_min: Number = 0.5
    fpr_max: Number = 0.2

    def to_json(self) -> dict[str, Any]:
        return self.model_dump()


class _BareRow(Verbatim):
    """The fields that every row of ours is written with, in their order, so that scripts can rely on them."""

    id: str
    name: str
    adapter: str
    kind: str = "eval"
    status: Status
    reason: str = ""
    known_gap: str | None = None
    score: Number | None = None
    with_score: Number | None = None
    without_score: Number | None = None
    delta: Number | None = None
    delta_interval: Interval | None = None
    effect: str | None = None
    pass_rate: Number | None = None
    stddev: Number | None = None
    min: Number | None = None
    max: Number | None = None
    with_stddev: Number | None = None
    with_min: Number | None = None
    with_max: Number | None = None
    without_stddev: Number | None = None
    without_min: Number | None = None
    without_max: Number | None = None
    activation_rate: Number | None = None
    panel: Panel | None = None
    skill_hash: str | None = None
    def_hash: str | None = None
    judge_hash: str | None = None
    env_id: str | None = None
    hash_algorithm: str | None = None
    judges: list[str] = []
    task_scores: list[TaskScores] = []
    activated: int | None = None
    activation_total: int | None = None
    noise_floor_hit: bool | None = None
    unscored: int | None = None
    timeouts: int | None = None
    warnings: list[str] = []


class Row(_BareRow):
    """One definition's result under one adapter. A field that the row lacks is None, or empty."""

    skipped_for: str | None = None  # "adapter", "access" or "shard"

    # Of a row that was measured.
    skill: str | None = None
    treatment: str | None = None
    baseline: str | None = None
    trials: int | None = None
    stopped: str | None = None
    redacted: int | None = None
    floods: int | None = None
    over_timeout: int | None = None
    contaminated: bool | None = None
    not_offered: list[str] = []
    reported_models: list[str] = []
    comparable: bool | None = None
    cost: dict[str, Cost] = {}
    env_hash: str | None = None
    inputs: dict[str, dict[str, str]] = {}

    # Of a judged definition.
    no_interval: str | None = None
    trials_to_settle: int | None = None
    pass_rate_interval: Interval | None = None
    pass_rate_of: str | None = None
    threshold: Number | None = None
    delta_threshold: Number | None = None

    # Of an activation definition.
    total: int | None = None
    tp: int | None = None
    fp: int | None = None
    tn: int | None = None
    fn: int | None = None
    true_positive_rate: Number | None = None
    true_positive_rate_interval: Interval | None = None
    false_positive_rate: Number | None = None
    false_positive_rate_interval: Interval | None = None
    accuracy: Number | None = None
    gates: Gates | None = None
    advice: list[str] = []

    # Of a row that was carried from another run, or judged again.
    carried_from: str | None = None
    original_status: str | None = None
    original_score: Number | None = None
    criteria_source: str | None = None
    rejudge_of: str | None = None

    # Of a row of the bash harness, added when it is read.
    recorded_status: str | None = None  # the verdict that it wrote, where that rested on zeros
    synthesised: bool | None = None  # it wrote only activation trials, and no row
    without_id: bool | None = None  # it wrote only a name, which no definition has today

    @classmethod
    def bare(cls, **fields: Any) -> Self:
        """A row with nothing measured. `fields` has at least its id, name, adapter and status."""
        empty = {
            name: None if field.is_required() else field.default
            for name, field in _BareRow.model_fields.items()
        }
        counts = {
            "activated": 0,
            "activation_total": 0,
            "noise_floor_hit": False,
            "unscored": 0,
            "timeouts": 0,
        }
        return cls.model_validate(empty | counts | {"hash_algorithm": ALGORITHM} | fields)

    @property
    def key(self) -> tuple[str, str]:
        """The id and adapter, which together name a row within a run."""
        return self.id, self.adapter

    @property
    def is_scored(self) -> bool:
        return self.status in ("PASS", "FAIL")

    @property
    def is_new_failure(self) -> bool:
        return self.status == "FAIL" and not self.known_gap

    @property
    def is_unmeasured(self) -> bool:
        return self.status == "ERROR" or self.skipped_for == "access"

    @property
    def doubts(self) -> list[str]:
        """The flags that cast doubt on this row, as sentences for its warnings."""
        counts = (
            (self.timeouts, "trial(s) timed out and count as cut short"),
            (self.floods, "trial(s) printed too much and count as cut short"),
            (
                self.redacted,
                "trial(s) held a secret from the environment, which checks and judges see masked",
            ),
            (self.over_timeout, "stored trial(s) took longer than today's timeout"),
        )
        found = [f"{count} {what}" for count, what in counts if count]
        if self.contaminated:
            found.append("contaminated: a baseline trial loaded the skill under test")
        if self.not_offered:
            found.append(f"the agent reports that it does not have {', '.join(self.not_offered)}")
        if self.comparable is False:
            found.append(f"not comparable: the trials were answered by {' and '.join(self.reported_models)}")
        return found


def exit_code(rows: Sequence[Row]) -> int:
    """The exit code of a run with these rows: 1 for a new failure, 2 if something went unmeasured."""
    if any(row.is_new_failure for row in rows):
        return 1
    all_skipped = all(row.status == "SKIP" and row.skipped_for != "shard" for row in rows)
    return 2 if all_skipped or any(row.is_unmeasured for row in rows) else 0


def tally(rows: Sequence[Row]) -> dict[str, Any]:
    """The `summary` of a run. Skipped rows are outside the total."""
    statuses = [row.status for row in rows]
    scores = [row.score for row in rows if row.is_scored and row.score is not None]
    return {
        "total": len(rows) - statuses.count("SKIP"),
        "passed": statuses.count("PASS"),
        "failed": statuses.count("FAIL"),
        "known_gaps": statuses.count("FAIL") - sum(row.is_new_failure for row in rows),
        "errors": statuses.count("ERROR"),
        "skipped": statuses.count("SKIP"),
        "avg_score": sum(scores) / len(scores) if scores else None,
    }
