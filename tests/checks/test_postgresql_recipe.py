"""The recipe of docs/scoring.md, as it is printed, on a real PostgreSQL that listens on a private socket."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.checks.traces import call, checked, delegate, message, outcomes, prompt
from tests.support import REPOSITORY, SCRIPTS

pytestmark = pytest.mark.slow
PAGE = (REPOSITORY / "docs/scoring.md").read_text("utf-8")


@pytest.fixture
def server():
    """The environment in which psql finds it."""
    found = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
    if not found:
        pytest.skip("PostgreSQL is not installed")
    programs = Path(found).resolve().parent
    with (
        tempfile.TemporaryDirectory() as folder
    ):  # pytest's own is too long for a socket, and closed to others
        options = {"cwd": folder, "env": {"LANG": "C.UTF-8"}, "check": True, "stdout": subprocess.DEVNULL}
        if os.getuid() == 0:  # it refuses to run as root
            shutil.chown(folder, options.setdefault("user", "nobody"))
        subprocess.run([programs / "initdb", "-D", "data", "-U", "test", "-A", "trust", "-N"], **options)
        control = [programs / "pg_ctl", "-D", "data", "-l", "log", "-w"]
        subprocess.run([*control, "-o", f"-k {folder} -c listen_addresses=", "start"], **options)
        try:
            yield {
                "PGHOST": folder,
                "PGUSER": "test",
                "PGDATABASE": "postgres",
                "PATH": f"{programs}:{SCRIPTS}",
            }
        finally:
            subprocess.run([*control, "-m", "immediate", "stop"], **options)


def test_a_table_of_events_is_ingested_and_replayed(lab, server):
    awkward = 'a\\b "é"\n\t|'
    rows = [
        # One sequence across runs, and no delegate events.
        ("a", None, 1, prompt("Fill the jar.")),
        ("a", None, 2, call("first")),
        ("a1", "a", 3, call("second")),
        ("a2", "a1", 4, call("jar", {"label": awkward})),
        ("a1", "a", 5, message()),
        ("a", None, 6, call("last", id="c2")),
        ("a", None, 7, message()),
        # A sequence for each run, and its own delegate.
        ("b", None, 0, prompt("Leave the jar.")),
        ("b", None, 1, delegate("b1", agent="worker")),
        ("b1", "b", 0, call("smash")),
        ("b", None, 2, message()),
    ]
    table, query = re.findall(r"```sql\n(.*?)```", PAGE, re.S)
    [pipeline] = re.findall(r"(?m)^psql .*", PAGE)
    records = [
        dict(zip(("run", "parent", "sequence", "payload"), row, strict=True)) for row in reversed(rows)
    ]
    fill = (
        f"INSERT INTO events SELECT * FROM jsonb_populate_recordset(NULL::events, $${json.dumps(records)}$$);"
    )
    lab.write("events.sql", query)

    def shell(command, stdin=""):
        options = {"cwd": lab.root, "env": lab.env | server, "encoding": "utf-8", "stdout": subprocess.PIPE}
        return subprocess.run(command, shell=True, input=stdin, check=True, **options).stdout

    shell("psql -Xq -v ON_ERROR_STOP=1", table + fill)
    order = ["first", "second", {"tool": "jar", "by": "a2", "args": {"label": awkward}}, "last"]
    checked(lab, {"Fill the jar.": [{"order": order}], "Leave the jar.": [{"not_called": {"by": "worker"}}]})
    assert "2 new traces" in shell(pipeline)
    assert "0 new traces, 2 already stored" in shell(pipeline)
    assert outcomes(lab.run("replay", "--json", code=1)) == ["passed", "failed"]
