"""A row: one definition's verdict and figures, as a line of scores.jsonl holds them. See docs/results.md."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from harness.hashing import ALGORITHM
from harness.scoring.case_figures import CaseFigures
from harness.scoring.change import Change
from harness.scoring.values import Count, Number, Tolerated, Value, Verbatim
from harness.suite.model import roles
from harness.wording import first_few

Status = Literal["PASS", "FAIL", "SKIP", "ERROR"]
Interval = Annotated[list[Number], Field(min_length=2, max_length=2)]
Aside = Tolerated[Number | None]  # a figure that no verdict is read from
Fields = dict[str, Any]  # some of a row's fields, by name, in the order that they are written

TIMED_OUT = "trial(s) timed out and count as cut short"
RAISE_TIMEOUT = "Raise the limit with --timeout SECONDS or the timeout setting"
INSTALLS_DIFFER = "the fixture's install gave the conditions different files"
NO_VERDICT = "the definition has no verdict"


class Panel(Value):
    """The judges that scored a row, and whether they are too few or too alike."""

    n: Count | None = None
    families: Count | None = None
    family_list: str | None = None
    degraded: bool | None = None
    reduced: bool | None = None
    reason: str | None = None


class UnscoredTrial(Value):
    trial: Count
    cause: str | None = None


class TaskScores(Value):
    """The scores of one task in one condition. `judges` and `judge_scores` run parallel to `scores`."""

    task: Count
    condition: str
    avg: Aside = None
    scores: list[Number | None]
    judges: Tolerated[list[list[str]]] = []
    judge_scores: list[dict[str, Number]] = []
    unscored: Count | None = None
    causes: list[UnscoredTrial] = []


class Cost(Value):
    """The totals of one condition's trials. One unknown part makes a total unknown."""

    trials: Count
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

    never_null = ("cost", "warnings")

    id: str
    name: str
    adapter: str
    kind: str = "eval"
    status: Status
    reason: str = ""
    known_gap: str | None = None
    score: Number | None = None
    with_score: Aside = None
    without_score: Number | None = None
    delta: Number | None = None
    delta_interval: Interval | None = None
    effect: str | None = None
    pass_rate: Number | None = None
    stddev: Aside = None
    min: Aside = None
    max: Aside = None
    with_stddev: Aside = None
    with_min: Aside = None
    with_max: Aside = None
    without_stddev: Aside = None
    without_min: Aside = None
    without_max: Aside = None
    activation_rate: Aside = None
    panel: Tolerated[Panel | None] = None
    skill_hash: str | None = None
    def_hash: str | None = None
    judge_hash: str | None = None
    env_id: str | None = None
    hash_algorithm: str | None = None
    judges: list[str] = []
    task_scores: list[TaskScores] = []
    activated: Count | None = None
    activation_total: Count | None = None
    noise_floor_hit: Tolerated[bool | None] = None
    unscored: Count | None = None
    timeouts: Count | None = None
    warnings: list[str] = []


