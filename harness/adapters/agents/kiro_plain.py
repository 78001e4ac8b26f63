"""kiro-cli's older output: text for a terminal, with the calls in its session database."""

import contextlib
import re
from pathlib import Path

from harness.adapters.program import plain_text
from harness.execution.process import Finished
from harness.trace.events import parse_json
from harness.trace.fields import Record, table
from harness.trace.formats import kiro_conversation
from harness.trace.transcript import Transcript, failure
from harness.trace.tree import UNNAMED, TraceError

# Only colour tells the "> " that opens a message from one in the agent's own text.
_COLOURED_PREFIX = re.compile(rb"(?m)^\r?(?:\x1b\[[0-?]*[@-~]|\x1b\][^\x07\n]*\x07)+> ")
_TOOL_LINE = re.compile(r"\(using tool: |Using tool: |^ *- Completed in [\d.]+s", re.M)
_BANNER = re.compile(
    r"\A(?:[ \t]*(?:All tools are now trusted|Agents can sometimes do unexpected|Learn more at https://kiro"
    r"|Checkpoints are |[✓✗⚠] .*(?:loaded in|mcp server)).*\n?|\s*\n)+"
)
_FOOTER = re.compile(r"^ *▸ (?:Credits|Time): .*\s*\Z", re.M)
_TROUBLE = (
    r"(?:Kiro|Amazon Q) (?:is having trouble responding|rate limit reached)|Monthly request limit reached"
)
_FAILURE = re.compile(rf"^[^\w\n>]*((?:{_TROUBLE}).*(?:\n.+){{0,2}})", re.M)
_COMPLAINT = re.compile(
    r"^[^\w\n]*((?:error: )?(?:(?:you are )?not logged in|authentication failed|tool approval required"
    r"|too many requests|the model you've selected is temporarily unavailable).*)",
    re.I | re.M,
)
_RETRY = re.compile(r"^.*\bRetry #\d+.*", re.M)


def answer_in(stdout: bytes) -> str:
    """What the agent said after its last tool call, without the terminal's decoration."""
    before, *messages = map(_visible, _COLOURED_PREFIX.split(stdout))
    if not messages:
        bare = _FOOTER.sub("", _BANNER.sub("", before)).strip()
        quoted = all(line.startswith(">") for line in bare.splitlines() if line)
        several = quoted or _TOOL_LINE.search(bare)
        messages = re.split(r"(?m)^>(?: |$)", bare) if several else [bare.removeprefix("> ")]
    last_tool = max((at for at, message in enumerate(messages) if _TOOL_LINE.search(message)), default=-1)
    # An answer may quote a tool's line; then there is no later message, and all of it stands.
    return _FOOTER.sub("", "".join(messages[last_tool + 1 :] or messages[-1:])).strip()


def _visible(output: bytes) -> str:
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in plain_text(output).split("\n"))


def read(finished: Finished, conversation: Record | None, folder: str) -> Transcript:
    transcript = kiro_conversation.read(conversation, folder) if conversation else Transcript()
    answer, stderr = answer_in(finished.stdout), _visible(finished.stderr)
    if retries := _RETRY.findall(stderr):
        transcript.retrying = failure(retries[-1])
    if transcript.complete:
        return transcript
    # It reports a failed request in words, and can then exit with 0.
    found = _FAILURE.search(stderr) or _COMPLAINT.search(stderr) or _FAILURE.search(_visible(finished.stdout))
    if found:
        transcript.fail(UNNAMED, found[1])
    elif answer:
        transcript.say(UNNAMED, answer)
        transcript.complete = True
    return transcript


def stored_conversation(database: Path, workspace: Path) -> Record | None:
    """The conversation held in `workspace`. The same file holds the login, which no query here touches."""
    import sqlite3

    if not database.is_file():
        return None
    queries = (
        "SELECT value FROM conversations_v2 WHERE key IN (?, ?) ORDER BY updated_at DESC LIMIT 1",
        "SELECT value FROM conversations WHERE key IN (?, ?)",
    )
    try:
        with contextlib.closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
            for query in queries:
                try:
                    row = connection.execute(query, (str(workspace), str(workspace.resolve()))).fetchone()
                except sqlite3.OperationalError as error:
                    if "no such table" in str(error):
                        continue
                    raise
                if row:
                    return table(parse_json(row[0] or ""))
    except (sqlite3.Error, TraceError, TypeError):
        pass  # the answer is paid for, and stands without its calls
    return None
