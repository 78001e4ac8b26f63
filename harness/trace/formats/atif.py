"""Harbor's Agent Trajectory Interchange Format, versions 1.0 to 1.8."""

from collections.abc import Iterator
from pathlib import Path

from harness import limits
from harness.errors import HarnessError
from harness.files import is_inside, read_text, relative_path
from harness.trace.events import parse_json
from harness.trace.fields import Record, content_text, decoded, need, summed, table, tables, text, total
from harness.trace.transcript import Transcript
from harness.trace.tree import UNNAMED, Event, TraceError, check_depth

_FIGURES = ("prompt_tokens", "completion_tokens", "cost_usd")


def recognises(records: list[Record]) -> bool:
    return bool(records) and text(records[0], "schema_version").startswith("ATIF-")


def to_events(records: list[Record]) -> list[Event]:
    """The events of the first record's trajectory. The rest are the files of `companions`, in that order."""
    if not recognises(records):
        raise TraceError('an ATIF trajectory has a "schema_version" such as "ATIF-v1.7"')
    reader = _Reader(records[1:])
    usage = reader.run(UNNAMED, records[0], depth=0)
    if reader.files:
        raise TraceError("there is a second trajectory that the first does not refer to")
    if all(event["type"] == "prompt" for event in reader.events):
        raise TraceError("the trajectory has no step by the agent")
    model = reader.model or text(records[0], "agent", "model_name")
    reader.usage(UNNAMED, model, *map(usage.get, _FIGURES))
    return reader.checked()


def companions(path: Path) -> list[Path]:
    """The files of its sub-agents and continuations, at any depth. Only those below its folder are read."""
    found: dict[Path, Path] = {}
    pending = [path]
    while pending:
        file = pending.pop()
        if file.resolve() not in found:
            found[file.resolve()] = file
            try:
                document = table(parse_json(read_text(file, file.name, limits.TRACE_FILE_BYTES)))
            except HarnessError:
                continue  # whoever reads its records reports the fault
            located = [_locate(name, file.parent, path.parent) for name in _file_names(document, depth=0)]
            pending += filter(None, reversed(located))
    return list(found.values())[1:]


def _locate(name: str, folder: Path, top: Path) -> Path | None:
    # An absolute path is that of the container where the agent ran.
    relative = relative_path(name) or relative_path(name.replace("\\", "/").rpartition("/")[2])
    try:
        return file if relative and (file := folder / relative).is_file() and is_inside(file, top) else None
    except (OSError, ValueError):
        return None


def _file_names(document: Record, depth: int) -> Iterator[str]:
    if depth > limits.TRACE_DEPTH:
        return
    embedded = tables(document, "subagent_trajectories")
    ids = [_id(child) for child in embedded]
    for step in _new_steps(document):
        for result in _results(step):
            for ref in tables(result, "subagent_trajectory_ref"):
                if child := _take(embedded, ref):
                    yield from _file_names(child, depth + 1)
                elif not (_id(ref) and _id(ref) in ids):
                    yield text(ref, "trajectory_path")
    for child in embedded:
        yield from _file_names(child, depth + 1)
    yield text(document, "continued_trajectory_ref")


def _new_steps(document: Record) -> list[Record]:
    return [step for step in tables(document, "steps") if not step.get("is_copied_context")]


def _results(step: Record) -> list[Record]:
    return tables(step, "observation", "results")


def _id(record: Record) -> str:
    return text(record, "trajectory_id")


def _take(embedded: list[Record], ref: Record) -> Record | None:
    at = next((at for at, child in enumerate(embedded) if _id(ref) and _id(child) == _id(ref)), None)
    return None if at is None else embedded.pop(at)


