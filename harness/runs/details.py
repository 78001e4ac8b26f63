"""What a run folder keeps of one result beside its row: the definition as it was, and each trial."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from pydantic import ValidationInfo, field_validator

from harness.hashing import short
from harness.scoring.checks import CheckOutcome, CheckResult, Vote, describe
from harness.scoring.values import Count, Number, Value, or_default
from harness.store.judgments import Mark
from harness.store.trials import CUT_SHORT
from harness.suite.model import Check, Rubric, Task


class TrialPlace(NamedTuple):
    """Where a trial stands in its definition."""

    task: int
    condition: str
    number: int


class _Detail(Value):
    """A part of a line of details.jsonl. Read leniently, a malformed field that has a default takes it."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _tolerate(cls, given: Any, validate: Callable[[Any], Any], info: ValidationInfo) -> Any:
        lenient = given is None or (info.context and info.context["lenient"])
        if lenient and not cls.model_fields[info.field_name or ""].is_required():
            return or_default(given, validate)
        return validate(given)


class RecordedCondition(_Detail):
    name: str
    skills: list[str] = []
    steering: list[str] = []


class RecordedRubric(_Detail):
    """A task's criteria as earlier releases read them, under which their judgments are filed."""

    criteria: str
    expectations: list[str]


class RecordedTask(_Detail):
    prompt: str
    name: str | None = None
    criteria: str
    ideal: str
    expectations: list[str]
    expect_activation: bool | None = None
    error: str | None = None
    line: Count | None = None
    checks: list[str] = []
    graders: dict[str, dict[str, Any]] = {}  # the rule of each of a case's graders, by its name
    fixture: str | None = None
    former: RecordedRubric | None = None

    @classmethod
    def of_prompt(cls, prompt: str, expect_activation: bool | None = None) -> "RecordedTask":
        """A task of which the folder keeps no more than this."""
        return cls(prompt=prompt, criteria="", ideal="", expectations=[], expect_activation=expect_activation)

    @property
    def title(self) -> str | None:
        """Its name, unless that is only the number of an eval."""
        return None if (self.name or "").isdigit() else self.name

    def for_judging(self) -> Task:
        former = (was.criteria, tuple(was.expectations)) if (was := self.former) else None
        rubric = self.criteria, self.ideal, tuple(self.expectations)
        return Task(self.prompt, None, *rubric, error=self.error, former=former)


class RecordedDefinition(_Detail):
    name: str | None = None
    kind: str | None = None
    file: str
    description: str = ""
    tags: list[str]
    skill: str | None = None
    known_gap: str | None = None
    threshold: int | float
    delta_threshold: int | float
    timeout: int | float | None = None
    show_calls: bool
    max_tool_calls: int
    max_retries: int
    conditions: list[RecordedCondition]
    tasks: list[RecordedTask]

    def rubric(self, number: int) -> Rubric:
        """What the judges were asked about the task of this number."""
        task = self.tasks[number].for_judging()
        return Rubric(task.prompt, task.criteria, task.ideal, task.expectations, self.show_calls, task.former)


class RecordedReply(_Detail):
    record: str | None = None


class RecordedJudgment(RecordedReply):
    score: Count
    reason: str | None = None
    expectations: list[Mark | None] | None = None


class RecordedVote(_Detail):
    judge: str
    passed: bool | None = None  # None is no data
    reason: str = ""
    record: str | None = None

    @classmethod
    def of(cls, vote: Vote) -> "RecordedVote":
        reason = vote.reason.removeprefix(f"{vote.judge}: ")
        return cls(judge=vote.judge or "", passed=vote.passed, reason=reason, record=vote.record)


class RecordedCheck(_Detail):
    check: str  # KIND SPEC
    outcome: str
    detail: str
    votes: list[RecordedVote] = []  # on a model grader

    @classmethod
    def of(cls, result: CheckResult) -> "RecordedCheck":
        made = cls(check=describe(result.check), outcome=result.outcome, detail=result.detail)
        votes = [RecordedVote.of(vote) for vote in result.votes if vote.judge]
        return made.updated(votes=votes) if votes else made

    def result(self) -> CheckResult:
        """The inverse of `of`, for scoring. The check can be described again, but not run."""
        kind, _, spec = self.check.partition(" ")
        return CheckResult(Check(kind, spec), cast(CheckOutcome, self.outcome), self.detail)


class RecordedTrial(_Detail):
    task: Count
    condition: str
    trial: Count  # its index, from 1
    score: Number | None = None  # of a judged definition
    result: str | None = None  # of an activation definition
    cause: str | None = None
    judges: list[str] = []  # those that count
    failure: str | None = None  # where the store keeps its last attempt, if none gave data
    # The rest is there only if the trial was made.
    record: str | None = None  # its address in the store
    output: str | None = None  # its path in the run folder
    key: str | None = None
    digest: str | None = None
    ending: str | None = None
    seconds: Number | None = None
    loaded: list[str] = []
    sees: list[str] | None = None
    calls: Count | None = None
    repeats: Count | None = None
    judgments: dict[str, RecordedJudgment] = {}
    silent: dict[str, str] = {}  # judges that gave no score, and why
    undecided: dict[str, RecordedReply] = {}  # those of them that answered that they cannot tell
    unseen: list[str] = []  # the work that none of its judges could see
    unseen_context: list[str] = []  # likewise, input files and tool output
    checks: list[RecordedCheck] = []

    @property
    def place(self) -> TrialPlace:
        return TrialPlace(self.task, self.condition, self.trial)

    @property
    def has_data(self) -> bool:
        return bool(self.score or self.result)

    @property
    def cut_short(self) -> bool:
        return self.ending in CUT_SHORT


class Adaptive(_Detail):
    """The fewest and the most trials that an adaptive run allowed itself."""

    trials: int
    max_trials: int


class Details(_Detail):
    """A line of details.jsonl."""

    id: str | None = None
    adapter: str | None = None
    definition: RecordedDefinition
    trials: list[RecordedTrial]
    adaptive: Adaptive | None = None
    compared: list[RecordedTrial] = []  # the further trials that the row's `change` rests on


class ActivationLine(Value):
    """A line of activation.jsonl or, with no result, of activation-unscored.jsonl."""

    skill: str | None = None
    input: str = ""
    expect: bool
    activated: bool | None = None
    result: str | None
    id: str | None = None
    adapter: str | None = None
    task: Count
    trial: Count
    cause: str | None = None


def file_word(name: str) -> str:
    """A name as part of a file's, on any system."""
    word = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name).lstrip(".") or "_"
    return word if len(word.encode("utf-8", "replace")) <= 100 else f"{word[:20]}-{short(name)}"


def output_name(name: str, place: TrialPlace) -> str:
    """The path of a trial's output in a run folder. `name` is usually that of its definition."""
    return f"outputs/{file_word(name)}-{file_word(place.condition)}-task{place.task}-trial{place.number}.txt"
