"""The checks that read a trace or a text. One that fails says what it found instead."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice
from typing import Any, Literal, NamedTuple

from harness.scoring.masks import Masked, Masks
from harness.suite.model import GRADER, Check, Condition, Task
from harness.trace.observation import Call, Observation, lacking
from harness.trace.skill_loads import names_skill

CheckOutcome = Literal["passed", "failed", "no_data", "error"]
_MATCHERS = {"min", "max", "contains", "matches"}
_TEXT_TESTS = {
    "contains": "to contain",
    "matches": "to match",
    "not_contains": "not to contain",
    "not_matches": "not to match",
}


class Vote(NamedTuple):
    """One vote on a model grader."""

    question: str  # the digest of what was asked, which graders may have in common
    passed: bool | None  # None is no data
    reason: str = ""
    judge: str | None = None  # None where the trial left nothing to ask
    record: str | None = None  # its address in the store


class CheckResult(NamedTuple):
    check: Check
    outcome: CheckOutcome
    detail: str = ""
    votes: tuple[Vote, ...] = ()  # on a model grader

    def __str__(self) -> str:
        return f"{as_written(describe(self.check))}: {self.detail}"


class _Finding(NamedTuple):
    miss: str | None  # None if the check passes
    final: bool  # more events could not change it


def describe(check: Check) -> str:
    if check.kind == GRADER and isinstance(check.spec, dict):
        return f"{GRADER} {check.spec['name']}"
    turn = f" in turn {check.turn}" if check.turn else ""
    return f"{check.kind} {check.spec if isinstance(check.spec, str) else _json(check.spec)}{turn}"


def as_written(quoted: str) -> str:
    """JSON or a quoted text for a message: each backslash stands once, as in the pattern or path itself."""
    return quoted.replace("\\\\", "\\")


def cannot_see(sight: str) -> str:
    """Why a check that needs "calls" or "skills" has no data under an adapter that lacks them."""
    return f"the adapter cannot see {'tool calls' if sight == 'calls' else 'skill loads'}"


def applies(check: Check, condition: Condition) -> bool:
    """Whether a check holds in a condition. Failing a baseline for a skill that it lacks would invent a delta."""
    if check.is_voted or (check.kind == "skill_loaded" and check.spec not in condition.skill_names):
        return False
    return not check.conditions or condition.name in check.conditions


def is_decided_by(results: Iterable[CheckResult]) -> bool:
    """Whether a failed check sets the trial's score, whatever its judges saw. A grader only takes its share."""
    return any(result.outcome == "failed" and result.check.kind != GRADER for result in results)


def scored_checks(task: Task, condition: Condition) -> list[Check]:
    """The task's checks that need no judge and count towards a score in this condition."""
    return [check for check in task.checks if applies(check, condition) and not check.is_indicator]


def check_trace(check: Check, observation: Observation, masks: Masks) -> CheckResult:
    """The result of a check on a trace. In an incomplete one, only what more events could not change counts."""
    miss, final = _TRACE_CHECKS[check.kind](check.spec, observation, masks)
    if observation.missing and not final:
        return CheckResult(check, "no_data", lacking(observation))
    return CheckResult(check, "failed", miss) if miss else CheckResult(check, "passed")


def check_text(spec: Mapping[str, Any], text: str, what: str, masks: Masks) -> str | None:
    """Why a masked text does not fit, if it does not. Raises Masked if only a secret could say."""
    doubt = None
    for key, verb in _TEXT_TESTS.items():
        for part in spec.get(key, ()):
            try:
                at = masks.search(re.escape(part) if key.endswith("contains") else part, text)
            except Masked as error:
                doubt = error
                continue
            if at is None and not key.startswith("not_"):
                return f"expected {what} {verb} {_quoted(part)}; it was {_excerpt(text)}"
            if at is not None and key.startswith("not_"):
                return f"expected {what} {verb} {_quoted(part)}; it held {_excerpt(text, at)}"
    if doubt:
        raise doubt
    return None


def _called(spec: Mapping[str, Any], observation: Observation, masks: Masks) -> _Finding:
    low, high = _bounds(spec)
    enough = math.ceil(min(max(low, 0), len(observation.calls))) if high is None else None
    found = list(islice(_matching(spec, observation.calls, masks), enough))
    if low <= len(found) and (high is None or len(found) <= high):
        return _Finding(None, final=high is None)
    alike = found or [call for call in observation.calls if _glob(call.name, spec.get("tool"))]
    return _miscount(spec, len(found), "call", _calls(alike or observation.calls))


def _not_called(spec: Mapping[str, Any], observation: Observation, masks: Masks) -> _Finding:
    if found := list(_matching(spec, observation.calls, masks)):
        return _Finding(f"expected no such call; the trace held {_calls(found)}", final=True)
    return _Finding(None, final=False)


def _order(steps: Sequence[Mapping[str, Any]], observation: Observation, masks: Masks) -> _Finding:
    rest = iter(observation.calls)
    for number, step in enumerate(steps):
        if next(_matching(step, rest, masks), None) is None:
            wanted = _json(step) + (f" after {_json(steps[number - 1])}" if number else "")
            return _Finding(
                f"expected {as_written(wanted)}; the trace held {_calls(observation.calls)}", False
            )
    return _Finding(None, final=True)