class Row(_BareRow):
    """One definition's result under one adapter. A field that the row lacks is None, or empty."""

    skipped_for: str | None = None  # "adapter", "access", "shard", "draft" or "untouched"
    change: Change | None = None  # of a run against an earlier commit

    # Of a row that was measured.
    skill: str | None = None
    treatment: str | None = None
    baseline: str | None = None
    trials: Count | None = None
    stopped: str | None = None
    redacted: Count | None = None
    floods: Count | None = None
    at_max_turns: Count | None = None
    over_timeout: Count | None = None
    contaminated: bool | None = None
    not_offered: list[str] = []
    reported_models: list[str] = []
    comparable: bool | None = None
    retried: dict[str, Count] = {}
    installs_differ: bool | None = None
    obstacles: list[str] = []
    baseline_obstructed: bool | None = None
    cost: dict[str, Cost] = {}
    env_hash: str | None = None
    inputs: dict[str, dict[str, str]] = {}

    # Of a judged definition.
    no_interval: str | None = None
    effect_withheld: str | None = None
    general_interval: Interval | None = None
    independent_tasks: Count | None = None
    unseen: list[str] = []
    outdated_judgments: Count | None = None
    trials_to_settle: Count | None = None
    pass_rate_interval: Interval | None = None
    pass_rate_of: str | None = None
    threshold: Count | float | None = None
    delta_threshold: Aside = None
    plugin_eval: CaseFigures | None = None  # of a `claude plugin eval` case

    # Of an activation definition.
    total: Count | None = None
    tp: Count | None = None
    fp: Count | None = None
    tn: Count | None = None
    fn: Count | None = None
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
        empty = {name: field.default for name, field in _BareRow.model_fields.items()}
        empty |= dict.fromkeys(("activated", "activation_total", "unscored", "timeouts"), 0)
        empty |= {"noise_floor_hit": False, "hash_algorithm": ALGORITHM}
        return cls.model_validate(empty | fields)

    @property
    def key(self) -> tuple[str, str]:
        """The id and adapter, which together name a row within a run."""
        return self.id, self.adapter

    @property
    def is_scored(self) -> bool:
        return self.status in ("PASS", "FAIL")

    @property
    def is_new_failure(self) -> bool:
        """Whether it makes a run exit 1. Against an earlier commit, only what the change did can."""
        if self.change and self.change.verdict != "new":
            return self.change.verdict == "worse"
        return self.status == "FAIL" and not self.known_gap

    @property
    def is_unmeasured(self) -> bool:
        is_open = bool(self.change and self.change.unmeasured)
        return self.status == "ERROR" or self.skipped_for == "access" or is_open

    def without_change(self) -> Self:
        """The row as a plain run has it."""
        if not (self.change and self.change.is_compared):
            return self.read({name: value for name, value in self.to_json().items() if name != "change"})
        previous = list(self.cost)[-1] if self.kind == "eval" and self.task_scores else None
        cells = [cell for cell in self.task_scores if cell.condition != previous]
        cost = {name: value for name, value in self.cost.items() if name != previous}
        return self.updated(change=None, task_scores=cells, cost=cost).without_change()

    @property
    def is_legacy(self) -> bool:
        """Whether the bash harness measured it, or anything else whose hashes are not ours."""
        return self.hash_algorithm != ALGORITHM

    @property
    def roles(self) -> tuple[str | None, str | None]:
        """The treatment and the baseline, also of a row that does not name them."""
        names = list(dict.fromkeys(cell.condition for cell in self.task_scores))
        return roles(names) if names and not self.treatment else (self.treatment, self.baseline)

    def scores_of(self, condition: str | None) -> list[list[int]]:
        """For each task, the scores of a condition in trial order. Unscored trials are left out."""
        cells = {cell.task: cell.scores for cell in self.task_scores if cell.condition == condition}
        return [[int(score) for score in cells[task] if score] for task in sorted(cells)]

    def as_error(self, reason: str) -> Self:
        return self.updated(status="ERROR", reason=reason).without_empty_claim()

    def without_empty_claim(self) -> Self:
        """The row, less its effect if it has no verdict."""
        if self.status != "ERROR" or self.effect not in ("helps", "hurts"):
            return self
        return self.updated(effect="inconclusive", effect_withheld=NO_VERDICT)

    @property
    def doubts(self) -> list[str]:
        """The flags that cast doubt on this row, as sentences for its warnings."""
        counted = {
            "timeouts": f"{TIMED_OUT}. {RAISE_TIMEOUT}",
            "floods": "trial(s) printed too much and count as cut short",
            "at_max_turns": "conversation(s) had not ended at max_turns, and count as cut short",
            "redacted": "trial(s) held a secret from the environment, which is masked in the store and for judges",
            "over_timeout": "stored trial(s) took longer than today's timeout",
            "outdated_judgments": "judgment(s) were made on other evidence than a judge would get today. "
            "They still count; run --refresh-judgments buys just those again",
        }
        found = [f"{count} {what}" for flag, what in counted.items() if (count := getattr(self, flag))]
        if self.contaminated:
            found.append("contaminated: a baseline trial loaded the skill under test")
        if self.not_offered:
            found.append(f"the agent reports that it does not have {', '.join(self.not_offered)}")
        if self.comparable is False:
            models = " and ".join(self.reported_models)
            found.append(f"not comparable: the trials were answered by {models}")
        if self.installs_differ:
            found.append(f"{INSTALLS_DIFFER}. Pin what it installs, and change --epoch")
        if self.obstacles:
            lacks = "; ".join(obstacle.rstrip(".") for obstacle in self.obstacles)
            found.append(f"the skill was not tested whole: {lacks}")
        if self.plugin_eval and (stopped := self.plugin_eval.at_max_turns):
            found.append(f"{stopped} trial(s) were graded as they stood at the case's max_turns")
        if self.unseen:
            found.append(f"no judge could see {first_few(self.unseen)}")
        if lopsided := self._lopsided_retries():
            found.append(lopsided)
        return found

    def _lopsided_retries(self) -> str | None:
        """A warning if one condition's attempts failed far more often than the other's, or than never."""
        ranked = sorted(((self.retried.get(name, 0), name) for name in self.roles if name), reverse=True)
        if not ranked:
            return None
        (most, name), fewest = ranked[0], ranked[1][0] if ranked[1:] else 0
        kept = self.cost[name].trials if name in self.cost else 0
        if most < max(2, 3 * fewest, fewest + kept / 5):
            return None
        against = f", against {fewest} of {ranked[1][1]}" if ranked[1:] else ""
        return (
            f"{most} attempts of {name} failed and were retried{against}. "
            "The scores are of the attempts that got through, so they may flatter it"
        )


def exit_code(rows: Sequence[Row]) -> int:
    """The exit code of a run with these rows: 1 for a failure, 2 if something went unmeasured."""
    if any(row.is_new_failure for row in rows):
        return 1
    all_skipped = all(row.status == "SKIP" and row.skipped_for != "shard" and not row.change for row in rows)
    return 2 if all_skipped or any(row.is_unmeasured for row in rows) else 0


def tally(rows: Sequence[Row]) -> dict[str, Any]:
    """The `summary` of a run. Skipped rows are outside the total."""
    statuses = [row.status for row in rows]
    scores = [row.score for row in rows if row.is_scored and row.score is not None]
    return {
        "total": len(rows) - statuses.count("SKIP"),
        "passed": statuses.count("PASS"),
        "failed": statuses.count("FAIL"),
        "known_gaps": sum(row.status == "FAIL" and bool(row.known_gap) for row in rows),
        "errors": statuses.count("ERROR"),
        "skipped": statuses.count("SKIP"),
        "avg_score": sum(scores) / len(scores) if scores else None,
    }
