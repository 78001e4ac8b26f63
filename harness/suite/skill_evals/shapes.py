"""The many shapes of evals and trigger files, brought into one."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.files import decode
from harness.suite.eval_files import TRIGGER_KEYS, holds_only_triggers
from harness.suite.model import Kind, Task
from harness.suite.parsing import Document, KeyPath, Unquoted, parse_json
from harness.suite.schema import EvalsOptions
from harness.suite.skill_evals.attachments import Attachment
from harness.suite.skill_evals.criteria import (
    Pair,
    first_key,
    first_text,
    graded,
    is_blank,
    is_known,
    is_of_one_arm,
    listed,
    plain,
    plain_keys,
    sounds_like_criteria,
)
from harness.suite.skill_evals.turns import KEYS as CONVERSATION_KEYS
from harness.suite.skill_evals.turns import TURN_KEYS, read_turns
from harness.suite.source import validate

_SORTS = ("", "output_", "test_", "eval_", "task_", "behavior_", "behaviour_", "functional_", "quality_")
_LISTS = tuple(
    sort + noun for sort in _SORTS for noun in ("evals", "cases", "tests", "scenarios", "evaluations")
)
_TRIGGER_LISTS = ("trigger_evals", "trigger_tests", "trigger_queries", "triggers", "queries", "eval_queries")
_SIDES = {
    **dict.fromkeys(("should_trigger", "positive", "positives"), True),
    **dict.fromkeys(("should_not_trigger", "negative", "negatives"), False),
}
_ANY_LIST = (*_LISTS, *_TRIGGER_LISTS, *_SIDES)
_PROMPTS = ("prompt", "query", "input", "user_prompt", "user_input", "question", "task")
_FILES = ("files", "input_files", "input_file", "attachments", "context_files", "fixture_files")
_SOURCES = ("path", "source", "src", "name", "filename")
_PLACES = ("dest", "destination", "target", "to", "as")
_FIXTURES = ("fixture", "fixtures", "fixture_dir", "fixture_path")
_NOT_APPLIED = ("setup", "context", *_PROMPTS)  # they may hold a task's input
_LABELS = (
    *("id", "eval_id", "name", "eval_name", "title", "description"),
    *("tags", "category", "skill", "skill_name", "skills"),
)
_COMMENTS = ("note", "notes", "comment", "_comment", "reason", "rationale", "why")
_ABOUT_THE_FILE = (*_LABELS, *_COMMENTS, *_ANY_LIST, "eval_harness", "$schema", "version", "schema_version")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class NoTasks(InputError):
    """A JSON file holds no evals or triggers."""


class EvalsFileCase(NamedTuple):
    """One entry of an evals or trigger file: a task whose files are not attached yet."""

    task: Task
    files: list[Attachment]
    fixtures: dict[str, Any]  # by key: what may be the path of a folder to work in
    ignored: list[str]  # keys that may hold input, which other tools apply and we do not
    unread: list[str]  # all other keys that neither the agent nor the judges get
    fault: str | None  # why it cannot run, in words that follow "task N"


class EvalsFile(NamedTuple):
    skill: str  # the one that it says it is about, if any
    options: EvalsOptions
    cases: dict[Kind, list[EvalsFileCase]]  # only the kinds that it has
    unread: list[str]  # keys beside the cases


def read_evals(content: bytes, name: str, shown: str) -> EvalsFile:
    """The evals or trigger file called `name`. Raises InputError if none of it can be run."""
    document = parse_json(decode(content, shown), shown)
    top = plain_keys(document.data) if isinstance(document.data, dict) else {}
    unread = _unread_beside_lists(document.data)
    cases: dict[Kind, list[EvalsFileCase]] = {"eval": [], "activation": []}
    for at, entry, side, triggers_only in _entries(document.data, (), holds_only_triggers(name)):
        written = entry if isinstance(entry, dict) else {"prompt": entry}
        keys, line = plain_keys(written), document.line(at)
        if side is not None:
            keys.setdefault("should_trigger", side)
        says = next((key for key in TRIGGER_KEYS if keys.get(key) is not None), None)
        parts = _Parts(keys, {plain(key): key for key in written})
        is_judged = not triggers_only and (not says or parts.has_usual_criteria)
        if says or triggers_only:
            trigger = _as_trigger(parts.case(line), keys, says or "should_trigger")
            idle = [] if is_judged else [*trigger.unread, *parts.criteria_keys]
            cases["activation"].append(
                trigger._replace(unread=[k for k in idle if plain(k) not in _COMMENTS])
            )
        if is_judged:
            cases["eval"].append(_as_graded(parts.case(line), parts))
    if not any(cases.values()):
        cure = 'List them under "evals", or as [{"query", "should_trigger"}].'
        raise NoTasks(shown, 1, f"there are no tasks. {cure}")
    ours = Document(top.get("eval_harness") or {}, shown, lambda at: document.line(("eval_harness", *at)))
    present = {kind: found for kind, found in cases.items() if found}
    return EvalsFile(first_text(top, ("skill_name", "skill")), validate(EvalsOptions, ours), present, unread)


def _lists_in(value: dict[str, Any]) -> list[str]:
    return [key for key in value if plain(key) in _ANY_LIST and isinstance(value[key], list | dict)]


def _unread_beside_lists(value: Any) -> list[str]:
    if not isinstance(value, dict) or not (lists := _lists_in(value)):
        return []
    own = [key for key in value if plain(key) not in _ABOUT_THE_FILE and not is_blank(value[key])]
    return [*own, *(f"{key}.{inner}" for key in lists for inner in _unread_beside_lists(value[key]))]


def _entries(value: Any, place: KeyPath, triggers: bool) -> Iterator[tuple[KeyPath, Any, Any, bool]]:
    """Each case with its key path, the side that its list gives it, and whether it can only be a trigger."""
    if isinstance(value, list):
        yield from (((*place, n), entry, None, triggers) for n, entry in enumerate(value))
    elif isinstance(value, dict):
        lists = _lists_in(value)
        if not lists and first_text(plain_keys(value), _PROMPTS):
            yield place, value, None, triggers
        elif not lists and place:  # cases by their names
            for key, entry in value.items():
                if isinstance(entry, dict):
                    yield (*place, key), {"name": key, **entry}, None, triggers
        for key in lists:
            word = plain(key)
            for at, entry, side, only in _entries(value[key], (*place, key), triggers or word not in _LISTS):
                # A bare list of phrases under "triggers" describes the skill, and says nothing of either side.
                if word != "triggers" or side is not None or isinstance(entry, dict):
                    yield at, entry, _SIDES.get(word, side), only


class _Parts:
    """A case's keys, each sorted by what becomes of it. None is dropped."""

    def __init__(self, keys: dict[str, Any], written: dict[str, str]) -> None:
        self._name, self._prompt = first_text(keys, ("name", "eval_name", "id")), ""
        self._files: list[Attachment] = []
        self._fixtures: dict[str, Any] = {}
        self._ignored: list[str] = []
        self._unread: list[str] = []
        self.usual: list[Pair] = []
        self.further: list[Pair] = []  # criteria under other keys, or one level down
        self.criteria_keys: list[str] = []
        self._conversation_keys: dict[str, Any] = {}
        self._sort(keys, written, "")
        self._conversation, self._fault = None, None
        try:
            self._prompt, self._conversation, criteria, unread = read_turns(
                self._prompt, self._conversation_keys
            )
            self.further += criteria
            self._unread += unread
        except ValueError as error:
            self._fault = str(error)

    def _sort(self, keys: dict[str, Any], written: dict[str, str], above: str) -> None:
        if prompt := "" if self._prompt else first_key(keys, _PROMPTS):
            self._prompt = str(keys[prompt])
        for key, value in keys.items():
            shown = above + written.get(key, key)
            if key in (prompt or None, "eval_harness", *_LABELS, *(() if above else TRIGGER_KEYS)):
                continue
            if is_blank(value):
                continue
            if key in _FILES:
                self._files += _attachments(value)
            elif key in CONVERSATION_KEYS and not (key in TURN_KEYS and isinstance(value, Unquoted | bool)):
                self._conversation_keys[key] = value
            elif key in _FIXTURES:
                self._fixtures[shown] = value
            elif not is_known(key) and _is_section(key, value):
                self._sort(plain_keys(value), {plain(inner): inner for inner in value}, f"{shown}.")
            elif is_known(key) or sounds_like_criteria(key, value):
                (self.usual if is_known(key) and not above else self.further).append((key, value))
                self.criteria_keys.append(shown)
            else:
                (self._ignored if key in _NOT_APPLIED else self._unread).append(shown)

    @property
    def has_usual_criteria(self) -> bool:
        """Whether a trigger prompt is a task too."""
        try:
            task = graded(Task(""), self.usual, [pair for pair in self.further if is_known(pair[0])])
        except ValueError:
            return True
        return task.judged or bool(task.checks)

    def case(self, line: int | None) -> EvalsFileCase:
        """What judged cases and triggers have in common."""
        task, fault = (
            Task(self._prompt, self._name or None, line=line, conversation=self._conversation),
            self._fault,
        )
        if not task.prompt:
            fault = fault or 'has no "prompt" that is text.'
        elif not all(file.path and isinstance(file.content, str | None) for file in self._files):
            fault = 'has an entry in "files" that is neither a path nor {"path", "content"}.'
        return EvalsFileCase(task, self._files, self._fixtures, self._ignored, self._unread, fault)


