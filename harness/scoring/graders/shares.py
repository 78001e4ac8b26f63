"""The format's score of one trial: the weighted share of its scored graders that passed."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from harness.hashing import digest
from harness.scoring.checks import CheckResult, Vote
from harness.suite.model import Check

LEAST_VOTES = 3  # on each model grader; the judges of a smaller panel take turns


class Share(NamedTuple):
    """The least and the most that a score can be, given the graders that have no data."""

    least: Fraction = Fraction(0)
    most: Fraction = Fraction(1)

    @property
    def known(self) -> Fraction | None:
        return self.least if self.least == self.most else None


def voted_results(graders: Sequence[Check], votes: Sequence[Vote]) -> Iterator[CheckResult]:
    """The result of each model grader that was put to the vote."""
    for grader in (one for one in graders if one.is_voted):
        if own := [vote for vote in votes if vote.question == question_of(grader)]:
            yield _counted(grader, own)._replace(votes=tuple(own))


def question_of(grader: Check) -> str:
    """The digest of what a model grader asks. Its name, weight and arm are no part of that."""
    return digest([grader.spec.get(key) for key in ("type", "criteria", "focus", "reference")])


def _counted(check: Check, votes: Sequence[Vote]) -> CheckResult:
    """A model grader's result. It passes on more than half of the votes, once missing ones cannot change that."""
    cast = [vote.passed for vote in votes]
    if 2 * cast.count(True) > len(cast):
        return CheckResult(check, "passed")
    if 2 * (len(cast) - cast.count(False)) <= len(cast):
        reason = next((vote.reason for vote in votes if vote.passed is False and vote.reason), "")
        return CheckResult(check, "failed", reason or f"{cast.count(False)} of {len(cast)} votes were FAIL")
    return CheckResult(check, "no_data", next(vote.reason for vote in votes if vote.passed is None))


def by_name(results: Sequence[CheckResult]) -> Mapping[str, CheckResult]:
    return {result.check.spec["name"]: result for result in results}


def share_of(graders: Sequence[Check], results: Sequence[CheckResult]) -> Share:
    outcomes = {name: result.outcome for name, result in by_name(results).items()}
    total = passed = failed = Fraction(0)
    for grader in (one for one in graders if not one.is_indicator):
        weight, outcome = Fraction(str(grader.spec["weight"])), outcomes.get(grader.spec["name"])
        total += weight
        passed += weight * (outcome == "passed")
        failed += weight * (outcome == "failed")
    return Share(passed / total, 1 - failed / total)


def on_our_scale(share: Fraction) -> int:
    """A share as a score from 1 to 5. Only all graders give 5, and only none give 1."""
    return 5 if share == 1 else 1 if share == 0 else min(4, max(2, int(4 * share + Fraction(3, 2))))


def score_of(graders: Sequence[Check], results: Sequence[CheckResult]) -> tuple[int | None, str | None]:
    """A trial's score on our scale, or None, and why it is not the highest."""
    share = share_of(graders, results).known
    scored = sorted(
        (one for one in results if not one.check.is_indicator), key=lambda r: -r.check.spec["weight"]
    )
    if share is None:
        lacking = next((one for one in scored if one.outcome not in ("passed", "failed")), None)
        return None, f"no data for {lacking or 'a grader'}"
    failed = [one for one in scored if one.outcome == "failed"]
    more = f" (and {len(failed) - 1} more)" if failed[1:] else ""
    return on_our_scale(share), f"failed {failed[0]}{more}" if failed else None
