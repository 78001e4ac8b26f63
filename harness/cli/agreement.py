"""How far the judges agree with each other, with themselves, and with a person. Only --repeat pays."""

import itertools
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.analysis import ratings
from harness.analysis.ratings import RatedItem
from harness.analysis.tables import read_labels, read_ratings
from harness.cli import options
from harness.cli.paying import paying
from harness.errors import HarnessError, InputError, UsageError
from harness.experiments.repeats import plan_repeats
from harness.graph.project import Project
from harness.report.text import columns, count, figure, interval
from harness.runs.folder import RunFolder, find_run
from harness.stats.reliability import Repeats, reliability

EXAMPLE = """
agreement
agreement --repeat 20
agreement --sample 30 --output sheet.csv
agreement --labels sheet.csv
agreement --ratings scores.csv
"""
_NO_SCORES = "This run holds no judge's own scores: it has only checks, or the bash harness wrote it."
_NAMES = {
    "krippendorff_alpha": "Krippendorff's alpha (ordinal)",
    "cohen_kappa": "Cohen's kappa",
    "fleiss_kappa": "Fleiss' kappa",
    "icc_1_1": "ICC(1,1)",
    "n_eff": "Kish n_eff, from errors",
    "n_eff_proxy": "n_eff proxy, from votes",
}


def configure(parser: ArgumentParser) -> None:
    add, number = parser.add_argument, options.whole_number(1)
    add("run", nargs="?", metavar="RUN", help="a run folder; the latest by default")
    add("--repeat", type=number, metavar="N", help="judge N items again, for each judge's own consistency")
    add("--times", type=number, default=1, metavar="K", help="with --repeat: how many more times (1)")
    add("--sample", type=number, metavar="N", help="write a blinded sheet of N items for a person to score")
    add("--output", type=Path, metavar="FILE", help="with --sample: where; in the run folder by default")
    add("--labels", type=Path, metavar="FILE", help="that sheet, filled in")
    add("--ratings", type=Path, metavar="FILE", help="a table of item, judge and score, in place of a run")
    add("--judge", metavar="FILE", help="with --repeat: a judges file to use as the panel")
    options.add(parser, options.WORKERS, "--json")
    parser.set_defaults(max_calls=None, max_cost=None, retry_errors=False, dry_run=False)


def run(args: Namespace) -> int:
    if args.ratings and (args.run or args.repeat or args.sample):
        raise UsageError(
            "--ratings takes the place of a run, so it goes with neither RUN, --repeat nor --sample."
        )
    if args.sample and (args.labels or args.repeat):
        raise UsageError(
            "--sample only writes the sheet. Give --labels or --repeat in a command of their own."
        )
    try:
        if args.ratings:
            table = read_ratings(args.ratings, str(args.ratings))
            labels = read_labels(args.labels, str(args.labels), table) if args.labels else None
            result = reliability(table, labels)
            options.show(args, result, _lines(result))
            return 0
        with Project(options.settings_of(args)) as project:
            return _of_run(args, project, find_run(project.settings.results, args.run))
    except InputError as error:
        raise UsageError(str(error)) from None


def _of_run(args: Namespace, project: Project, folder: RunFolder) -> int:
    items = ratings.items_of(folder)
    if not items and (args.sample or args.repeat or args.labels):
        raise HarnessError(_NO_SCORES)
    if args.sample:
        return _write_sheet(args, project, folder, items)
    labels = read_labels(args.labels, str(args.labels), items, (1, 5)) if args.labels else None
    repeats, causes = _judge_again(args, project, items) if args.repeat else (None, [])
    result = reliability({name: item.scores for name, item in items.items()}, labels, repeats)
    for entry in result["disputed"]:
        item = items[entry["item"]]
        output = project.settings.shown(folder.path / (item.trial.output or ""))
        entry |= {"place": item.place, "output": output}
    result["notes"] += causes if items else [_NO_SCORES]
    options.show(args, {"run": folder.name, **result}, _lines(result))
    return 2 if causes else 0


