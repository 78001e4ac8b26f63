"""A reply that was paid for outlives whatever happens to the run that parses it."""

import json
import os
import shutil
import threading
import time
from http.server import ThreadingHTTPServer

import pytest

from harness.execution.receipts import Receipt
from tests.adapters.test_openai import Handler, completion
from tests.conversations.talking import heard, logged, trials, trip, words
from tests.growth.breaking import READ, SAVE, breaking

slow = pytest.mark.slow


def one_trial(lab, **keys):
    lab.panel(a="claude-x")
    lab.define(trials=1, conditions={"with-skill": {"skills": ["one"]}}, delta_threshold=None, **keys)


def broken_run(lab, *place, **how):
    return lab.run("-n", 1, code=-9 if how.get("how") == "killed" else 2, env=breaking(*place, **how))


def left_behind(lab, pattern="*"):
    return sorted((lab.folder / "tmp").glob(f"*/{pattern}"))


@pytest.mark.parametrize(
    ("place", "how"),
    [
        (READ, {"role": "agent"}),
        pytest.param(READ, {"role": "agent", "how": "killed"}, marks=slow),
        pytest.param(("harness.workspace.changes:Watch", "left"), {}, marks=slow),
        pytest.param(SAVE, {"how": "killed"}, marks=slow),
    ],
)
def test_the_next_run_stores_the_answer_and_the_files_without_a_call(lab, place, how):
    lab.write("fixtures/app.yaml", "files: {old.txt: old, gone.txt: gone, same.txt: same}")
    one_trial(lab, fixture="app", checks=[{"run": "grep -q new old.txt && test ! -e gone.txt"}])
    lab.hook("agent", 'echo new > old.txt; rm gone.txt; sleep 0.2; yes "$$" | head -n 200000')
    first = broken_run(lab, *place, **how)
    assert first.paid == (1, 0) and not lab.records("trials")
    assert "how" in how or "error: out of memory. No finished call is lost." in first.err
    again = lab.run()
    assert again.paid == (0, 1) and "Calls made: 0 agent, 1 judge" in again.out
    [record] = trials(lab).values()
    assert [change["path"] for change in record["body"]["changes"]] == ["gone.txt", "old.txt"]
    assert words(record)[-1].count("\n") == 200_000 and record["head"]["seconds"] >= 0.2
    assert not list((lab.folder / "tmp").iterdir())


@slow
def test_a_judges_reply_is_kept_and_so_is_a_reply_that_fails_to_be_read_twice(lab):
    one_trial(lab)
    assert [broken_run(lab, *READ, role="judge").paid for _ in range(2)] == [(1, 1), (0, 0)]
    assert lab.run().paid == (0, 0) and lab.row()["score"] == 5


@slow
def test_calls_in_flight_finish_and_no_more_begin(lab):
    lab.define(trials=3)
    lab.hook("agent", 'mkdir "$LAB/first" 2>/dev/null && sleep 0.5 || sleep 3')
    first = lab.run("-n", 2, code=2, env=breaking(*READ, role="agent"))
    assert (first.paid, len(lab.records("trials"))) == ((2, 0), 1)
    lab.hook("agent")
    assert lab.run().paid == (4, 18)


def spoil(lab, what):
    [receipt] = left_behind(lab, "*-receipt-*")
    folder = receipt.with_name(receipt.name.partition("-")[0])
    if what == "a changed receipt":
        receipt.write_bytes(receipt.read_bytes().replace(b"GOOD", b"GOOF"))
    elif what == "a torn receipt":
        receipt.write_bytes(receipt.read_bytes()[:-1])
    elif what == "an old receipt":
        os.utime(receipt, (time.time() - 3 * 24 * 3600,) * 2)
    elif what == "a deleted file":
        (folder / "made.txt").unlink()
    elif what == "a changed file":
        (folder / "made.txt").write_text("else\n")
    elif what == "no workspace":
        shutil.rmtree(folder)
    elif what == "another skill":
        lab.skill("one", "Use when asked for anything.")
    else:
        lab.env["MY_TOKEN"] = "another-secret-value"


@slow
@pytest.mark.parametrize(
    "what",
    [
        *("a changed receipt", "a torn receipt", "an old receipt", "a deleted file", "a changed file"),
        *("no workspace", "another skill", "another secret"),
    ],
)
def test_what_is_not_as_it_was_left_is_bought_again(lab, what):
    one_trial(lab)
    lab.env["MY_TOKEN"] = "first-secret-value"
    lab.hook("agent", 'echo made > made.txt; echo "$MY_TOKEN"')
    broken_run(lab, *SAVE)
    spoil(lab, what)
    assert lab.run().paid == (1, 1)
    assert not any(b"secret-value" in path.read_bytes() for path in lab.results.rglob("*") if path.is_file())