def _event(spec: Mapping[str, Any], observation: Observation, masks: Masks) -> _Finding:
    fields = {name: matcher for name, matcher in spec.items() if name not in ("type", "by", "times")}
    kind = spec.get("type")
    matching = [
        event
        for run, agent in observation.agents.items()
        if _is_by(spec.get("by"), agent, run)
        for event in observation.tree.runs.get(run, ())
        if _glob(event["type"], kind)
        if not fields or _has({**event, "run": run}, _as_loaded(event, fields), masks)
    ]
    found, (low, high) = len(matching), _bounds(spec)
    if low <= found and (high is None or found <= high):
        return _Finding(None, final=high is None)
    if found > low and (broken := next((event for event in matching if "violation" in event), None)):
        return _Finding(f"{broken.get('name')} was called wrongly: {broken['violation']}", final=True)
    kinds = Counter(event["type"] for _, event in observation.tree.walk())
    return _miscount(spec, found, "event", ", ".join(f"{count} {kind}" for kind, count in kinds.items()))


def _as_loaded(event: Mapping[str, Any], fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """The fields that an event must have, with a skill named as its load names it, such as `plugin:skill`."""
    skill = fields.get("skill")
    same = event["type"] == "skill_load" and isinstance(skill, str) and names_skill([event["skill"]], skill)
    return {**fields, "skill": event["skill"]} if same else fields


def _skill_loaded(skill: str, observation: Observation, masks: Masks) -> _Finding:
    if skill in observation.skills:
        return _Finding(None, final=True)
    return _Finding(f"expected a load; the trace loaded {', '.join(observation.skills) or 'no skill'}", False)


_TRACE_CHECKS: dict[str, Callable[[Any, Observation, Masks], _Finding]] = {
    "called": _called,
    "not_called": _not_called,
    "order": _order,
    "event": _event,
    "skill_loaded": _skill_loaded,
}
TRACE_KINDS = frozenset(_TRACE_CHECKS)


def _bounds(spec: Mapping[str, Any]) -> tuple[float, float | None]:
    """The least and most matches: at least one unless min says otherwise, or max is 0."""
    times = spec.get("times", {})
    return times.get("min", 0 if times.get("max") == 0 else 1), times.get("max")


@lru_cache(maxsize=4096)
def _glob(name: str, pattern: str | None) -> bool:
    return pattern is None or name == pattern or fnmatchcase(name, pattern)


def _is_by(pattern: str | None, agent: str, run: str) -> bool:
    return _glob(agent, pattern) or run == pattern


def _matching(spec: Mapping[str, Any], calls: Iterable[Call], masks: Masks) -> Iterator[Call]:
    tool, by, gated, status, args = map(spec.get, ("tool", "by", "gated", "status", "args"))
    return (
        call
        for call in calls
        if _glob(call.name, tool)
        and (by is None or _is_by(by, call.by, call.run))
        and gated in (None, call.gated)
        and status in (None, call.status)
        and (not args or _has(call.args, args, masks))
    )


def _has(values: Any, matchers: Mapping[str, Any], masks: Masks) -> bool:
    if not isinstance(values, dict):
        return False
    doubt = None
    for name, matcher in matchers.items():
        try:
            if name not in values or not _matches(values[name], matcher, masks):
                return False
        except Masked as error:
            doubt = error
    if doubt:
        raise doubt
    return True


def _matches(value: Any, matcher: Any, masks: Masks) -> bool:
    if not (isinstance(matcher, dict) and matcher and matcher.keys() <= _MATCHERS):
        if isinstance(value, str):
            return isinstance(matcher, str) and masks.could_be(_composed(value), _composed(matcher))
        return isinstance(value, bool) == isinstance(matcher, bool) and masks.value(value) == matcher
    if "min" in matcher or "max" in matcher:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        if not is_number or not matcher.get("min", value) <= value <= matcher.get("max", value):
            return False
    if "contains" not in matcher and "matches" not in matcher:
        return True
    text = _composed(value if isinstance(value, str) else _json(value))
    part, pattern = (_composed(matcher.get(name, "")) for name in ("contains", "matches"))
    return all(masks.search(one, text) is not None for one in (re.escape(part), pattern) if one)


def _composed(text: str) -> str:
    """A text in composed form. A path from a macOS disk may have its accents apart."""
    return unicodedata.normalize("NFC", text)


def _miscount(spec: Mapping[str, Any], found: int, noun: str, held: str) -> _Finding:
    """The finding for too few or too many matches. More events could only mend too few."""
    low, high = _bounds(spec)
    amount = f"at least {low:g}" if high is None else f"{low:g}" if low == high else f"{low:g} to {high:g}"
    wanted = f"{amount} matching {noun}{'' if (high or low) == 1 else 's'}"
    return _Finding(f"expected {wanted}, found {found}; the trace held {held}", final=found >= low)


def _calls(calls: Sequence[Call]) -> str:
    shown = [
        f"{call.name}({as_written(_json(call.args))[:120]}) by {call.by}"
        + (", gated" if call.gated else "")
        + (f", {call.status}" if call.status not in ("ok", None) else "")
        for call in calls[:6]
    ]
    return "; ".join(shown) + (f" and {len(calls) - 6} more" if len(calls) > 6 else "") or "no tool call"


def _quoted(text: str) -> str:
    """The text on one line and in quotes, with its backslashes as they were written."""
    return as_written(repr(text))


def _excerpt(text: str, around: int = 0) -> str:
    start = max(0, around - 40)
    return f"{'...' if start else ''}{_quoted(text[start : start + 160])}{'...' if len(text) > start + 160 else ''}"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
