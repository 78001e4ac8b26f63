"""What the real CLIs printed and saved (tests/real/record.py), played back to their adapters."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

from harness.adapters.helpers.transcripts import saved
from harness.adapters.program import Launch
from harness.adapters.protocol import Request
from harness.adapters.registry import create
from harness.execution.process import Finished
from harness.suite.adapter_config import AdapterConfig

STREAMS = Path(__file__).parents[1] / "data" / "streams"
NAMES = ("claude-code", "codex", "opencode", "crush", "gemini")
PROMPT = "Empty the jar."


def stdout(name, scenario="crew"):
    path = STREAMS / name / scenario / "stdout.jsonl"
    return path.read_bytes() if path.exists() else b""


def stream(name, scenario="crew"):
    return saved([STREAMS / name / scenario / "stdout.jsonl"])


def session(reader, name, scenario="crew"):
    """A saved session's records, as `ingest` gathers them."""
    pattern = "saved/*.jsonl" if name == "claude-code" else "scratch/**/rollout-*.jsonl"
    path = min((STREAMS / name / scenario).glob(pattern))
    return saved([path, *reader.companions(path)])


def restore(name, scenario, scratch):
    """Put what the CLI saved where it saved it."""
    if (source := STREAMS / name / scenario / "scratch").exists():
        shutil.copytree(source, scratch, dirs_exist_ok=True)
    for dump in scratch.rglob("*.db.json"):
        with contextlib.closing(sqlite3.connect(dump.with_suffix(""))) as database, database:
            database.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL")
            for table, rows in json.loads(dump.read_text("utf-8")).items():
                database.execute(f"CREATE TABLE {table} ({', '.join(rows[0])})")
                marks = ", ".join("?" * len(rows[0]))
                database.executemany(
                    f"INSERT INTO {table} VALUES ({marks})", [[*row.values()] for row in rows]
                )


def read(name, folder, output, *, ending="finished", stderr=b"", prompt=PROMPT):
    """The adapter's reading of `output` and of whatever lies in `folder`, its scratch."""
    request = Request(prompt, folder / "workspace", folder, 60, skills=("jar-safety", "lids"))
    adapter = create(AdapterConfig(type=name).named(name, folder))
    return adapter.read(request, Launch([]), Finished(0, output, stderr, ending))
