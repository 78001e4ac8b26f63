"""What changed for one definition: since a commit in a run against one, and otherwise since the previous run."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.analysis.comparison import FigureChange, Pair, Side, differences
from harness.analysis.work.versions import OldVersion
from harness.report import changes
from harness.report.comparison import change_words
from harness.runs.folder import RunFolder
from harness.runs.history import changed_inputs, evidence_of
from harness.scoring.row import Row
from harness.wording import first_few


class Kind(NamedTuple):
    title: str
    tone: str  # a CSS class


# In the order of the page: regressions, then gains, then the rest.
KINDS = {
    "worse": Kind("worse", "fail"),
    "fails": Kind("now failing", "fail"),
    "better": Kind("better", "pass"),
    "passes": Kind("now passing", "pass"),
    "unmeasured": Kind("not measured", "error"),
    "unclear": Kind("unclear", "skip"),
    "new": Kind("new", "skip"),
}


class Difference(NamedTuple):
    kind: str
    size: str = ""
    sentences: Sequence[str] = ()
    delta: float = 0  # of the score, or of the rates for the better

    @property
    def order(self) -> tuple[int, float]:
        return list(KINDS).index(self.kind), -abs(self.delta)


def difference(run: RunFolder, row: Row, old: OldVersion | None, *, has_past: bool) -> Difference | None:
    """How the row differs, or None if it does not. `has_past` is whether any row of its run has an earlier one."""
    if change := row.change:
        if change.verdict == "untouched":
            return None
        kind = "unmeasured" if row.is_unmeasured and change.verdict == "unclear" else change.verdict
        size = changes.size(change) if change.is_compared else f"{row.status}: {row.reason}"
        return Difference(kind, size, list(changes.sentences(row, change)), change.delta or 0)
    if old is None:
        return Difference("new", f"{row.status}: {row.reason}") if has_past and row.is_scored else None
    if evidence_of(row) == evidence_of(old.row) or not old.row.is_scored:
        return None
    if not row.is_scored:
        size = f"{old.row.status} -> {row.status}"
        return Difference("unmeasured", size, [row.reason]) if row.is_unmeasured else None
    return _between(
        Side(old.run, old.row, None, old.run.details(old.row)), Side(run, row, None, run.details(row))
    )


def _between(before: Side, after: Side) -> Difference:
    moved = Pair(before, after).changes()
    own = [change for change in moved if change.measure != "delta"]
    was, now = before.row.status, after.row.status
    if any(change.is_drop for change in own):
        kind = "worse"
    elif (was, now) == ("PASS", "FAIL"):
        kind = "fails"
    elif any(change.within_noise is False for change in own):
        kind = "better"
    else:
        kind = "passes" if was != now else "unclear"
    flip = [f"{was} -> {now}"] if was != now else []
    sentences = ["{} ({})".format(*change_words(change)) for change in moved]
    if inputs := changed_inputs(before.row, after.row):
        sentences.append(f"what changed: {first_few(inputs)}")
    sentences += (f"warning: {words}" for words in differences(before, after))
    size = ", ".join([*flip, *(change_words(change)[0] for change in own or moved)]) or "the same figures"
    return Difference(kind, size, sentences, sum(map(_gain, own)))


def _gain(change: FigureChange) -> float:
    return (change.after - change.before) * (-1 if change.measure == "false_positive_rate" else 1)
