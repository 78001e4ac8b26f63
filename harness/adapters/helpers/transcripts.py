"""From a CLI's JSON lines to records, and from their transcript to a reply."""

import re
from collections.abc import Iterable
from pathlib import Path

from harness.adapters.protocol import Capability, Reply, Request
from harness.execution.process import Finished
from harness.trace.events import parse_json, parse_lines
from harness.trace.fields import Record
from harness.trace.skill_loads import has_loaded
from harness.trace.transcript import Transcript
from harness.trace.tree import UNNAMED, Event, TraceError
from harness.wording import one_line

_REFUSED = (401, 403)
_SLASH_COMMAND = r"^\s*/(\S+)"
_LOGIN = re.compile(r"not logged in|please run /login|invalid api key|api key not valid|unauthorized", re.I)


def json_lines(output: bytes, *, torn: bool) -> list[Record]:
    """The lines that are JSON objects; the rest is chatter. With `torn`, the last may be half written."""
    text = output.decode("utf-8-sig", "replace")
    return parse_lines(text, lambda line: parse_json(line) if line.startswith("{") else None, torn=torn)


def printed(finished: Finished) -> list[Record]:
    """The records on stdout."""
    return json_lines(finished.stdout, torn=finished.ending != "finished")


def saved(paths: Iterable[Path]) -> list[Record]:
    """The records of files that the CLI may still be writing."""
    try:
        return [record for path in paths for record in json_lines(path.read_bytes(), torn=True)]
    except OSError as error:
        raise TraceError(f"its session file cannot be read: {error.strerror}") from None


def reply_from(
    name: str, transcript: Transcript, finished: Finished, blind: tuple[Capability, ...] = ()
) -> Reply:
    """The reply of the adapter `name`. Raises TraceError if it ended by itself without a result."""
    events = [event for event in transcript.checked() if event["type"] != "prompt" or "run" in event]
    failed, prefix = _failure(events), ""
    if not failed and finished.ending == "timeout" and transcript.retrying:
        failed, prefix = transcript.retrying, "timed out while retrying its API: "
    if not failed:
        if finished.ending == "finished" and not transcript.complete:
            raise TraceError("it ends without a result" if finished.stdout.strip() else "it is empty")
        return Reply(events, offered=transcript.offered, blind=blind)
    message, status = one_line(failed["message"])[:500], failed.get("status")
    if status and str(status) not in message:
        message += f" (HTTP {status})"
    refused = status in _REFUSED or (status in (None, 400) and bool(_LOGIN.search(message)))
    error = f"{name}: {prefix}{message}"
    return Reply(events, error=error, permanent=refused, offered=transcript.offered, http_status=status)


def _failure(events: list[Event]) -> Event | None:
    """The root's closing error, or an outage that ended a sub-agent: an answer made without it is no data."""
    last = {event.get("run", UNNAMED): event for event in events if event["type"] != "usage"}
    errors = {run: event for run, event in last.items() if event["type"] == "error"}
    outages = (
        e for e in errors.values() if (status := e.get("status", 0)) in (*_REFUSED, 429) or status >= 500
    )
    return errors.get(UNNAMED) or next(outages, None)


def unseen_mention(
    request: Request, transcript: Transcript, pattern: str = _SLASH_COMMAND
) -> tuple[Capability, ...]:
    """A reply's `blind`: "skills" if the prompt names one, as `pattern` captures, and no load shows."""
    named = set(re.findall(pattern, request.prompt)) & set(request.skills)
    return () if all(has_loaded(transcript.events, [name]) for name in named) else ("skills",)
