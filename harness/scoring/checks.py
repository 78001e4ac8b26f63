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

from harness.suite.model import Check, Condition
from harness.trace.observation import Call, Observation, lacking

CheckOutcome = Literal["passed", "failed", "no_data", "error"]
_MATCHERS = {"min", "max", "contains", "matches"}


class CheckResult(NamedTuple):
    check: Check
    outcome: CheckOutcome
    detail: str = ""

    def __str__(self) -> str:
        return f"{describe(self.check)}: {self.detail}"


class _Finding(NamedTuple):
    miss: str | None  # None if the check passes
    final: bool  # more events could not change it


def describe(check: Check) -> str:
    return f"{check.kind} {check.spec if isinstance(check.spec, str) else _json(check.spec)}"


def applies(check: Check, condition: Condition) -> bool:
    """Whether a check holds in a condition. Failing a baseline for a skill that it lacks would invent a delta."""
    if check.kind == "skill_loaded" and check.spec not in condition.skill_names:
        return False
    return not check.conditions or condition.name in check.conditions


def check_trace(check: Check, observation: Observation) -> CheckResult:
    """The result of a check on a trace. In an incomplete one, only what more events could not change counts."""
    miss, final = _TRACE_CHECKS[check.kind](check.spec, observation)
    if observation.missing and not final:
        return CheckResult(check, "no_data", lacking(observation))
    return CheckResult(check, "failed", miss) if miss else CheckResult(check, "passed")


def check_text(spec: Mapping[str, Any], text: str, what: str) -> str | None:
    for wanted in spec.get("contains", ()):
        if wanted not in text:
            return f"expected {what} to contain {wanted!r}; it was {_excerpt(text)}"
    for pattern in spec.get("matches", ()):
        if not re.search(pattern, text):
            return f"expected {what} to match {pattern!r}; it was {_excerpt(text)}"
    for unwanted in spec.get("not_contains", ()):
        if (at := text.find(unwanted)) >= 0:
            return f"expected {what} not to contain {unwanted!r}; it held {_excerpt(text, at)}"
    for pattern in spec.get("not_matches", ()):
        if found := re.search(pattern, text):
            return f"expected {what} not to match {pattern!r}; it held {_excerpt(text, found.start())}"
    return None


def _called(spec: Mapping[str, Any], observation: Observation) -> _Finding:
    low, high = _bounds(spec)
    enough = math.ceil(min(max(low, 0), len(observation.calls))) if high is None else None
    found = list(islice(_matching(spec, observation.calls), enough))
    if low <= len(found) and (high is None or len(found) <= high):
        return _Finding(None, final=high is None)
    alike = found or [call for call in observation.calls if _glob(call.name, spec.get("tool"))]
    return _miscount(spec, len(found), "call", _calls(alike or observation.calls))


def _not_called(spec: Mapping[str, Any], observation: Observation) -> _Finding:
    if found := list(_matching(spec, observation.calls)):
        return _Finding(f"expected no such call; the trace held {_calls(found)}", final=True)
    return _Finding(None, final=False)


def _order(steps: Sequence[Mapping[str, Any]], observation: Observation) -> _Finding:
    rest = iter(observation.calls)
    for number, step in enumerate(steps):
        if next(_matching(step, rest), None) is None:
            wanted = _json(step) + (f" after {_json(steps[number - 1])}" if number else "")
            return _Finding(f"expected {wanted}; the trace held {_calls(observation.calls)}", final=False)
    return _Finding(None, final=True)


def _event(spec: Mapping[str, Any], observation: Observation) -> _Finding:
    fields = {name: matcher for name, matcher in spec.items() if name not in ("type", "by", "times")}
    kind = spec.get("type")
    found = sum(
        not fields or _has({**event, "run": run}, fields)
        for run, agent in observation.agents.items()
        if _is_by(spec.get("by"), agent, run)
        for event in observation.tree.runs.get(run, ())
        if _glob(event["type"], kind)
    )
    low, high = _bounds(spec)
    if low <= found and (high is None or found <= high):
        return _Finding(None, final=high is None)
    kinds = Counter(event["type"] for _, event in observation.tree.walk())
    return _miscount(spec, found, "event", ", ".join(f"{count} {kind}" for kind, count in kinds.items()))


def _skill_loaded(skill: str, observation: Observation) -> _Finding:
    if skill in observation.skills:
        return _Finding(None, final=True)
    return _Finding(f"expected a load; the trace loaded {', '.join(observation.skills) or 'no skill'}", False)


_TRACE_CHECKS: dict[str, Callable[[Any, Observation], _Finding]] = {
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


def _matching(spec: Mapping[str, Any], calls: Iterable[Call]) -> Iterator[Call]:
    tool, by, gated, status, args = map(spec.get, ("tool", "by", "gated", "status", "args"))
    return (
        call
        for call in calls
        if _glob(call.name, tool)
        and (by is None or _is_by(by, call.by, call.run))
        and gated in (None, call.gated)
        and status in (None, call.status)
        and (not args or _has(call.args, args))
    )


def _has(values: Any, matchers: Mapping[str, Any]) -> bool:
    if not isinstance(values, dict):
        return False
    return all(name in values and _matches(values[name], matcher) for name, matcher in matchers.items())


def _matches(value: Any, matcher: Any) -> bool:
    if not (isinstance(matcher, dict) and matcher and matcher.keys() <= _MATCHERS):
        return isinstance(value, bool) == isinstance(matcher, bool) and _composed(value) == _composed(matcher)
    if "min" in matcher or "max" in matcher:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        if not is_number or not matcher.get("min", value) <= value <= matcher.get("max", value):
            return False
    if "contains" not in matcher and "matches" not in matcher:
        return True
    text = _composed(value if isinstance(value, str) else _json(value))
    part, pattern = (_composed(matcher.get(name, "")) for name in ("contains", "matches"))
    return part in text and bool(re.search(pattern, text))


def _composed(value: Any) -> Any:
    """A value with its text in composed form. A path from a macOS disk may have its accents apart."""
    return unicodedata.normalize("NFC", value) if isinstance(value, str) else value


def _miscount(spec: Mapping[str, Any], found: int, noun: str, held: str) -> _Finding:
    """The finding for too few or too many matches. More events could only mend too few."""
    low, high = _bounds(spec)
    amount = f"at least {low:g}" if high is None else f"{low:g}" if low == high else f"{low:g} to {high:g}"
    wanted = f"{amount} matching {noun}{'' if (high or low) == 1 else 's'}"
    return _Finding(f"expected {wanted}, found {found}; the trace held {held}", final=found >= low)


def _calls(calls: Sequence[Call]) -> str:
    shown = [
        f"{call.name}({_json(call.args)[:120]}) by {call.by}"
        + (", gated" if call.gated else "")
        + (f", {call.status}" if call.status not in ("ok", None) else "")
        for call in calls[:6]
    ]
    return "; ".join(shown) + (f" and {len(calls) - 6} more" if len(calls) > 6 else "") or "no tool call"


def _excerpt(text: str, around: int = 0) -> str:
    start = max(0, around - 40)
    return f"{'...' if start else ''}{text[start : start + 160]!r}{'...' if len(text) > start + 160 else ''}"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
