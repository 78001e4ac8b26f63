"""What a case of an evals file is graded by, from the many keys that authors give it."""

import json
import re
from collections.abc import Iterable
from typing import Any

from harness.suite.eval_files import TRIGGER_KEYS
from harness.suite.model import Check, Task
from harness.suite.parsing import Unquoted
from harness.suite.schema import checked_pattern

Pair = tuple[str, Any]  # a key in snake case, and its value

_SENTENCES = ("text", "description", "criterion", "assertion", "statement", "check")
_EXPECTATIONS = {  # each key, and the words that make its entries statements
    **dict.fromkeys(("expectations", "assertions", "checks", "scorers", "criteria", "success_criteria"), ""),
    **dict.fromkeys(("expected_behavior", "expected_behaviors"), ""),
    **dict.fromkeys(("expected_behaviour", "expected_behaviours", "rubric"), ""),
    **dict.fromkeys(("must_include", "must_contain"), "Includes: "),
    **dict.fromkeys(("must_avoid", "must_not_include", "must_not_contain", "must_not"), "Avoids: "),
    **dict.fromkeys(("forbidden_behavior", "forbidden_behaviors", "failure_modes"), "Avoids: "),
}
_RUBRICS = ("expected_output", "expected", "expected_behavior", "expected_behaviour", "criteria", "rubric")
_PATTERNS = {"must_have": "matches", "must_not_have": "not_matches"}
_FAULTS = r"(^|_)(anti|forbid|prohibit|disallow|avoid|negative|unexpected|fail|red_flag|(must|should)_not)"
_CRITERIA = rf"{_FAULTS}|expect|assert|criteri|rubric|(^|_)(must|should|checklist|checks|ideal|golden)(_|$)"
_OF_ONE_ARM = r"baseline|with(out)?_skill|result|trigger|activat"  # judges must not learn of the conditions
_NEGATION = r"(?i)(^|[-_ ])(not|no|absent|absence|negative|forbidden|excludes?)($|[-_ ])"
_NO_DETAILS = ("id", "name", "type")
_OF_A_GRADING = ("passed", "evidence")  # left from an earlier run, which must not sway this one


def plain_keys(entry: dict[str, Any]) -> dict[str, Any]:
    return {plain(key): value for key, value in entry.items()}