def _is_section(key: str, value: Any) -> bool:
    """Whether a key only groups others that we know, as "execution" does in {"execution": {"assertions": []}}."""
    if not isinstance(value, dict) or is_of_one_arm(key):
        return False
    return any(is_known(inner) or inner in ("prompt", "query", *_FILES) for inner in map(plain, value))


def _attachments(written: Any) -> Iterator[Attachment]:
    if isinstance(written, dict) and written.keys().isdisjoint(("path", "source")):
        written = [{"path": path, "content": content} for path, content in written.items()]
    for entry in listed(written):
        keys = entry if isinstance(entry, dict) else {"path": entry}
        yield Attachment(
            first_text(keys, _SOURCES).strip(), keys.get("content"), first_text(keys, _PLACES).strip()
        )


def _as_trigger(case: EvalsFileCase, keys: dict[str, Any], key: str) -> EvalsFileCase:
    if (expected := _TRUTH.get(str(keys.get(key)).strip().lower())) is None:
        return case._replace(fault=case.fault or f'needs "{key}", as true or false.')
    return case._replace(task=case.task._replace(expect_activation=expected))


def _as_graded(case: EvalsFileCase, parts: _Parts) -> EvalsFileCase:
    """The case with its criteria, expectations and checks, or with a fault if it has none."""
    try:
        task = graded(case.task, parts.usual, parts.further)
    except ValueError as error:
        return case._replace(fault=case.fault or str(error))
    if task.judged or task.checks:
        return case._replace(task=task)
    others = f" Not read: {quoted(case.unread)}." if case.unread else ""
    nothing = f'has nothing to grade. Give it "expectations" or an "expected_output".{others}'
    return case._replace(fault=case.fault or nothing)


def quoted(keys: list[str]) -> str:
    return ", ".join(f'"{key}"' for key in dict.fromkeys(keys))
