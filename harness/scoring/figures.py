"""The measured fields of a judged definition's row."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product

from harness.scoring.case_verdict import case_figures
from harness.scoring.effects import finding_of
from harness.scoring.panel import describe_panel
from harness.scoring.row import Fields
from harness.scoring.samples import Sample, ScoredSample, cells
from harness.scoring.values import LARGEST
from harness.scoring.verdict import exact, mean
from harness.stats import intervals, stopping
from harness.stats.intervals import Cells
from harness.store.judgments import Mark
from harness.store.trials import TraceHead, Trial
from harness.suite.model import Definition
from harness.trace.observation import Usage
from harness.trace.skill_loads import names_skill

_NOISE_FLOOR = 0.5


def judged_figures(
    definition: Definition,
    scored: Sequence[ScoredSample],
    families: Mapping[str, str],
    rule: stopping.Rule | None,
    flags: Fields,
) -> Fields:
    """The scores, intervals, panel and rates of a judged row.

    `families` holds every judge that was asked, and `flags` the row's fields on its trials.
    """
    treatment, baseline = definition.treatment.name, definition.baseline and definition.baseline.name
    with_skill = cells(definition, scored, treatment)
    without = cells(definition, scored, baseline) if baseline else []
    score, base = mean(with_skill), mean(without)
    delta = None if score is None or base is None else score - base
    is_small = delta is not None and abs(delta) < _NOISE_FLOOR
    counted = sorted({name for entry in scored for name in entry.judges})
    judged = [entry for entry in scored if entry.score and definition.tasks[entry.sample.task].judged]
    lacking = sorted(name for name in families if any(name not in entry.judges for entry in judged))
    needed = any(task.judged for task in definition.tasks)
    panel = describe_panel({name: families[name] for name in counted}, lacking, needed=needed)
    own = [entry for entry in scored if entry.sample.condition == treatment]
    return {
        **_spread(with_skill, ""),
        **_spread(with_skill if baseline else [], "with_"),
        **_spread(without, "without_"),
        "delta": None if delta is None else float(delta),
        **(finding_of(definition, scored, rule, flags).fields() if baseline else {}),
        "noise_floor_hit": needed and is_small and panel["families"] < 2,
        "judges": counted,
        "panel": panel,
        **_pass_rate(definition, own),
        **_activation(definition.skill, own),
        "unscored": sum(entry.score is None for entry in scored),
        "task_scores": list(task_scores(definition, scored)),
        "unseen": sorted(
            {work for entry in scored for work in (*entry.sample.unseen, *entry.sample.unseen_context)}
        ),
        "outdated_judgments": _outdated([entry.sample for entry in scored]),
        **({} if definition.case_threshold is None else {"plugin_eval": case_figures(definition, scored)}),
    }


def _outdated(samples: Sequence[Sample]) -> int:
    """The judgments that were made on other evidence than today's. Tasks may share them."""
    stale = (sample for sample in samples if sample.outdated)
    return sum({tuple(j.address for j in one.judgments.values()): one.outdated for one in stale}.values())


def _spread(table: Cells, prefix: str) -> Fields:
    scores = [score for cell in table for score in cell]
    names = [prefix + name for name in ("score", "stddev", "min", "max")]
    if not scores:
        return dict.fromkeys(names)
    average = sum(scores) / len(scores)
    deviation = math.sqrt(math.fsum((score - average) ** 2 for score in scores) / len(scores))
    return dict(zip(names, (average, deviation, min(scores), max(scores)), strict=True))


def rate(name: str, successes: int, total: int, worth: float = 1) -> Fields:
    """A rate and its interval, in which each of the total is `worth` so much of an independent draw."""
    interval = intervals.wilson(successes * worth, total * worth)
    return {name: successes / total if total else None, f"{name}_interval": interval and list(interval)}


def is_met(by_judge: Iterable[Sequence[Mark | None]], number: int) -> bool | None:
    """Whether more than half of the judges that marked this expectation found it met. None if none did."""
    # A judgment of an earlier release may have fewer marks than the task has expectations today.
    votes = [mark.met for marks in by_judge for mark in marks[number : number + 1] if mark]
    return 2 * sum(votes) > len(votes) if votes else None


def _pass_rate(definition: Definition, treatment: Sequence[ScoredSample]) -> Fields:
    """The share of expectations met or, where tasks have none, of trials that reach the threshold."""
    marks: list[bool | None] = []
    worth = 1.0
    if any(task.expectations for task in definition.tasks):
        unit = "expectations"
        for entry in treatment:
            by_judge = [entry.sample.judgments[name].head.expectations for name in entry.judges]
            expected = definition.tasks[entry.sample.task].expectations
            marks += (is_met(by_judge, number) for number in range(len(expected)))
    else:
        unit, gate = "trials", math.ceil(exact(definition.threshold))
        marks += [entry.score >= gate for entry in treatment if entry.score]
        keys = [entry.sample.trial.key for entry in treatment if entry.score and entry.sample.trial]
        worth = len(set(keys)) / len(keys) if keys else 1  # tasks may share trials
    figures = rate("pass_rate", marks.count(True), len(marks) - marks.count(None), worth)
    return {**figures, "pass_rate_of": unit}


