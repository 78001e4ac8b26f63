"""Take in traces that were recorded elsewhere, and match them to tasks by prompt.

It reads this project's events, the JSON streams of the supported CLIs, the saved sessions of Claude Code and
Codex, and ATIF. An ingested trace serves replay only, and never stands in for a trial. It exits 2 if
anything in the files was malformed or is broken; their sound traces are kept all the same.
"""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from harness import limits
from harness.analysis.replay.ingest import Ingester
from harness.analysis.replay.prompts import plain
from harness.cli import options
from harness.errors import InputError, StoreError, UsageError
from harness.graph.project import Project
from harness.report.replay import excerpt
from harness.report.text import count, say, say_json, warn
from harness.store.locks import in_use
from harness.trace.recordings import Recording, read_file, read_recording
from harness.trace.tree import TraceError

EXAMPLE = "ingest traces.jsonl\ningest codex-stream.jsonl --task crew:3\ningest -"
_MOST_FAULTS = 50


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a recording, or - for stdin")
    lacking = parser.add_mutually_exclusive_group()
    lacking.add_argument("--prompt", metavar="TEXT", help="the prompt, for traces that do not hold theirs")
    lacking.add_argument("--task", metavar="ID:N", help="the same, taken from a task; N counts from 0")
    options.add(parser, "--json")


def run(args: Namespace) -> int:
    if args.prompt is not None and not args.prompt.strip():
        raise UsageError("--prompt is empty.")
    for name in args.files:
        if name != "-" and not Path(name).exists():
            raise UsageError(f"{name} does not exist.")
    traces: list[dict[str, Any]] = []
    faults: list[InputError] = []
    with Project(options.settings_of(args)) as project, in_use(project.store):
        ingester = Ingester(project)
        prompt = ingester.prompt_of(args.task) if args.task else args.prompt
        for recording in _recordings(args.files):
            faults += recording.faults
            for line, tree, _ in ingester.conversations_joined(recording):
                try:
                    filed = ingester.file(tree, recording.format or "", prompt)
                except TraceError as error:
                    faults.append(InputError(recording.file, line, f"this trace is left out: {error}"))
                    continue
                source = {"file": recording.file, "line": line, "format": recording.format}
                traces.append(source | filed._asdict())
                if project.store.failure:
                    raise StoreError(project.store.failure)
                if prompt and filed.prompt != plain(project.redactor.text(prompt)):
                    place = f"{recording.file}:{line}"
                    warn(f"{place}: this trace holds another prompt, and is filed under that.")
    messages = [project.redactor.text(str(fault)) for fault in faults]
    new = sum(trace["new"] for trace in traces)
    if args.json:
        unmatched = sum(not trace["tasks"] for trace in traces)
        summary = {"new": new, "known": len(traces) - new, "unmatched": unmatched, "faults": len(faults)}
        say_json({"summary": summary, "traces": traces, "faults": messages})
    else:
        for message in messages[:_MOST_FAULTS]:
            say(f"error: {message}", sys.stderr)
        if more := messages[_MOST_FAULTS:]:
            say(f"error: and {len(more)} more, which --json lists", sys.stderr)
        total = f"{count(new, 'new trace')}, {len(traces) - new} already stored."
        say("\n".join([*map(_line, traces), total]))
    return 2 if faults or any(trace["broken"] for trace in traces) else 0


def _recordings(names: list[str]) -> Iterator[Recording]:
    """The recordings in these files, less sub-agents' files, which a wildcard names too."""
    read = {name: _read(name) for name in dict.fromkeys(names)}
    parts = {path.resolve() for recording in read.values() for path in recording.companions}
    return (recording for name, recording in read.items() if Path(name).resolve() not in parts)


def _read(name: str) -> Recording:
    if name == "-":
        return _read_stream(sys.stdin.buffer, "stdin")
    if Path(name).is_fifo():  # as the shell's <(...) gives
        with open(name, "rb") as pipe:
            return _read_stream(pipe, name)
    return read_file(Path(name), name)


def _read_stream(stream: BinaryIO, name: str) -> Recording:
    data = stream.read(limits.TRACE_FILE_BYTES + 1)
    if len(data) > limits.TRACE_FILE_BYTES:
        cause = f"is larger than the limit of {limits.TRACE_FILE_BYTES // limits.MB} MB."
        return Recording(name, None, faults=[InputError(name, None, cause)])
    return read_recording(data, name)


def _line(trace: dict[str, Any]) -> str:
    match = f"matches {', '.join(trace['tasks'])}" if trace["tasks"] else "matches no task"
    if near := trace["nearest"]:
        match += f'; the nearest is {near["task"]}, "{excerpt(near["prompt"], 200)}"'
    known = "" if trace["new"] else " (already stored)"
    broken = f"\n    BROKEN: {trace['broken']}" if trace["broken"] else ""
    return f'{trace["file"]}:{trace["line"]}: "{excerpt(trace["prompt"])}" {match}{known}{broken}'
