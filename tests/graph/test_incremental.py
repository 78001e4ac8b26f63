"""After any edits, an incremental run gives what a run from nothing gives."""

import random
import shutil

import pytest

# Every input moves the answer or the score, so a key that left one out would show as a different row.
AGENT = """
seen=$(cat .agents/skills/*/references/notes.md AGENTS.md data.txt 2>/dev/null | wc -c)
say "value$(( (seen + ${#prompt} + ${#1} + EVAL_TRIAL) % 5 ))"; exit
"""
JUDGE = """
v=${prompt##*value}; v=${v%%[!0-9]*}
echo "SCORE: $(( (v + ${#prompt} + ${#model}) % 5 + 1 ))"; exit
"""


def measured(lab):
    outcome = lab.run("--json", "-n", 3, code=None)
    rows = [{key: value for key, value in row.items() if key != "cost"} for row in outcome.json["rows"]]
    assert all(row["status"] in ("PASS", "FAIL") for row in rows)
    return outcome.code, rows


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 9))])
def test_an_incremental_run_equals_a_run_from_nothing(lab, seed):
    chance = random.Random(seed)

    def words():
        return "w" * chance.randint(1, 4)  # few values, so that edits get undone and trials shared

    def define(name):
        tasks = [
            {"input": words(), "criteria": words(), "ideal": words()} for _ in range(chance.randint(1, 2))
        ]
        conditions = {
            "on": {"skills": [chance.choice("ab")], "steering": ["s.md"] * chance.randint(0, 1)},
            "off": {},
        }
        extras = {
            "fixture": chance.choice(["f", None]),
            "threshold": chance.randint(1, 5),
            "trials": chance.randint(1, 2),
        }
        lab.define(name, tasks, conditions=conditions, **extras)

    edits = [
        lambda: lab.write("fixtures/steering/s.md", words()),
        lambda: lab.write("fixtures/f.yaml", f"files: {{data.txt: {words()}}}"),
        lambda: define("a"),
        lambda: define("b"),
        lambda: lab.write(f"fixtures/skills/{chance.choice('ab')}/references/notes.md", words()),
        lambda: lab.configure(model=words()),
        lambda: lab.panel(
            **{name: words() + name * 2 for name in chance.sample("xyz", chance.randint(1, 2))}
        ),
    ]
    lab.hook("agent", AGENT)
    lab.hook("judge", JUDGE)
    for change in edits:
        change()
    measured(lab)
    for _ in range(4):
        for change in chance.sample(edits, 2):
            change()
        incremental = measured(lab)
        lab.configure(results="scratch")
        assert measured(lab) == incremental
        shutil.rmtree(lab.results)
        lab.configure(results=None)
