"""`init --draft`, and the drafts that still say TODO."""

import json

import pytest
import yaml

METHOD = "Pass the working end under the standing part twice."
TASK = {
    "input": "Moor this boat:\n  length: 5 m\n",
    "expectations": ["The knot holds under a changing load."],
}
CASES = {
    "tasks": [TASK, TASK | {"input": "yes"}],
    "should_fire": ["My dinghy keeps drifting off.", "结绳怎么打? {root} #1"],
    "near_misses": ["How fast is 12 knots?", "null"],
}


@pytest.fixture
def lab(lab):
    lab.write("fixtures/skills/knots/SKILL.md", f"---\nname: knots\ndescription: Ties rope.\n---\n{METHOD}\n")
    lab.write("fixtures/skills/knots/evals/notes.txt", "An answer key.")
    lab.hook("judge", 'echo "$prompt" > "$LAB/told"; cat "$LAB/reply"; exit')
    reply(lab, CASES)
    return lab


def reply(lab, cases):
    text = (
        cases if isinstance(cases, str) else f"Use {{braces}}.\n```json\n{json.dumps(cases, indent=1)}\n```\n"
    )
    (lab.folder / "reply").write_text(text, "utf-8")


def written(lab, name):
    return yaml.safe_load((lab.root / f"definitions/{name}.yaml").read_text("utf-8"))


@pytest.mark.slow
def test_a_draft_that_says_todo_is_skipped_and_the_writer_fills_it_in(lab):
    lab.run("init", "knots")
    assert (lab.run(code=2).paid, {row["skipped_for"] for row in lab.rows().values()}) == ((0, 0), {"draft"})
    drafted = lab.run("init", "knots", "--draft", "--json")
    assert drafted.paid == (0, 1) and drafted.json["files"]["definitions/knots.yaml"] == "wrote"
    assert (written(lab, "knots")["tasks"], written(lab, "knots")["tags"]) == (
        CASES["tasks"],
        ["model-written"],
    )
    prompts = [
        (task["input"], task["expect_activation"]) for task in written(lab, "activation-knots")["tasks"]
    ]
    assert prompts == [(one, side == "should_fire") for side in list(CASES)[1:] for one in CASES[side]]
    told = (lab.folder / "told").read_text()
    assert METHOD in told and "notes.txt" not in told


@pytest.mark.slow
def test_the_authors_work_is_kept_and_a_reply_is_paid_for_once(lab):
    assert lab.run("init", "knots", "--draft", "--dry-run", "--json").json["writer_calls"] == 1
    assert not lab.results.exists() and not (lab.root / "dodo.py").exists()
    assert lab.run("init", "knots", "--draft", "--max-calls", 0, code=2).paid == (0, 0)
    assert lab.run("init", "knots", "--draft").paid == (0, 1)
    assert lab.run("lint", "--json").json["findings"] == []
    own = lab.define("knots").read_bytes()
    (lab.root / "definitions/activation-knots.yaml").unlink()
    lab.run("gc", "--yes")
    again = lab.doit("init", "knots", "--draft", "--json")
    assert again.paid == (0, 0) and again.json["files"]["definitions/activation-knots.yaml"] == "wrote"
    assert (lab.root / "definitions/knots.yaml").read_bytes() == own
    assert lab.run("init", "knots", "--draft", "--epoch", "new").paid == (0, 0)


@pytest.mark.slow
def test_requests_that_give_the_method_away_are_left_out(lab):
    leaks = [TASK | {"input": f"Moor it. {METHOD}"}, TASK | {"input": f"Moor it. {TASK['expectations'][0]}"}]
    named = [*CASES["should_fire"], "Use the knots skill.", "my dinghy keeps drifting off"]
    reply(lab, CASES | {"tasks": CASES["tasks"] + leaks, "should_fire": named})
    notes = "\n".join(lab.run("init", "knots", "--draft", "--json").json["notes"])
    for fault in (
        "copies words from the skill",
        "tells what is expected",
        "names the skill",
        "is there twice",
    ):
        assert fault in notes
    assert (written(lab, "knots")["tasks"], len(written(lab, "activation-knots")["tasks"])) == (
        CASES["tasks"],
        4,
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cases", "fault"),
    [
        ("I would rather not.", "no whole JSON object"),
        (json.dumps(CASES)[:-20], "no whole JSON object"),
        ("x" * 100_001, "the limit is 100000"),
        ({"tasks": [TASK]}, '"should_fire" is missing'),
        (CASES | {"tasks": [TASK | {"input": METHOD}]}, "copies words from the skill"),
        (CASES | {"near_misses": ["half \ud800 a pair"]}, "not valid"),
    ],
    ids=range(6),
)
def test_a_bad_reply_is_asked_for_again_once_and_never_written(lab, cases, fault):
    reply(lab, cases)
    failed = lab.run("init", "knots", "--draft", code=2)
    assert failed.paid == (0, 2) and fault in failed.err and fault in (lab.folder / "told").read_text()
    assert not (lab.root / "definitions").exists() and not lab.records("writings")


@pytest.mark.slow
def test_a_task_that_is_about_a_todo_still_runs(lab):
    lab.hook("judge")
    lab.define(
        "knots", trials=1, tasks=[{"input": "TODO: a bug in the parser. Fix it.", "criteria": "No TODO."}]
    )
    assert lab.run().paid == (2, 6)
    lab.skill("sails")
    lab.run("init", "sails")
    assert lab.run().paid == (0, 0) and "sails" not in lab.run("deferred").out


@pytest.mark.slow
def test_a_long_skill_is_cut_to_what_the_writer_can_read(lab):
    lab.skill("knots", "Ties rope. " + "More. " * 2000)
    for path in ("scripts/tie.sh", *(f"a/b/{number}" for number in range(60))):
        lab.write(f"fixtures/skills/knots/{path}", "x")
    lab.adapter("judge", max_prompt_chars=6000)
    lab.run("init", "knots", "--draft")
    told = (lab.folder / "told").read_text()
    assert len(told) < 6000 and "more characters are left out" in told and "scripts/tie.sh" in told


def test_a_writer_that_is_not_installed_is_given_no_time(lab):
    lab.configure(writer={"tool": "claude-code"})
    failed = lab.run("init", "knots", "--draft", code=2)
    assert "Drafting takes 1 writer call.\n" in failed.out and "cannot be used" in failed.err
