"""From what is known of each trial to its score."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from harness.scoring.checks import CheckResult, Vote
from harness.scoring.graders.shares import score_of, voted_results
from harness.store.judgments import JudgmentHead
from harness.store.store import Record
from harness.store.trials import TraceHead, Trial
from harness.suite.model import Definition


class Sample(NamedTuple):
    """One task, condition and trial index, with whatever the store holds for it."""

    task: int
    condition: str
    number: int  # the trial's index, from 1
    trial: Trial | None
    cause: str | None = None  # why there is no trial
    judgments: Mapping[str, Record[JudgmentHead]] = {}
    silent: Mapping[str, str] = {}  # judges that gave no score, and why
    checks: Sequence[CheckResult] = ()
    undecided: Mapping[str, Record[JudgmentHead]] = {}  # the silent judges that answered "cannot tell"
    unseen: tuple[str, ...] = ()  # the work that none of its judges could see, each as "PATH (why)"
    unseen_context: tuple[str, ...] = ()  # likewise inputs and tool output, on which no effect rests
    outdated: int = 0  # its judgments that were made on other evidence than today's
    votes: Mapping[str, Vote] = {}  # on a case's model graders, each under a name of its own


class ScoredSample(NamedTuple):
    sample: Sample
    score: int | None  # None is no data, which is not a failure
    judges: tuple[str, ...] = ()  # those that count
    cause: str | None = None  # why it is unscored, or why it scored less than its judges gave


def score_samples(definition: Definition, samples: Sequence[Sample]) -> list[ScoredSample]:
    """Each sample with its score. Where both trials of a pair are scored, only judges that scored both count."""
    alone = {sample[:3]: _score(definition, sample, tuple(sample.judgments)) for sample in samples}
    if (baseline := definition.baseline) is None:
        return list(alone.values())
    treatment = definition.treatment.name
    partners = {treatment: baseline.name, baseline.name: treatment}
    scored = []
    for (task, condition, number), own in alone.items():
        other = alone.get((task, partners.get(condition, ""), number))
        if other and other.score and own.score and own.judges and other.judges and other.judges != own.judges:
            own = _score(definition, own.sample, tuple(name for name in own.judges if name in other.judges))
        scored.append(own)
    return scored


def _score(definition: Definition, sample: Sample, judges: tuple[str, ...]) -> ScoredSample:
    if sample.trial is None:
        return ScoredSample(sample, None, cause=sample.cause)
    if definition.case_threshold is not None:
        graders = definition.tasks[sample.task].checks
        results = [*sample.checks, *voted_results(graders, list(sample.votes.values()))]
        graded, cause = score_of(graders, results)
        return ScoredSample(sample._replace(checks=results, votes={}), graded, cause=cause)
    for result in sample.checks:
        if result.outcome == "failed":
            return ScoredSample(sample, 1, judges, f"failed check {result}")
    for result in sample.checks:
        if result.outcome != "passed":
            what = "error in" if result.outcome == "error" else "no data for"
            return ScoredSample(sample, None, cause=f"{what} check {result}")
    score = 5
    if definition.tasks[sample.task].judged:
        if not judges:
            silent = "; ".join(f"{name}: {cause}" for name, cause in sample.silent.items())
            whom = "both conditions" if sample.judgments else "it"
            return ScoredSample(sample, None, cause=f"no judge scored {whom}" + (silent and f" ({silent})"))
        score = sorted(sample.judgments[name].head.score or 0 for name in judges)[(len(judges) - 1) // 2]
    exceeded = list(_exceeded(definition, sample.trial.head))
    return ScoredSample(sample, max(1, score - len(exceeded)), judges, "; ".join(exceeded) or None)


def _exceeded(definition: Definition, head: TraceHead) -> Iterator[str]:
    if 0 < definition.max_tool_calls < head.calls:
        yield f"a point off for {head.calls} tool calls, over {definition.max_tool_calls}"
    if 0 < definition.max_retries < head.repeats:
        yield f"a point off for {head.repeats} repeated calls, over {definition.max_retries}"


def cells(
    definition: Definition, scored: Sequence[ScoredSample], condition: str, fill: int | None = None
) -> list[list[int]]:
    """For each task, its scores in trial order. Unscored trials are left out, or count as `fill`."""
    table: list[list[int]] = [[] for _ in definition.tasks]
    for entry in scored:
        if entry.sample.condition == condition and (score := entry.score or fill):
            table[entry.sample.task].append(score)
    return table
