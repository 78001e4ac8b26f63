"""A tuning's result, as JSON and as lines."""

from collections.abc import Iterator
from typing import Any

from harness.experiments.tuning.search import Attempt, best_of
from harness.experiments.tuning.tuner import Tuning
from harness.report import text
from harness.wording import one_line

_GROUPS = {"should_load": "should load", "near_misses": "should not load", "neighbours": "are a neighbour's"}


def document(tuning: Tuning) -> dict[str, Any]:
    found = tuning.confirmation
    confirmed: dict[str, Any] = dict.fromkeys(("before", "after", "p_value", "level", "look")) | {
        "groups": {}
    }
    return {
        "description": best_of(tuning.attempts).description if tuning.attempts else tuning.original,
        "original": tuning.original,
        "improved": bool(found and found.improved),
        "reason": _reason(tuning),
        **({name: getattr(found, name) for name in confirmed} if found else confirmed),
        "attempts": [_attempt(one) for one in tuning.attempts],
        "prompts": {side: [one.text for one in prompts] for side, prompts in tuning.split._asdict().items()},
        "causes": [*tuning.causes, *filter(None, [tuning.stopped])],
    }


def _reason(tuning: Tuning) -> str:
    if tuning.stopped:
        return tuning.stopped
    if tuning.confirmation:
        return tuning.confirmation.reason
    if tuning.attempts[0].wrong:
        return "no candidate beat the original on the search prompts"
    return "the original made no mistake on the search prompts; harder prompts may show one"


def _attempt(attempt: Attempt) -> dict[str, Any]:
    marks = [mark for own in attempt.marks.values() for mark in own]
    return {
        "description": attempt.description,
        "trials": len(marks) - marks.count(None),
        "right": marks.count(True),
        "dropped": not attempt.was_ahead,
    }


def lines(found: dict[str, Any], *, is_finished: bool) -> Iterator[str]:
    table: list[tuple[str, ...]] = [("search", "right", "", "description")]
    for number, one in enumerate(found["attempts"]):
        name, shown = f"candidate {number}" if number else "original", one_line(one["description"])
        table.append(
            (name, f"{one['right']}/{one['trials']}", "dropped" * one["dropped"], text.cut(shown, 60))
        )
    if found["attempts"]:
        yield from ["", *text.columns(table), ""]
    if not is_finished:
        return
    if found["look"]:
        table = [("kept back", "prompts", "right before", "right after")]
        rows = {_GROUPS[name]: group for name, group in found["groups"].items()}
        rows["all"] = found | {"prompts": sum(group["prompts"] for group in rows.values())}
        for name, row in rows.items():
            table.append(
                (name, str(row["prompts"]), *(text.figure(row[side], ".0%") for side in ("before", "after")))
            )
        yield from [*text.columns(table), "", f"Best candidate: {found['description']}", ""]
    yield from (f"undecided: {cause}" for cause in found["causes"])
    verdict = f"{'Improved' if found['improved'] else 'Not improved'}: {found['reason']}"
    if not found["look"]:
        yield f"{verdict}. The kept-back prompts were not used."
        return
    yield f"{verdict} (p = {found['p_value']:.2g}; at most {found['level']:.2g} shows a gain)."
    if found["look"] > 1:
        yield f"This is use {found['look']} of these kept-back prompts, and each further use needs more proof."
