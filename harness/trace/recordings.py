"""Reading a recording made elsewhere: finding its format, and the traces in it."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from harness import limits
from harness.errors import InputError
from harness.files import read_bytes
from harness.trace.fields import Record, table
from harness.trace.lines import Line, read_lines
from harness.trace.salvage import FoundTrace, salvage, split
from harness.trace.tree import TraceError, build_tree

EVENTS = "events"


class Format(NamedTuple):
    """Another program's format, and how to tell apart streams of it that were appended to one file."""

    module: str  # its reader, in `formats`
    opening: Record | None = None  # fields that only a stream's first record has
    session_field: str | None = None  # names the stream; without one, each opening record begins another
    printed: bool = True  # so its log may be mixed in; otherwise it is a file that the program saved

    @property
    def reader(self) -> ModuleType:
        return import_module(f"harness.trace.formats.{self.module}")

    def opens(self, record: Record) -> bool:
        return self.opening is not None and self.opening.items() <= record.items()


FORMATS = {
    "atif": Format("atif", printed=False),
    "claude-code-stream": Format("claude_stream", {"type": "system", "subtype": "init"}, "session_id"),
    "claude-code-session": Format("claude_session", printed=False),
    "codex-session": Format("codex_session", printed=False),
    "codex-stream": Format("codex_stream", {"type": "thread.started"}, "thread_id"),
    "gemini-stream": Format("gemini_stream", {"type": "init"}, "session_id"),
    "opencode-stream": Format("opencode_stream"),
    "kiro-cli": Format("kiro", {"type": "runStarted"}),
    "agy": Format("agy", {"event": "init"}),
}
_OWN_TYPES = ("prompt", "message", "tool_call", "tool_result", "delegate", "skill_load", "error")


class Recording(NamedTuple):
    """One file's sound traces, and the faults of the rest."""

    file: str
    format: str | None
    traces: Sequence[FoundTrace] = ()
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
    lines = read_lines(data)
    if (name := _format_of(_records(lines))) is None:
        faults = [line.error(file) for line in lines if line.fault][:3]
        cause = f"is in no format that ingest reads: {', '.join([EVENTS, *FORMATS])}" if lines else "is empty"
        return Recording(file, None, faults=[*faults, InputError(file, None, cause)])
    if name == EVENTS:
        return Recording(file, name, *salvage(lines, file))
    reader = FORMATS[name].reader
    companions = reader.companions(path) if path and hasattr(reader, "companions") else []
    files = {file: lines}
    for other in companions:
        files[str(other)] = read_lines(read_bytes(other, str(other), limits.TRACE_FILE_BYTES))
    bad = [(shown, line) for shown, own in files.items() for line in own if line.fault]
    bad = [(shown, line) for shown, line in bad if not (FORMATS[name].printed and line.is_log)]
    faults = [line.error(shown) for shown, line in bad]
    traces: list[FoundTrace] = []
    if any(mark in line.text for _, line in bad for mark in "{}"):
        faults.append(InputError(file, None, "its trace is left out, since a part of it cannot be read"))
        return Recording(file, name, traces, faults, companions)
    for session in _sessions([line for own in files.values() for line in own], FORMATS[name]):
        start = session[0].number
        try:
            traces += _traces(start, _records(session), name)
        except TraceError as error:
            faults.append(InputError(file, start, f"the trace that begins here is left out: {error}"))
    return Recording(file, name, traces, faults, companions)


def _records(lines: Sequence[Line]) -> list[Record]:
    return [line.value for line in lines if isinstance(line.value, dict)]


def _format_of(records: list[Record]) -> str | None:
    """The name of the records' format. A prompt event settles it, as our events may carry any other field."""
    if any(record.get("type") == "prompt" and "text" in record for record in records):
        return EVENTS
    own = EVENTS if any(record.get("type") in _OWN_TYPES for record in records) else None
    return next((name for name, each in FORMATS.items() if each.reader.recognises(records)), own)


def _sessions(lines: list[Line], its: Format) -> Iterator[list[Line]]:
    """The lines of each of the streams that were appended to one file."""
    start, current = 0, None
    for position, line in enumerate(lines):
        record = table(line.value)
        session = record.get(its.session_field) if its.session_field else its.opens(record)
        if session:
            if current and (session != current or not its.session_field):
                yield lines[start:position]
                start = position
            current = session
    yield lines[start:]


def _traces(line: int, records: list[Record], name: str) -> list[FoundTrace]:
    """A trace for each prompt of one stream. Its totals belong to none of several, and are kept beside them."""
    its = FORMATS[name]
    if its.session_field and sum(its.opens(one) and its.session_field not in one for one in records) > 1:
        raise TraceError(f'it holds several runs, and no "{its.session_field}" to tell them apart')
    events = its.reader.to_events(records)
    # ATIF also gives an environment's feedback as the user's steps, so only the first is a prompt.
    if name == "atif" or len(pieces := split(events)) < 2:
        return [FoundTrace(line, build_tree(events))]
    totals = [event for event in events if event["type"] == "usage"]
    turns = ([events[n] for n in piece.positions if events[n]["type"] != "usage"] for piece in pieces)
    return [FoundTrace(line, build_tree(own), totals) for own in turns]
