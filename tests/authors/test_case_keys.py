"""Each key of a case is shown to the judges or named in a warning; and where its timeout and gates come from."""

import json

import pytest

import harness
from harness.suite.lint.definition_rules import asks_for_load
from harness.suite.loading import load_suite
from harness.suite.settings import load_settings
from tests.authors.skills import CASE, TRIGGERS, add_skill, entries


def test_criteria_under_any_key_reach_the_judge_and_other_keys_are_named(lab):
    assertion = {"text": "In order", "type": "ordered", "patterns": [r"EARLY\d", "LATE"], "passed": True}
    cases = [
        CASE | {"anti_expectations": ["Quotes SALARIES"], "trap": "HIDDEN", "baselineFailure": "HIDDEN"},
        {"prompt": "Park.", "expected_output": "A memo.", "evaluation_criteria": {"dated": "Gives a DATE"}},
        {"prompt": "Plan.", "assertions": [assertion]},
        {"prompt": "Send.", "execution": {"assertions": ["Names the OWNER"], "retries": 2}},
    ]
    add_skill(lab)
    lab.write("skills/knots/evals/evals.json", json.dumps({"evals": cases, "shared_rubric": "HIDDEN"}))
    lab.panel(a="claude-x")
    lab.hook("judge", 'printf %s "$prompt" >> "$LAB/read"')
    done = lab.run("--trials", 1)
    read = (lab.folder / "read").read_text()
    for shown in ("Quotes SALARIES", "Gives a DATE", r'"EARLY\d", "LATE"', "Names the OWNER"):
        assert shown in read
    assert "HIDDEN" not in read and "passed" not in read
    assert '"trap", "baselineFailure", "execution.retries"' in done.text and '"shared_rubric"' in done.text


@pytest.mark.parametrize(
    "value", ["MARK", ["MARK"], {"a": "MARK"}, [{"text": "a", "b": "MARK"}]], ids=range(4)
)
def test_no_key_is_dropped(lab, value):
    keys = "hints input context fixture grading_notes must_ask negativeExpectations expected_files assertions x.y"
    add_skill(lab, "skills/knots", *(CASE | {key: value} for key in keys.split()))
    definition = entries(lab)["knots.evals"]
    for key, task in zip(keys.split(), definition.tasks, strict=True):
        is_shown = "MARK" in f"{task.criteria}{task.expectations}"
        assert is_shown != any(f'"{key}"' in warning for warning in definition.warnings), key


def test_a_count_is_neither_said_to_the_agent_nor_judged(lab):
    cases = CASE, CASE | {"turns": 3, "max_failures": 0}, CASE | {"turns": "3", "ideal_answer": 42}
    add_skill(lab, "skills/knots", *cases)
    definition = entries(lab)["knots.evals"]
    plain, counted, meant = definition.tasks
    assert counted._replace(name=plain.name, line=plain.line) == plain
    assert any('"turns", "max_failures"' in warning for warning in definition.warnings)
    assert meant.conversation.turns == ("3",) and "Ideal answer: 42" in meant.criteria


def test_the_flag_beats_a_definition_which_beats_the_settings(lab):
    def options(**flags):
        suite = load_suite(load_settings(lab.root, flags))
        return {entry.id: (entry.timeout, entry.threshold, entry.delta_threshold) for entry in suite.entries}

    lab.define("plain", delta_threshold=None)
    lab.define("own", timeout=120, threshold=4, delta_threshold=0)
    add_skill(lab, "skills/a", CASE)
    add_skill(lab, "skills/b")
    own = {"evals": [CASE], "triggers": TRIGGERS, "eval_harness": {"timeout": 120, "threshold": 4}}
    lab.write("skills/b/evals/evals.json", json.dumps(own))
    usual = dict.fromkeys(("own", "plain", "b.evals", "b.evals.triggers"), (120, 4, 0))
    assert options() == usual | {"a.evals": (600, 4, 0)}
    lab.configure(timeout=900, threshold=3.5, delta_threshold=1)
    assert options() == usual | {"plain": (900, 3.5, 1), "a.evals": (900, 3.5, 1), "b.evals": (120, 4, 1)}
    assert {timeout for timeout, _, _ in options(timeout=30).values()} == {30}


@pytest.mark.slow
def test_the_timeout_flag_is_checked_and_recorded(lab):
    lab.define(trials=1)
    lab.panel(a="claude-x")
    lab.run("--timeout", 77)
    assert lab.row()["inputs"]["definition"]["timeout"] == "77"
    lab.run("staleness")
    assert "a number of seconds above 0" in lab.run("--timeout", "0", code=3).err
    with pytest.raises(harness.UsageError, match="timeout"):
        harness.plan(project=lab.root, timeout=-1)


@pytest.mark.parametrize(
    ("statement", "asks"),
    [
        ("The knots skill was invoked", True),
        ("Loads the skill before answering", True),
        ("Uses the `knots` skill", True),
        ("Reads SKILL.md first", True),
        ("The skill should not trigger.", True),
        ("Follows the skill's order of steps", False),
        ("Writes a SKILL.md with a description", False),
        ("Invokes Skill(sails) next", False),
        ("Loads the CSV file", False),
        ("Recommends the sails skill for rigging", False),
    ],
)
def test_what_counts_as_asking_for_a_load(statement, asks):
    assert asks_for_load(statement, ["knots"]) is asks


def test_lint_takes_any_script_in_a_name_and_leaves_examples_alone(lab):
    skill = add_skill(lab, "skills/nœud-结", CASE)
    lab.write("skills/nœud-结/references/bends.md", "")
    with (skill / "SKILL.md").open("a") as file:
        file.write("- Examples: `references/tax.md`\n- Point to it, e.g. see `references/aws.md`.\n")
    assert lab.run("lint", "--json").json["findings"] == []


def test_a_sort_of_cases_beside_triggers_is_run_and_a_flood_of_warnings_is_counted(lab):
    add_skill(lab)
    cases = [CASE | {"prompt": f"Tie knot {number}.", "setup": "a boat"} for number in range(9)]
    lab.write(
        "skills/knots/evals/evals.json", json.dumps({"trigger_evals": TRIGGERS, "behavior_evals": cases})
    )
    listed = lab.run("list", "eval", "--trials", 1)
    assert "18 agent" in listed.out
    assert listed.err.count("is not applied") == 5 and "has 4 more warnings" in listed.err
    assert lab.run("lint").text.count("is not applied") == 9
