"""What the page shows of one trial: its answer, changed files and trace, cut to fit."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.analysis.explanation import reasoning_of
from harness.errors import HarnessError, InputError
from harness.files import is_inside
from harness.runs.details import RecordedTrial
from harness.runs.files import RunFiles
from harness.scoring.row import Fields
from harness.store.file_changes import FileChange
from harness.store.store import Store
from harness.store.trials import Trial
from harness.trace.observation import Observation
from harness.trace.tree import Event
from harness.workspace.changes import EVERYTHING, cut_middle, is_byproduct

_ADDRESS = re.compile(r"trials/\w\w/[\w.+-]+\.json", re.ASCII)
_PAGE_CHARS, _LEAST, _MOST = 10_000_000, 2_000, 200_000
_NODE_CHARS = 200  # what an event or a file takes before its text
_TITLE_CHARS = 100


class Unavailable(Exception):
    """Why a part of a trial cannot be shown."""


def room_for_each(trials: int) -> int:
    """The characters for each trial. A large run shows less of each, so that its page still opens at once."""
    return max(_LEAST, min(_MOST, _PAGE_CHARS // max(1, trials)))


def contents(entry: RecordedTrial, run: RunFiles, store: Path, room: int) -> Fields:
    """A trial's answer, changed files and trace, within `room` characters."""
    shown: Fields = {"answer": None, "files": None, "trace": None, "notes": []}
    if entry.record:
        try:
            observation, changes = _stored(entry.record, entry.digest, store)
            shown |= {"answer": observation.answer, "lost": False}
            shown["files"], shown["more_files"] = _first(_files(changes), room // 4)
            shown["trace"], shown["more_events"] = _first(_trace_nodes(observation), room // 2)
        except Unavailable as why:
            shown["notes"].append(f"No trace or changed files: {why}.")
            shown["lost"] = True
    if entry.output:
        try:
            shown["answer"] = run.output(entry.output).decode("utf-8", "replace").removesuffix("\n")
        except InputError as why:
            if shown["answer"] is None:
                shown["notes"].append(f"No answer: {str(why).rstrip('.')}.")
    _fit(shown, room)
    judges = [*entry.judgments, *entry.undecided]
    shown["reasoning"] = {
        judge: cut_middle(reasoning_of(entry, judge, store), room // 4 // len(judges)) for judge in judges
    }
    return shown


def _stored(address: str, digest: str | None, root: Path) -> tuple[Observation, list[FileChange]]:
    if not _ADDRESS.fullmatch(address) or not is_inside(root / address, root):
        raise Unavailable("the record's path leads out of the store")
    try:
        store = Store(root, "store")  # a new one, so that no record stays in memory
        record = store.read(address) if (root / address).is_file() else None
        if record is None:
            raise Unavailable(f"the record is {'damaged' if store.damaged else 'not in the store'}")
        if (trial := Trial(record)).digest != digest:
            raise Unavailable("the store now holds another attempt at this trial")
        return trial.load()
    except (HarnessError, OSError) as error:
        raise Unavailable(str(error).rstrip(".")) from None
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise Unavailable("the record is damaged") from None


def _first(nodes: list[Fields], room: int) -> tuple[list[Fields], int]:
    most = max(5, room // _NODE_CHARS)
    return nodes[:most], max(0, len(nodes) - most)


def _fit(shown: Fields, room: int) -> None:
    """Cut the longest texts first. The answer is what a reader came for, so it may take half."""
    parts = [part for node in (*(shown["files"] or ()), *(shown["trace"] or ())) for part in node["parts"]]
    if shown["answer"]:
        shown["answer"] = cut_middle(shown["answer"], room // 2 if parts else room)
    longest = fair_share([len(text) for _, text in parts], room - len(shown["answer"] or ""))
    for part in parts:
        part[1] = cut_middle(part[1], max(longest, _TITLE_CHARS))


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The largest limit under which `sizes` add up to no more than `room`."""
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > room:
            return max(0, room) // (len(sizes) - done)
        room -= size
    return max(sizes, default=0)


def _files(changes: Sequence[FileChange]) -> list[Fields]:
    nodes: list[Fields] = []
    for change in sorted(changes, key=lambda change: is_byproduct(change.path)):
        if change.path == EVERYTHING:
            nodes.insert(0, _node("more", "The agent changed more files than were kept."))
            continue
        kinds = {"not kept": change.omitted, "folder": change.folder, "link": change.link}
        node = _node(change.kind, change.path, next((word for word, holds in kinds.items() if holds), ""))
        if content := change.link or change.preview:
            node["parts"] = [["diff" if change.kind == "modified" and content[:2] == "@@" else "", content]]
        nodes.append(node)
    return nodes


def _trace_nodes(observation: Observation) -> list[Fields]:
    """Events in order, each with its depth. A call and its result are one node."""
    nodes, depths = [], {observation.tree.root: 0}
    waiting: dict[tuple[str, str], Fields] = {}
    for run, event in observation.tree.walk():
        if event["type"] == "tool_result" and (call := waiting.pop((run, str(event.get("call"))), None)):
            call["status"] = _line(event.get("status", "ok"))
            call["parts"].append(["result", _text(event.get("output"))])
            continue
        node = _event_node(event) | {"depth": depths[run]}
        if event["type"] == "tool_call":
            waiting[run, str(event.get("id"))] = node
        elif event["type"] == "delegate":
            depths.setdefault(event["child"], depths[run] + 1)
            node["status"] = "missing from the trace" if event["child"] in observation.missing else ""
        nodes.append(node)
    return nodes


def _event_node(event: Event) -> Fields:
    kind = event["type"]
    if kind == "tool_call":
        args = event.get("args") or {}
        title = f"{event['name']}  {json.dumps(args, ensure_ascii=False) if args else ''}"
        return _node("call", title, "no result", [["arguments", _text(args)]] if args else [])
    if kind == "delegate":
        return _node("sub-agent", event.get("agent") or event["child"])
    if kind == "skill_load":
        return _node("skill", event["skill"])
    if kind in ("prompt", "message", "error"):
        words = _text(event.get("message" if kind == "error" else "text"))
        return _node(kind, words, "", [] if _line(words) == words else [["", words]])
    rest = {name: value for name, value in event.items() if name != "type"}
    title = ", ".join(f"{name} {_line(value)}" for name, value in rest.items())
    return _node(kind, title, "", [["", _text(rest)]])


def _node(kind: str, title: Any, status: str = "", parts: Sequence[list[str]] = ()) -> Fields:
    return {"kind": _line(kind), "title": _line(title), "status": status, "parts": list(parts)}


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, indent=2, ensure_ascii=False)


def _line(value: Any) -> str:
    words = _text(value)
    line = " ".join(words[: 2 * _TITLE_CHARS].split())
    is_cut = len(line) > _TITLE_CHARS or len(words) > 2 * _TITLE_CHARS
    return line[:_TITLE_CHARS] + "…" if is_cut else line
