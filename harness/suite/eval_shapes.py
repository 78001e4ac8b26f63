"""The many shapes of evals and trigger files, brought into one."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.files import decode
from harness.suite.attachments import Attachment
from harness.suite.eval_files import TRIGGER_KEYS, holds_only_triggers
from harness.suite.model import Check, Kind, Task
from harness.suite.parsing import Document, KeyPath, parse_json
from harness.suite.schema import EvalsOptions, checked_pattern
from harness.suite.source import validate

_LISTS = ("evals", "output_evals", "test_cases", "cases", "tests", "scenarios", "evaluations")
_TRIGGER_LISTS = ("trigger_evals", "trigger_tests", "trigger_queries", "triggers", "queries", "eval_queries")
_SIDES = {
    **dict.fromkeys(("should_trigger", "positive", "positives"), True),
    **dict.fromkeys(("should_not_trigger", "negative", "negatives"), False),
}
_ANY_LIST = (*_LISTS, *_TRIGGER_LISTS, *_SIDES)
_PROMPTS = ("prompt", "query", "input", "user_prompt", "user_input", "question", "task")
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
_NOT_APPLIED = ("fixture", "setup", "context", "turns", "messages")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class NoTasks(InputError):
    """A JSON file holds no evals or triggers."""


class Case(NamedTuple):
    """One entry of an evals or trigger file: a task whose files are not attached yet."""

    task: Task
    files: list[Attachment]
    ignored: list[str]  # keys that other tools apply and we do not
    fault: str | None  # why it cannot run, in words that follow "task N"


class EvalsFile(NamedTuple):
    skill: str  # the one that it says it is about, if any
    options: EvalsOptions
    cases: dict[Kind, list[Case]]  # only the kinds that it has


def read_evals(content: bytes, name: str, shown: str) -> EvalsFile:
    """The evals or trigger file called `name`. Raises InputError if none of it can be run."""
    document = parse_json(decode(content, shown), shown)
    top = _plain_keys(document.data) if isinstance(document.data, dict) else {}
    cases: dict[Kind, list[Case]] = {"eval": [], "activation": []}
    for at, entry, side, triggers_only in _entries(document.data, (), holds_only_triggers(name)):
        keys = _plain_keys(entry) if isinstance(entry, dict) else {"prompt": entry}
        if side is not None:
            keys.setdefault("should_trigger", side)
        case = _case(keys, document.line(at))
        says = next((key for key in TRIGGER_KEYS if keys.get(key) is not None), None)
        if says or triggers_only:
            cases["activation"].append(_as_trigger(case, keys, says or "should_trigger"))
        if not triggers_only and ((graded := _as_graded(case, keys)) or not says):
            nothing = 'has nothing to grade. Give it "expectations" or an "expected_output".'
            cases["eval"].append(graded or case._replace(fault=case.fault or nothing))
    if not any(cases.values()):
        cure = 'List them under "evals", or as [{"query", "should_trigger"}].'
        raise NoTasks(shown, 1, f"there are no tasks. {cure}")
    ours = Document(top.get("eval_harness") or {}, shown, lambda at: document.line(("eval_harness", *at)))
    present = {kind: listed for kind, listed in cases.items() if listed}
    return EvalsFile(_first_text(top, ("skill_name", "skill")), validate(EvalsOptions, ours), present)


def _plain_keys(entry: dict[str, Any]) -> dict[str, Any]:
    return {_plain(key): value for key, value in entry.items()}


def _plain(key: str) -> str:
    """A key in snake case: shouldTrigger and should-trigger are should_trigger."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[- ]", "_", key.strip()).lower()


def _entries(value: Any, place: KeyPath, triggers: bool) -> Iterator[tuple[KeyPath, Any, Any, bool]]:
    """Each case with its key path, the side that its list gives it, and whether it can only be a trigger."""
    if isinstance(value, list):
        yield from (((*place, n), entry, None, triggers) for n, entry in enumerate(value))
    elif isinstance(value, dict):
        lists = [key for key in value if _plain(key) in _ANY_LIST and isinstance(value[key], list | dict)]
        if not lists and _first_text(_plain_keys(value), _PROMPTS):
            yield place, value, None, triggers
        elif not lists and place:  # cases by their names
            for key, entry in value.items():
                if isinstance(entry, dict):
                    yield (*place, key), {"name": key, **entry}, None, triggers
        for key in lists:
            word = _plain(key)
            for at, entry, side, only in _entries(value[key], (*place, key), triggers or word not in _LISTS):
                # A bare list of phrases under "triggers" describes the skill, and says nothing of either side.
                if word != "triggers" or side is not None or isinstance(entry, dict):
                    yield at, entry, _SIDES.get(word, side), only