class _Reader(Transcript):
    def __init__(self, files: list[Record]) -> None:
        super().__init__()
        self.files = files
        self.paths: set[str] = set()

    def run(self, run: str, document: Record, depth: int) -> Record:
        """Add one agent's events, and return what it and its sub-agents used."""
        check_depth(depth)
        usages: list[Record] = []
        while True:
            if not isinstance(steps := document.get("steps"), list) or len(tables(steps)) < len(steps):
                raise TraceError('a trajectory needs "steps" as a list of objects')
            embedded = tables(document, "subagent_trajectories")
            seen: set[str] = set()
            for step in _new_steps(document):
                usages.append({key: total(table(step, "metrics").get(key)) for key in _FIGURES})
                for ref in self._step(run, step):
                    if not (_id(ref) in seen or text(ref, "trajectory_path") in self.paths):
                        seen |= {_id(ref)} - {""}
                        usages.append(self._delegate(run, _take(embedded, ref) or self._file(ref), depth))
            usages += [self._delegate(run, child, depth) for child in embedded]  # those that no step names
            if not (following := text(document, "continued_trajectory_ref")):
                return _total_usage(usages, table(document, "final_metrics"))
            if not self.files:
                raise TraceError(f"the trajectory continues in {following}, which is not beside it")
            document = self.files.pop(0)

    def _file(self, ref: Record) -> Record | None:
        """The trajectory that `ref` names by path: the next file, unless their ids show that it is missing."""
        if not (path := text(ref, "trajectory_path")):
            return None
        self.paths.add(path)
        for key in ("trajectory_id", "session_id"):
            if self.files and ref.get(key) and self.files[0].get(key):
                return self.files.pop(0) if ref[key] == self.files[0][key] else None
        return self.files.pop(0) if self.files else None

    def _delegate(self, run: str, document: Record | None, depth: int) -> Record:
        child = f"subagent-{len(self.children) + 1}"  # the format's ids are unique only among siblings
        self.delegate(run, child, text(document, "agent", "name"))
        return {} if document is None else self.run(child, document, depth + 1)

    def _step(self, run: str, step: Record) -> Iterator[Record]:
        """Add a step's events, yielding each reference to a sub-agent where that one's events belong."""
        source, words = step.get("source"), content_text(step, "message")
        if source == "user":
            self.add(run, "prompt", text=words)
        elif source == "agent":
            self.say(run, words)
            if run == UNNAMED:
                self.model = text(step, "model_name") or self.model
        elif source != "system":
            raise TraceError('the "source" of a step must be "system", "user" or "agent"')
        calls: list[tuple[str, str]] = []
        for use in tables(step, "tool_calls"):
            given = call = need(use, "tool_call_id", "a tool call")
            if (run, call) in self.calls:  # some agents number their calls afresh in each step
                call = f"{given}-{len(self.calls)}"
            name = need(use, "function_name", "a tool call")
            self.call(run, call, name, table(decoded(use.get("arguments"))))
            calls.append((given, call))
        results = _results(step)
        for position, result in enumerate(results):
            yield from tables(result, "subagent_trajectory_ref")
            if named := text(result, "source_call_id"):
                answered = [dict(calls).get(named, named)]
            else:  # one result for all, as a terminal's screen is, or one for each
                answered = [call for at, (_, call) in enumerate(calls) if len(results) == 1 or at == position]
            # The format has no status; Harbor's converters keep the agent's own among the extras.
            extras = (table(result, "extra"), table(step, "extra") if len(results) == 1 else {})
            failed = any(extra.get(key) for extra in extras for key in ("is_error", "tool_result_is_error"))
            for call in answered:
                if (run, call) in self.calls:
                    output = content_text(result, "content")
                    self.result_with_loads(run, call, output, "error" if failed else "ok")


def _total_usage(usages: list[Record], final: Record) -> Record:
    """The larger of the steps' sums and the final figures, which under some agents omit sub-agents."""
    counts = {key: (summed(usages, key), total(final.get(f"total_{key}"))) for key in _FIGURES}
    return {name: max((n for n in pair if n is not None), default=None) for name, pair in counts.items()}