@slow
@pytest.mark.parametrize("lines", [1, 100_000])
def test_a_receipt_holds_no_secret_and_its_reply_comes_back_whole(lab, lines):
    one_trial(lab)
    lab.env["MY_TOKEN"] = "first-secret-value"
    lab.hook("agent", f'yes "$MY_TOKEN" | head -n {lines}')
    broken_run(lab, *READ, role="agent")
    kept = [path.read_bytes() for path in left_behind(lab, "**/*") if path.is_file()]
    assert sum(map(len, kept)) > lines * 19 and not any(
        b"first-s" in data or b"-value" in data for data in kept
    )
    assert lab.run().paid == (0, 1)
    assert words(trials(lab)["with-skill"])[-1] == "[redacted MY_TOKEN]\n" * lines + "GOOD answer"


@slow
def test_a_receipt_holds_nothing_of_a_login_file(lab):
    (login := lab.folder / "home/.claude/.credentials.json").parent.mkdir()
    login.write_text(json.dumps({"claudeAiOauth": {"accessToken": "sk-ant-oat01-0a1b2c3d4e5f6a7b8c9d"}}))
    start = {"type": "system", "subtype": "init", "model": "claude-x", "tools": [], "skills": ["one"]}
    result = {"type": "result", "subtype": "success", "is_error": False, "result": "OK"}
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": "OK"}]}}
    printed = "\n".join(map(json.dumps, (start, said, result)))
    script = f"[ \"$1\" = --version ] && echo 2.1.0 && exit\ncat {login} >&2\necho '{printed}'"
    lab.write("claude.sh", script)
    lab.adapter("claude-code", command=["sh", "{root}/claude.sh"])
    lab.configure(adapter="claude-code")
    one_trial(lab)
    assert "out of memory" in (broken := broken_run(lab, *SAVE)).err, broken
    [receipt] = left_behind(lab, "*-receipt-*")
    assert b"accessToken" in receipt.read_bytes() and b"0a1b2c3d" not in receipt.read_bytes()
    assert "Calls made: 0 agent" in lab.run(code=None).out


@slow
def test_a_kept_failure_is_not_taken_for_todays(lab):
    one_trial(lab)
    lab.hook("agent", "echo 'usage limit reached' >&2; exit 1")
    broken_run(lab, *READ, role="agent")
    lab.hook("agent")
    assert lab.run().paid == (1, 1) and not lab.records("failures") and not left_behind(lab)


@slow
@pytest.mark.parametrize(("place", "how"), [(READ, {"number": 1}), (READ, {"number": 2}), (SAVE, {})])
def test_a_conversation_goes_on_from_its_last_reply(lab, place, how):
    checks = [{"file": {"path": "booking.txt", "contains": "Lisbon"}, "turn": 2}]
    only = {"conditions": {"with-skill": {"skills": ["one"]}}, "delta_threshold": None}
    trip(lab, only, turns=["Lisbon", "A window seat."], user="You want Lisbon.", checks=checks)
    broken_run(lab, *place, **how, role="agent" if place == READ else None)
    lab.run("gc", "--yes")
    lab.run()
    assert [line.partition("|")[0] for line in heard(lab)] == ["1", "2", "3"]
    assert len(logged(lab, "briefed")) == 1
    assert words(trials(lab)["with-skill"])[1:] == [
        *("Which city?", "Lisbon", "GOOD: booked Lisbon.", "A window seat.", "A window it is.")
    ]


@slow
def test_a_conversation_that_was_killed_within_a_turn_begins_anew(lab):
    only = {"conditions": {"with-skill": {"skills": ["one"]}}, "delta_threshold": None}
    trip(lab, only, turns=["Lisbon"])
    usual = (lab.folder / "agent.sh").read_text()
    lab.hook("agent", f'[ "$EVAL_TURN" = 2 ] && kill -9 $PPID\n{usual}')
    lab.run(code=-9)
    lab.hook("agent", usual)
    assert lab.run().paid == (2, 1)


@slow
def test_an_endpoints_response_is_kept(lab):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        vars(server).update(seen=[], status=200, extra={}, endless=b"", refusals=[], asked=threading.Event())
        server.reply = completion("OK, and GOOD")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        lab.adapter("web", type="openai", base_url=url, model="m")
        lab.configure(adapter="web")
        one_trial(lab)
        broken_run(lab, "harness.adapters.agents.openai", "read_response", 2)
        lab.run()
        server.shutdown()
    assert sum("Do one 0." in json.dumps(body) for *_, body in server.seen) == 1


@pytest.mark.parametrize("cut", range(20))
def test_a_receipt_is_whole_wherever_its_output_was_spilled(tmp_path, cut):
    secret, path = "first-secret-value", str(tmp_path / "call-receipt")
    whole = f"{secret}\n".encode() * 5

    def receipt():
        return Receipt(tmp_path / "call", path, secrets=lambda: [secret])

    def run():
        output = bytearray(whole[: 40 + cut])
        first.spill(1)(output)
        return bytes(output) + whole[40 + cut :]

    (first := receipt()).paid("output", run)
    assert (later := receipt()).load()
    assert later.whole_output(1, later.paid("output", pytest.fail)) == whole