def plain(key: str) -> str:
    """A key in snake case: shouldTrigger and should-trigger are should_trigger."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", key.strip()).lower()


def first_key(keys: dict[str, Any], names: Iterable[str]) -> str:
    """The first of `names` that holds text, or "" if none does."""
    return next((name for name in names if isinstance(keys.get(name), str) and keys[name].strip()), "")


def first_text(keys: dict[str, Any], names: Iterable[str]) -> str:
    return str(keys[name]) if (name := first_key(keys, names)) else ""


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def is_blank(value: Any) -> bool:
    return value in (None, "", [], {})


def is_known(key: str) -> bool:
    """Whether a key is one of the usual ones for criteria."""
    is_usual = key in _PATTERNS or key in _EXPECTATIONS or key in _RUBRICS or key.startswith("expected_")
    return is_usual and key not in TRIGGER_KEYS


def sounds_like_criteria(key: str, value: Any) -> bool:
    """Whether judges are shown a key that is none of the usual ones. A number of faults is a limit."""
    is_limit = isinstance(value, Unquoted) and re.search(_FAULTS, key)
    return bool(re.search(_CRITERIA, key)) and not is_of_one_arm(key) and not is_limit


def is_of_one_arm(key: str) -> bool:
    return bool(re.search(_OF_ONE_ARM, key))


class Criteria:
    """The criteria of one case, gathered key by key."""

    def __init__(self) -> None:
        self._prose: list[str] = []
        self._statements: dict[str, list[str]] = {}  # each with the details that its objects give
        self._checks: list[Check] = []

    def add(self, pairs: Iterable[Pair]) -> None:
        """Raises ValueError, with words that follow "task N", for a bad pattern."""
        for key, value in sorted(pairs, key=lambda pair: pair[0]):  # their order must not change the text
            if key in _PATTERNS:
                self._checks += [_check(key, pattern) for pattern in listed(value)]
            elif key in _EXPECTATIONS and not (key in _RUBRICS and isinstance(value, str)):
                self._add_statements(_EXPECTATIONS[key], value)
            elif not is_known(key) and re.search(_FAULTS, key):
                # Some authors word these as the fault, and some as its absence.
                self._add_statements("Keeps clear of the fault that this is about: ", value)
            elif not is_known(key) and not isinstance(value, str):
                self._add_statements(f"{_heading(key)}: ", value)
            elif text := _prose(value):
                self._prose.append(text if key in _RUBRICS else f"{_heading(key)}: {text}")

    def _add_statements(self, lead: str, value: Any) -> None:
        for entry in _statements(value):
            if text := _sentence(entry):
                self._statements.setdefault(lead + text, []).extend(filter(None, [_details(entry)]))

    def given_to(self, task: Task, *, details: bool = True) -> Task:
        criteria = "\n\n".join(self._prose)
        if criteria and self._statements:
            criteria = f"For context, a good result is described as:\n{criteria}"
        statements = tuple(
            f"{text} ({' | '.join(dict.fromkeys(more))})" if details and more else text
            for text, more in self._statements.items()
        )
        return task._replace(criteria=criteria, expectations=statements, checks=tuple(self._checks))


def graded(task: Task, usual: Iterable[Pair], further: Iterable[Pair]) -> Task:
    """The task with its criteria. Earlier releases read only the `usual` keys, and of an object its sentence."""
    criteria = Criteria()
    criteria.add(usual)
    before = criteria.given_to(task, details=False)
    criteria.add(further)
    task = criteria.given_to(task)
    if before.judged and (before.criteria, before.expectations) != (task.criteria, task.expectations):
        return task._replace(former=(before.criteria, before.expectations))
    return task


def _check(key: str, pattern: Any) -> Check:
    try:
        if not isinstance(pattern, str):
            raise ValueError("each entry must be a regular expression")
        return Check("output", {_PATTERNS[key]: [checked_pattern(pattern)]})
    except ValueError as error:
        raise ValueError(f'has a fault in "{key}": {error}.') from None


def _heading(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _statements(value: Any) -> list[Any]:
    """The statements in a value. A mapping is one if it has a sentence, and else one for each of its keys."""
    if isinstance(value, dict) and not first_text(value, _SENTENCES):
        return [{key: entry} for key, item in sorted(value.items()) for entry in listed(item)]
    return listed(value)


def _sentence(entry: Any) -> str:
    if not isinstance(entry, dict):
        return _prose(entry)
    if text := first_text(plain_keys(entry), _SENTENCES):
        return text.strip()
    return "; ".join(f"{key}: {_prose(value)}" for key, value in sorted(entry.items()) if key != "id")


def _details(entry: Any) -> str:
    """What an object says beside its sentence, such as a pattern or a path."""
    keys = plain_keys(entry) if isinstance(entry, dict) else {}
    if not (sentence := first_key(keys, _SENTENCES)):
        return ""
    unshown = (sentence, *_NO_DETAILS, *(_OF_A_GRADING if "passed" in keys else ()))
    shown = [key for key in sorted(keys) if key not in unshown and not is_blank(keys[key])]
    if keys.get("type") and (shown or re.search(_NEGATION, str(keys["type"]))):
        shown.insert(0, "type")
    return "; ".join(f"{key}: {_exact(keys[key])}" for key in shown)


def _exact(value: Any) -> str:
    """A detail as text. Patterns keep their backslashes, and a list's entries stay apart."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(f'"{item}"' for item in value)
    return _prose(value)


def _prose(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "; ".join(item.strip() for item in value if item.strip())
    if isinstance(value, str) or value is None:
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