def loaded(trial: Trial, skill: str) -> bool | None:
    """Whether the skill loaded, or None where this trial cannot tell."""
    head = trial.head
    if names_skill(head.loaded, skill):
        return True
    lacks = head.offered is not None and not names_skill(head.offered, skill)
    return None if lacks or head.missing or trial.cut_short or not trial.sees("skills") else False


def _activation(skill: str | None, treatment: Sequence[ScoredSample]) -> Fields:
    trials = {entry.sample.trial.key: entry.sample.trial for entry in treatment if entry.sample.trial}
    seen = [loaded(trial, skill) for trial in trials.values() if skill]
    activated, total = seen.count(True), len(seen) - seen.count(None)
    share = activated / total if total else None
    return {"activated": activated, "activation_total": total, "activation_rate": share}


def task_scores(definition: Definition, scored: Sequence[ScoredSample]) -> Iterator[Fields]:
    groups = defaultdict(list)
    for entry in scored:
        groups[entry.sample.condition, entry.sample.task].append(entry)
    for condition, task in product(definition.conditions, range(len(definition.tasks))):
        entries = groups[condition.name, task]
        kept = [entry for entry in entries if entry.score]
        scores = [entry.score for entry in entries if entry.score]
        yield {
            "task": task,
            "condition": condition.name,
            "avg": intervals.mean_of_known(scores),
            "scores": scores,
            "judges": [sorted(entry.judges) for entry in kept],
            "judge_scores": [{name: j.head.score for name, j in e.sample.judgments.items()} for e in kept],
            "unscored": len(entries) - len(kept),
            "causes": [{"trial": e.sample.number, "cause": e.cause} for e in entries if e.score is None],
        }


def trial_figures(definition: Definition, samples: Sequence[Sample]) -> Fields:
    """What the trials cost and what casts doubt on them, for either kind of definition."""
    heads = {condition.name: _heads(samples, condition.name) for condition in definition.conditions}
    everyone = [head for group in heads.values() for head in group]
    treatment, baseline = definition.treatment, definition.baseline
    own, others = heads[treatment.name], heads[baseline.name] if baseline else []
    skills = set(treatment.skill_names)
    tested = skills.difference(baseline.skill_names if baseline else ())
    models = sorted({head.reported_model for head in own + others if head.reported_model is not None})
    stopped = sum(head.ending == "max_turns" for head in everyone)
    offers = [head.offered for head in own if head.offered is not None]
    return {
        "timeouts": sum(head.ending == "timeout" for head in everyone),
        "redacted": sum(head.redacted for head in everyone),
        "floods": sum(head.ending == "flooded" for head in everyone),
        **({"at_max_turns": stopped} if stopped else {}),
        "over_timeout": sum(head.timeout > definition.timeout < (head.seconds or 0) for head in everyone),
        "contaminated": any(names_skill(head.loaded, skill) for head in others for skill in tested),
        "not_offered": sorted(
            skill for skill in skills if not all(names_skill(one, skill) for one in offers)
        ),
        "reported_models": models,
        "comparable": len(models) < 2,
        "cost": {name: _cost(group) for name, group in heads.items()},
        "retried": {name: sum(head.retried for head in group) for name, group in heads.items()},
        "installs_differ": baseline is not None and _installs_differ(samples, treatment.name, baseline.name),
    }


def flags_between_versions(definition: Definition, samples: Sequence[Sample], obstacles: list[str]) -> Fields:
    """What may bar an effect where both conditions hold a version of the skill, so that either may load it."""
    figures = trial_figures(definition, samples)
    return {name: figures[name] for name in ("comparable", "installs_differ")} | {"obstacles": obstacles}


def _heads(samples: Sequence[Sample], condition: str) -> list[TraceHead]:
    """The heads of a condition's trials, each once, however many tasks share it."""
    trials = (sample.trial for sample in samples if sample.trial and sample.condition == condition)
    return list({trial.key: trial.head for trial in trials}.values())


def _installs_differ(samples: Sequence[Sample], treatment: str, baseline: str) -> bool:
    """Whether any trial is known to have had another install than its partner in the other condition."""
    installs = defaultdict(set)
    for sample in samples:
        if sample.trial and sample.trial.head.installed and sample.condition in (treatment, baseline):
            installs[sample.task, sample.number].add(sample.trial.head.installed)
    return any(len(pair) > 1 for pair in installs.values())


def _cost(heads: Sequence[TraceHead]) -> Fields:
    totals = {name: _total([getattr(head.usage, name) for head in heads]) for name in Usage._fields}
    return {"trials": len(heads), **totals, "seconds": _total([head.seconds for head in heads])}


def _total(parts: Sequence[float | None]) -> float | None:
    """The sum, or None if a part is unknown or an agent reported a number that no row can hold."""
    total = sum(part for part in parts if part is not None)
    return round(total, 6) if parts and None not in parts and abs(total) < LARGEST else None