def _write_sheet(args: Namespace, project: Project, folder: RunFolder, items: Mapping[str, RatedItem]) -> int:
    names = (folder.path / (f"sample-{n}.csv" if n > 1 else "sample.csv") for n in itertools.count(1))
    path = args.output or next(name for name in names if not name.exists())
    if path.exists():
        raise UsageError(f"{path} exists, and may hold someone's scores. Name another file.")
    chosen = ratings.sample(items, args.sample)
    path.write_bytes(ratings.sheet(folder, project, items, chosen))
    wrote = f"Wrote {count(len(chosen), 'item')} to {path}"
    then = f"Fill in the score column, 1 to 5, then: {args.program} agreement {folder.name} --labels FILE"
    options.show(args, {"sheet": str(path), "items": len(chosen)}, [wrote, then])
    return 0


def _judge_again(
    args: Namespace, project: Project, items: Mapping[str, RatedItem]
) -> tuple[Repeats, list[str]]:
    """Each judge's scores for the sample, and why any are missing."""
    with paying(args, project, requires_sandbox=False) as payer:
        if not (plans := plan_repeats(project, items, args.repeat, args.times)):
            raise HarnessError("the store holds none of this run's trials, so they cannot be judged again.")
        payer.screen.counts_first = True
        payer.conclude(list(plans.values()))
    calls = payer.session.calls()
    payer.screen.calls(replace(calls, reused=calls.reused | {"agent": 0}))  # the trials are only read
    causes = {judge: cause for plan in plans.values() for judge, cause in plan.causes.items()}
    notes = [f"{judge} did not judge every item again: {cause}" for judge, cause in causes.items()]
    return {name: plan.scores for name, plan in plans.items()}, notes


def _value(holder: Mapping[str, Any], name: str, form: str = ".2f") -> str:
    return f"undefined: {holder['reasons'][name]}" if holder[name] is None else figure(holder[name], form)


def _lines(result: Mapping[str, Any]) -> Iterator[str]:
    judges, labels = result["judges"], result["labels"]
    compared = f"{result['compared_items']} scored by two or more"
    yield f"{count(result['items'], 'item')}, {count(len(judges), 'judge')}; {compared}.\n"
    unused = "n_eff_proxy" if labels else "n_eff", "fleiss_kappa" if len(judges) <= 2 else "cohen_kappa"
    shown = {name: title for name, title in _NAMES.items() if name not in unused}
    yield from columns([(title, _value(result, name)) for name, title in shown.items()])
    repeated = any(judge["repeated_items"] for judge in judges.values())
    table = [["judge", "items", "mean", "lean"]]
    table[0] += ["own ICC(1,1)"] if repeated else []
    table[0] += ["kappa against labels"] if labels else []
    for name, judge in judges.items():
        table.append([name, str(judge["items"]), figure(judge["mean"]), figure(judge["lean"], "+.2f")])
        table[-1] += [_value(judge, "icc_1_1")] if repeated else []
        table[-1] += [_value(judge["labels"], "cohen_kappa")] if labels else []
    if judges:
        yield "\n".join(["", *columns(table)])
    if labels:
        yield f"\nThe panel against {count(labels['items'], 'label')}: kappa {_value(labels, 'cohen_kappa')}."
        if labels["unanimous"]:
            bounds = interval(labels["unanimous_wrong_interval"], ".0%")
            missed = f"{labels['unanimous_wrong']} of {labels['unanimous']}"
            yield f"Where it was unanimous, it missed the label {missed} times {bounds}."
    if result["disputed"]:
        yield "\nThe judges disagree most on:"
        for item in result["disputed"]:
            scores = ", ".join(f"{name} {score:g}" for name, score in item["scores"].items())
            yield f"  {item.get('place', item['item'])}: {scores}  {item.get('output', '')}".rstrip()
    yield "\n" + "\n".join(result["notes"])
