"""Reading a recording made elsewhere: finding its format, and the traces in it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from harness import limits
from harness.errors import InputError
from harness.files import read_bytes
from harness.trace.formats import (
    agy,
    atif,
    claude_session,
    claude_stream,
    codex_session,
    codex_stream,
    gemini_stream,
    kiro,
    opencode_stream,
)
from harness.trace.formats.fields import Record
from harness.trace.lines import Line, read_lines
from harness.trace.salvage import Found, salvage, split
from harness.trace.tree import Event, TraceError, build_tree

EVENTS = "events"
FORMATS: dict[str, ModuleType] = {
    "atif": atif,
    "claude-code-stream": claude_stream,
    "claude-code-session": claude_session,
    "codex-session": codex_session,
    "codex-stream": codex_stream,
    "gemini-stream": gemini_stream,
    "opencode-stream": opencode_stream,
    "kiro-cli": kiro,
    "agy": agy,
}
# How to tell apart streams that were appended to one file: by a field that names each, or by its first record.
_SESSION_FIELDS = {claude_stream: "session_id", gemini_stream: "session_id", codex_stream: "thread_id"}
_OPENINGS = {kiro: ("type", "runStarted"), agy: ("event", "init")}
_OWN_TYPES = ("prompt", "message", "tool_call", "tool_result", "delegate", "skill_load", "error")


class Recording(NamedTuple):
    """One file's sound traces, and the faults of the rest."""

    file: str
    format: str | None
    traces: Sequence[Found] = ()
    faults: Sequence[InputError] = ()
    companions: Sequence[Path] = ()  # the files of its sub-agents, which were read with it


def read_file(path: Path, file: str) -> Recording:
    """The recording at `path`, which messages call `file`."""
    try:
        return read_recording(read_bytes(path, file, limits.TRACE_FILE_BYTES), file, path)
    except InputError as error:
        return Recording(file, None, faults=[error])


def read_recording(data: bytes, file: str, path: Path | None = None) -> Recording:
    """The recording in `data`. With its `path`, its sub-agents' files are read too."""
    try:
        return _read(read_lines(data, file), file, path)
    except InputError as error:
        return Recording(file, None, faults=[error])


def _read(lines: list[Line], file: str, path: Path | None) -> Recording:
    if (name := _format_of(_records(lines))) is None:
        faults = [line.error(file) for line in lines if line.fault][:3]
        cause = f"is in no format that ingest reads: {', '.join([EVENTS, *FORMATS])}" if lines else "is empty"
        return Recording(file, None, faults=[*faults, InputError(file, None, cause)])
    if name == EVENTS:
        return Recording(file, name, *salvage(lines, file))
    reader = FORMATS[name]
    companions = reader.companions(path) if path and hasattr(reader, "companions") else []
    files = {file: lines}
    for other in companions:
        files[str(other)] = read_lines(read_bytes(other, str(other), limits.TRACE_FILE_BYTES), str(other))
    bad = [(shown, line) for shown, own in files.items() for line in own if line.fault]
    faults = [line.error(shown) for shown, line in bad]
    traces: list[Found] = []
    if any(mark in line.text for _, line in bad for mark in "{}"):  # the rest is a program's chatter
        faults.append(InputError(file, None, "its trace is left out, since a part of it cannot be read"))
        return Recording(file, name, traces, faults, companions)
    for session in _sessions([line for own in files.values() for line in own], reader):
        try:
            events = reader.to_events(_records(session))
            # ATIF also gives an environment's feedback as the user's steps, so only the first is a prompt.
            parts = [events] if reader is atif else _turns(events)
            traces += [Found(session[0].number, build_tree(part)) for part in parts]
        except TraceError as error:
            faults.append(
                InputError(file, session[0].number, f"the trace that begins here is left out: {error}")
            )
    return Recording(file, name, traces, faults, companions)


def _records(lines: Sequence[Line]) -> list[Record]:
    return [line.value for line in lines if isinstance(line.value, dict)]


def _format_of(records: list[Record]) -> str | None:
    """The name of the records' format. A prompt event settles it, as our events may carry any other field."""
    if any(record.get("type") == "prompt" and "text" in record for record in records):
        return EVENTS
    own = EVENTS if any(record.get("type") in _OWN_TYPES for record in records) else None
    return next((name for name, reader in FORMATS.items() if reader.recognises(records)), own)


def _sessions(lines: list[Line], reader: ModuleType) -> Iterator[list[Line]]:
    """The lines of each of the streams that were appended to one file."""
    start, current = 0, None
    for position, line in enumerate(lines):
        if isinstance(line.value, dict) and (session := _session_of(line.value, position, reader)):
            if current and session != current:
                yield lines[start:position]
                start = position
            current = session
    yield lines[start:]


def _session_of(record: Record, position: int, reader: ModuleType) -> object:
    if reader in _OPENINGS:
        field, opening = _OPENINGS[reader]
        return record.get(field) == opening and position + 1
    return record.get(_SESSION_FIELDS[reader]) if reader in _SESSION_FIELDS else None


def _turns(events: list[Event]) -> list[list[Event]]:
    """A trace for each prompt of a conversation. Its totals belong to no single one, so they are dropped."""
    pieces = split(events)
    if len(pieces) < 2:
        return [events]
    return [[events[n] for n in piece.positions if events[n]["type"] != "usage"] for piece in pieces]