def _first_text(keys: dict[str, Any], names: tuple[str, ...]) -> str:
    return next((keys[name] for name in names if isinstance(keys.get(name), str) and keys[name].strip()), "")


def _case(keys: dict[str, Any], line: int | None) -> Case:
    """What judged cases and triggers have in common."""
    name = _first_text(keys, ("name", "eval_name", "id"))
    task = Task(_first_text(keys, _PROMPTS), name or None, line=line)
    files, fault = list(_attachments(keys.get("files") or keys.get("input_files") or [])), None
    if not task.prompt:
        turns = {"turns", "messages"} & keys.keys()
        fault = "has several turns, which cannot be run." if turns else 'has no "prompt" that is text.'
    elif not all(file.path and isinstance(file.content, str | None) for file in files):
        fault = 'has an entry in "files" that is neither a path nor {"path", "content"}.'
    return Case(task, files, [key for key in _NOT_APPLIED if keys.get(key)], fault)


def _attachments(written: Any) -> Iterator[Attachment]:
    if isinstance(written, dict) and "path" not in written:
        written = [{"path": path, "content": content} for path, content in written.items()]
    for entry in _listed(written):
        keys = entry if isinstance(entry, dict) else {"path": entry}
        yield Attachment(_first_text(keys, ("path", "name", "filename")).strip(), keys.get("content"))


def _as_trigger(case: Case, keys: dict[str, Any], key: str) -> Case:
    if (expected := _TRUTH.get(str(keys.get(key)).strip().lower())) is None:
        return case._replace(fault=case.fault or f'needs "{key}", as true or false.')
    return case._replace(task=case.task._replace(expect_activation=expected))


def _as_graded(case: Case, keys: dict[str, Any]) -> Case | None:
    """The case with its criteria, expectations and checks, or None if it has nothing to grade."""
    expectations, prose, checks = [], [], []
    for key, value in sorted(keys.items()):  # the order of keys must not change what judges read
        if key in TRIGGER_KEYS or value in (None, "", [], {}):
            continue
        if key in _PATTERNS:
            for pattern in _listed(value):
                try:
                    if not isinstance(pattern, str):
                        raise ValueError("each entry must be a regular expression")
                    checks.append(Check("output", {_PATTERNS[key]: [checked_pattern(pattern)]}))
                except ValueError as error:
                    return case._replace(fault=case.fault or f'has a fault in "{key}": {error}.')
        elif key in _EXPECTATIONS and not (key in _RUBRICS and isinstance(value, str)):
            expectations += [_EXPECTATIONS[key] + text for text in map(_sentence, _statements(value)) if text]
        elif (key in _RUBRICS or key.startswith("expected_")) and (text := _prose(value)):
            prose.append(text if key in _RUBRICS else f"{key.replace('_', ' ').capitalize()}: {text}")
    criteria = "\n\n".join(prose)
    if criteria and expectations:
        criteria = f"For context, a good result is described as:\n{criteria}"
    statements = tuple(dict.fromkeys(expectations))
    task = case.task._replace(criteria=criteria, expectations=statements, checks=tuple(checks))
    return case._replace(task=task) if task.judged or checks else None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _statements(value: Any) -> list[Any]:
    """The statements in a value. A mapping is one if it has a sentence, and else one for each of its keys."""
    if isinstance(value, dict) and not _first_text(value, _SENTENCES):
        return [{key: entry} for key, item in sorted(value.items()) for entry in _listed(item)]
    return _listed(value)


def _sentence(entry: Any) -> str:
    if not isinstance(entry, dict):
        return _prose(entry)
    if text := _first_text(_plain_keys(entry), _SENTENCES):
        return text.strip()
    return "; ".join(f"{key}: {_prose(value)}" for key, value in sorted(entry.items()) if key != "id")


def _prose(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "; ".join(item.strip() for item in value if item.strip())
    if isinstance(value, str) or value is None:
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
