"""What the last release stored for a skill's evals still counts, though they are read more fully."""

import json

import pytest

from tests.authors.skills import CASE, TRIGGERS, add_skill
from tests.support import SCRIPTS

pytestmark = pytest.mark.slow


def test_a_judgment_on_fewer_criteria_counts_until_it_is_refreshed(old_lab):
    lab = old_lab
    case = {
        "prompt": "Tie it.",
        "assertions": [{"text": "Loops", "pattern": "LOOP"}],
        "anti_expectations": ["Slips"],
    }
    add_skill(lab, "skills/knots", case)
    lab.configure(trials=1)
    lab.panel(a="claude-x")
    lab.hook("judge", 'printf %s "$prompt" > "$LAB/read"; echo "EXPECTATION 1: MET - a loop"')
    assert lab.run().paid == (2, 2)
    lab.scripts = SCRIPTS
    done = lab.run()
    assert done.paid == (0, 0) and "--refresh-judgments" in done.text
    assert lab.row()["score"] == 5
    assert lab.run("--refresh-judgments").paid == (0, 2)
    assert "Slips" in (read := (lab.folder / "read").read_text()) and "LOOP" in read
    assert "--refresh-judgments" not in lab.run().text
    add_skill(lab, "skills/knots", case | {"anti_expectations": ["Jams"]})
    assert lab.run().paid == (0, 2)


def test_a_trial_that_the_old_default_stopped_counts_until_more_time_is_asked_for(old_lab):
    lab = old_lab
    add_skill(lab, "skills/knots", CASE)
    lab.configure(trials=1)
    lab.panel(a="claude-x")
    lab.use_clock()
    lab.hook("agent", '[ "$skilled" ] && { say "GOOD start"; hang; }')
    assert lab.run(code=None).paid == (2, 2) and lab.row()["timeouts"] == 1
    lab.scripts = SCRIPTS
    lab.hook("agent")
    assert lab.run(code=None).paid == (0, 0)
    assert lab.run("--timeout", 600).paid == (1, 1)


def test_skills_that_are_found_deeper_take_no_id(old_lab):
    lab = old_lab
    add_skill(lab, "skills/knots", CASE)
    lab.write("evals/trigger-evals.json", json.dumps(TRIGGERS))
    add_skill(lab, "a/plugin/skills/knots", CASE)
    lab.write("a/plugin/.claude-plugin/plugin.json", '{"name": "boats"}')
    add_skill(lab, "a/plugin/skills/sails")

    def ids():
        return {line["id"] for line in lab.run("list", "--json").json["definitions"]}

    before = ids()
    lab.scripts = SCRIPTS
    assert before == {"knots.evals", "knots.trigger-evals"} and ids() == before | {"boats.knots.evals"}
