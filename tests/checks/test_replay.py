"""Which traces a replay scores, and how it keeps passed, failed, no data and broken apart."""

import shutil
import subprocess
from types import SimpleNamespace

import pytest

from harness.adapters.jobs import JobResult
from harness.adapters.protocol import Reply
from harness.analysis.replay.cases import Meter
from tests.checks.traces import acts, call, checked, delegate, lines, message, outcomes, prompt

pytestmark = pytest.mark.slow

GOOD = [{"output": {"contains": "GOOD"}}]
NOTHING = "NOTHING TO SCORE"


def replay(lab, *args, **options):
    replayed = lab.run("replay", *args, **options)
    assert (replayed.paid, replayed.probes) == ((0, 0), 0)
    return replayed


def test_from_an_empty_store_to_stale_traces(lab):
    lab.versioned("1.0.0")
    lab.define(
        "one", [{"input": "Go.", "checks": GOOD}, {"input": "Judge me.", "criteria": "Good."}], trials=1
    )
    empty = replay(lab).out
    assert NOTHING in empty and "not a failure" in empty and "1 task without checks" in empty

    lab.run("--trials", 3)
    shown = replay(lab).out
    assert (
        "PASS  single  one:0  Go.\n" in shown and "\n1/1 scored\n" in shown and "0 tokens in 0 calls" in shown
    )
    assert "tests the checks, not the new skill" in shown.partition("PASS")[0]

    lab.versioned("2.0.0")
    [case] = replay(lab, "--json").json["cases"]
    assert (case["outcome"], case["stale"], len(case["traces"])) == ("passed", True, 3)

    # The newest family has two trials, and its second fails. Baselines of this prompt are newer still.
    lab.write("fixtures/skills/one/references/notes.md", "note B")
    lab.hook("agent", '[ "$EVAL_TRIAL" = 2 ] && skilled=')
    lab.run("--trials", 2, code=1)
    assert "trial 2: output" in replay(lab, code=1).out
    lab.write("fixtures/skills/one/references/notes.md", "note C")
    stale = replay(lab, "--json", code=1).json
    assert len(stale["cases"][0]["traces"]) == 2
    counts = {
        "passed": 0,
        "failed": 1,
        "no_data": 0,
        "broken": 0,
        "stale": 1,
        "without_checks": 1,
        "tokens": 0,
    }
    assert counts.items() <= stale["summary"].items()

    lab.define("one", [{"input": "Go.", "checks": GOOD}], known_gap="It is hard.")
    assert "known gap" in replay(lab).out
    lab.define("one", [{"input": "Go on.", "checks": GOOD}])
    unmatched = replay(lab).out
    assert NOTHING not in unmatched and "none matches" in unmatched and 'the nearest is "Go."' in unmatched
    replay(lab, "eval:two", code=3)


def test_a_baseline_an_activation_trial_and_another_fixtures_trial_are_never_the_treatment(lab):
    acts(lab, {"type": "skill_load", "skill": "one"})
    lab.write("fixtures/a.yaml", "files: {a: a}")
    lab.write("fixtures/b.yaml", "files: {b: b}")
    lab.activation("one", ["Go."], [])
    checked(lab, {"Go.": GOOD}, "bare", conditions={"plain": {"skills": []}})
    checked(lab, {"Go.": GOOD}, "other", conditions={"with": {"skills": ["one"]}}, fixture="a")
    assert lab.run(code=1).paid == (3, 0)
    lab.define("one", [{"input": "Go.", "checks": GOOD}], fixture="b")
    replayed = replay(lab, "eval:one", "activation", "--json")
    assert outcomes(replayed) == ["no_data"] and replayed.json["summary"]["without_checks"] == 1


def test_trials_that_left_no_trace_are_broken(lab):
    checked(lab, {"Go.": GOOD})
    lab.hook("agent", "echo out of fuel >&2; exit 1")
    lab.run(code=2)
    for flags in [], ["--adapter", "judge"]:
        shown = replay(lab, *flags, code=2).out
        assert NOTHING not in shown and "BROKEN" in shown and "out of fuel" in shown

    lab.hook("agent")
    lab.run()
    assert outcomes(replay(lab, "--json")) == ["passed"]

    lab.write("fixtures/skills/one/references/notes.md", "note B")
    lab.hook("agent", "exit 1")
    lab.run(code=2)
    assert "only stale traces remain" in replay(lab, code=2).out


def test_a_missing_child_and_a_damaged_record_are_broken(lab):
    acts(lab, call("jar"), delegate("lost"))
    table = [GOOD, [{"called": "lid"}], [{"not_called": "lid"}]]
    lab.define(
        "one",
        [{"input": "Go.", "checks": checks} for checks in table],
        conditions=None,
        skill="one",
        trials=1,
    )
    lab.run(code=None)
    replayed = replay(lab, "--json", code=2)
    assert (
        outcomes(replayed) == ["broken"] * 3
        and '"lost" is missing' in replayed.json["cases"][1]["details"][0]
    )
    checked(lab, {"Go.": [{"not_called": "jar"}]})
    assert outcomes(replay(lab, "--json", code=1)) == ["failed"]  # no child could take that call back

    [record] = lab.records("trials")
    record.write_bytes(record.read_bytes().replace(b"jar", b"jam"))
    assert outcomes(replay(lab, "--json", "--epoch", "later", code=2)) == ["broken"]
    record.write_bytes(b"")
    for flags in [], ["--epoch", "later"]:
        shown = replay(lab, *flags, code=2).out
        assert NOTHING not in shown and record.name in shown and "1 broken" in shown


def test_it_needs_neither_the_agent_nor_a_fixtures_repository(lab):
    origin = lab.folder / "origin"
    origin.mkdir()
    for words in (
        "init -q -b main",
        "-c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first",
    ):
        subprocess.run(["git", *words.split()], cwd=origin, env=lab.env, check=True)
    lab.write("fixtures/cloned.yaml", f"repo: {origin}\ncommit: main")
    program = lab.folder / "bin" / "agent"
    shutil.copy(lab.folder / "bin" / "sh", program)
    lab.adapter(
        command=["agent", "{root}/agent.sh"], version_command=["agent", "{root}/agent.sh", "--version"]
    )
    checked(lab, {"Go.": GOOD}, fixture="cloned")
    lab.run()
    program.unlink()
    shutil.rmtree(origin)
    replayed = replay(lab, "--json")
    assert "(agent 1.0.0) stands in" in replayed.err
    summary = replayed.json["summary"]
    assert (summary["passed"], summary["stale"]) == (1, 0)
    shutil.rmtree(lab.results / "store" / "pins")
    summary = replay(lab, "--json").json["summary"]
    assert (summary["passed"], summary["stale"]) == (1, 1)


def test_an_ingested_trace_serves_replay_and_nothing_else(lab):
    lab.events()
    checked(lab, {"Go.": [{"called": "jar"}]})
    lab.run("ingest", "-", stdin=lines(prompt("Go."), call("jar"), message()))
    assert "stale: ingested" in replay(lab).out
    assert lab.run(code=1).paid == (1, 0)
    assert outcomes(replay(lab, "--json", code=1)) == ["failed"]
    assert outcomes(replay(lab, "--json", "--epoch", "later", code=1)) == ["failed"]  # the trial is newer


def test_the_meter_would_count_a_call():
    usage = {"type": "usage", "input_tokens": 900, "output_tokens": 40}
    meter = Meter(SimpleNamespace(run=lambda *_: JobResult(Reply([message(), usage]), [], 0)))
    meter.run(None, None)
    assert (meter.calls, meter.tokens) == (1, 940)
