"""A row's `plugin_eval`: a case's result in the terms of `claude plugin eval`. See docs/other-formats.md."""

from harness.scoring.values import Count, Number, Value


class Outcomes(Value):
    passed: Count
    failed: Count
    no_data: Count


class GraderFigures(Value):
    name: str
    type: str
    weight: Number
    scored: bool
    trials: dict[str, Outcomes]  # by condition


class CaseFigures(Value):
    """Scores run from 0 to 1, and are None where a grader or a trial has no data."""

    score: Number | None = None
    without_score: Number | None = None
    delta: Number | None = None
    threshold: Number
    passed: bool | None = None
    at_max_turns: Count = 0  # the trials that the case's own limit stopped
    graders: list[GraderFigures] = []
