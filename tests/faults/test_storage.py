"""A store that is damaged, full or read-only, and inputs that change under a run."""

import json
import re
import shutil
import subprocess
import tracemalloc

import pytest

from harness.store.store import Store


def mounted(script):
    """A command prefix that runs `script` first, in a mount namespace of its own."""
    unshare, mount = shutil.which("unshare"), shutil.which("mount")
    if not unshare or subprocess.run([unshare, "-rm", "true"], capture_output=True).returncode:
        pytest.skip("mount namespaces are not available")
    return [unshare, "-rm", "sh", "-c", script.replace("mount ", f"{mount} "), "sh"]


def test_damaged_records_are_named_and_made_again(lab):
    lab.define(trials=1)
    lab.run()
    assert all(json.loads(record.read_text())["format"] == 1 for record in lab.records("trials"))
    trial = lab.records("trials")[0]
    trial.write_bytes(trial.read_bytes()[:200])
    altered = next(path for path in lab.records("judgments") if '"score":2' in path.read_text())
    altered.write_text(altered.read_text().replace('"score":2', '"score":5'))
    swapped = next(
        path for path in lab.records("judgments") if path != altered and '"score":2' in path.read_text()
    )
    shutil.copy(
        next(path for path in lab.records("judgments") if "follows the skill" in path.read_text()), swapped
    )
    assert f"{trial.name} is damaged" in lab.run("list").err
    outcome = lab.run()
    assert outcome.paid == (1, 2)
    for path in (trial, altered, swapped):
        assert f"{path.name} is damaged" in outcome.err
    assert lab.row()["without_score"] == 2
    assert len(list((lab.results / "store/damaged").iterdir())) == 3


def test_caches_are_safe_to_spoil_or_delete(lab):
    lab.define(trials=1, threshold=5.5)
    lab.run(code=1)
    lab.write("results/.cache/parsed", "left by an earlier release")
    for note in (lab.results / "store/notes").iterdir():
        note.write_text('{"inputs": {"skill": 5}, "silent": 3, "status": "PASS"}')
    assert "NEW" in lab.run("list", "--epoch", "next").out
    shutil.rmtree(lab.results / "store/notes")
    shutil.rmtree(lab.results / ".cache")
    assert lab.run(code=1).paid == (0, 0)


def test_a_newer_store_is_refused(lab):
    lab.define()
    lab.write("results/store/format.json", '{"format": 99}')
    outcome = lab.run(code=3)
    assert "format 99" in outcome.err
    assert outcome.paid == (0, 0)


def test_a_read_only_store_gives_its_verdicts_and_buys_nothing(lab):
    lab.define(trials=1)
    lab.run()
    read_only = mounted('mount --bind results results && mount -o remount,bind,ro results && exec "$@"')
    assert "PASS" in lab.run(before=read_only).out
    outcome = lab.run("--trials", 2, before=read_only, code=2)
    assert (outcome.paid, outcome.probes) == ((0, 0), 0)
    assert "cannot write to the store results/store: Read-only file system" in outcome.err


def test_a_disk_that_fills_loses_nothing(lab):
    lab.define()
    lab.results.mkdir()
    lab.hook(
        "agent",
        '[ $EVAL_TRIAL = 2 ] && head -c 2000000 /dev/zero > "$LAB/project/results/filler" 2>/dev/null',
    )
    small = mounted('mount -t tmpfs -o size=1m none results; "$@"; code=$?; cp -a results kept; exit $code')
    outcome = lab.run(before=small, code=2)
    assert "No space left on device" in outcome.err
    assert outcome.paid == (3, 6)
    (lab.root / "kept").replace(lab.results)
    lab.hook("agent")
    assert lab.run().paid == (3, 12)


def test_a_skill_edited_mid_run_is_measured_as_it_was(lab):
    lab.panel(a="claude-x")
    lab.define()
    lab.hook(
        "agent",
        """
        cat .agents/skills/one/references/notes.md 2>/dev/null
        echo "note B" > "$LAB/project/fixtures/skills/one/references/notes.md"
    """,
    )
    assert "fixtures/skills/one was edited during the run" in lab.run().err
    assert {path.read_text()[:6] for path in lab.latest.glob("outputs/*with-skill*")} == {"note A"}
    assert lab.run().paid == (3, 3)
    assert {path.read_text()[:6] for path in lab.latest.glob("outputs/*with-skill*")} == {"note B"}


def test_an_agent_edited_mid_run_files_nothing_under_the_old_key(lab):
    lab.define()
    lab.hook("agent", '[ $EVAL_TRIAL = 2 ] && echo "# edited" >> "$LAB/project/agent.sh"')
    outcome = lab.run(code=2)
    assert "mine was changed during the run" in outcome.err
    assert (outcome.paid[0], len(lab.records("trials"))) == (3, 2)


def test_a_lost_workspace_file_says_how_to_go_on(lab):
    task = {"input": "Write it.", "checks": [{"file": {"path": "out.txt", "contains": "hi"}}]}
    lab.define(trials=1, tasks=[task], conditions={"only": {"skills": ["one"]}})
    lab.hook("agent", "echo hi > out.txt")
    lab.run()
    shutil.rmtree(lab.results / "store/blobs")
    assert lab.run(code=2).paid == (0, 0)
    (lab.root / re.search(r"delete (\S+) to run that trial again", lab.row()["reason"])[1]).unlink()
    assert lab.run().paid == (1, 0)


def test_reading_a_small_blob_reserves_little_memory(tmp_path):
    store = Store(tmp_path)
    digest = store.put_blob(b"small")
    tracemalloc.start()
    try:
        assert store.blob(digest) == b"small"
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
