"""Does the skill load when it should? And which skill takes another's prompts?"""

import json
import re
from collections import Counter

import pytest

from tests.adapters.recorded import STREAMS
from tests.support import alive

LOAD = """load() { echo '{"type":"skill_load","skill":"'$1'"'"$2"'}'; }\n"""


@pytest.fixture
def lab(lab):
    lab.events()
    return lab


def results(lab):
    return {line["input"]: line["result"] for line in lab.lines("activation.jsonl")}


def test_results_rates_gates_and_advice(lab):
    lab.skill("cards", "Use when asked to write a recipe card.")
    lab.activation(
        "cards", ["Write a card", 'A "card" please', "Write up my soup"], ["Sort this", "Discard it"]
    )
    lab.activation("quiet", ["Hello"], [])
    lab.hook("agent", LOAD + "case $prompt in *card*) load cards ;; esac")
    outcome = lab.run("activation", code=1)
    assert outcome.paid == (6, 0)
    assert Counter((line["skill"], line["result"]) for line in lab.lines("activation.jsonl")) == {
        ("cards", "TP"): 2,
        ("cards", "FN"): 1,
        ("cards", "TN"): 1,
        ("cards", "FP"): 1,
        ("quiet", "FN"): 1,
    }
    cards, quiet = lab.rows().values()
    assert (cards["reason"], cards["true_positive_rate"]) == ("FPR 1/2 > 0.2", 2 / 3)
    assert cards["true_positive_rate_interval"] == pytest.approx([0.2077, 0.9385], abs=1e-4)
    assert quiet["false_positive_rate"] is None
    summary = json.loads((lab.latest / "summary.json").read_text())
    assert [summary[key] for key in ("total", "tp", "fn", "tn", "fp", "verdict")] == [6, 2, 2, 1, 1, "FAIL"]
    assert lab.lines("activation-unscored.jsonl") == []
    for words in ("FN  Write up my soup", "the description lacks: soup", "too broad", "Activation overall"):
        assert words in outcome.out
    assert "nothing fired at all" in quiet["advice"][0]

    assert lab.run("activation:activation-cards", env={"ACTIVATION_FPR_GATE": "0.5"}).paid == (0, 0)
    assert "ACTIVATION_TPR_GATE" in lab.run(env={"ACTIVATION_TPR_GATE": "most"}, code=3).err
    assert lab.run("activation:activation-quiet", "--trials", 2, code=1).paid == (1, 0)


def test_a_load_anywhere_counts_and_ends_the_trial(lab):
    """Not the first call, not the root's, and from a real skill folder."""
    lab.activation("cards", ["late", "crash"], ["mention"], timeout=60)
    lab.hook(
        "agent",
        LOAD
        + """
        [ -f .agents/skills/cards/SKILL.md ] || exit 1
        echo '{"type":"tool_call","id":"c","name":"bash","args":{"command":"ls .agents/skills/cards"}}'
        load other
        case $prompt in
          late) echo '{"type":"delegate","child":"w"}'; echo $$ > "$LAB/pid"; load cards ',"run":"w"'; sleep 600 ;;
          crash) load cards; exit 1 ;;
        esac
    """,
    )
    lab.run()
    assert results(lab) == {"late": "TP", "crash": "TP", "mention": "TN"}
    assert lab.row()["timeouts"] == 0
    assert not alive((lab.folder / "pid").read_text())


def test_crashes_and_timeouts_are_undecided(lab):
    lab.use_clock()
    lab.activation("cards", ["yes", "slow"], ["no", "crash"])
    lab.hook(
        "agent",
        LOAD + "case $prompt in yes) load cards ;; slow) say thinking; hang ;; crash) exit 1 ;; esac",
    )
    lab.run(code=2)
    assert results(lab) == {"yes": "TP", "no": "TN"}
    assert [line["input"] for line in lab.lines("activation-unscored.jsonl")] == ["slow", "crash"]
    assert (lab.row()["status"], lab.row()["unscored"], lab.row()["false_positive_rate"]) == ("ERROR", 2, 0)
    lab.hook("agent")
    assert lab.run().paid == (1, 0)  # the slow one cannot change the verdict, and waits for a longer timeout
    assert "1 undecided, which could not change it" in lab.row()["reason"]


def test_an_adapter_that_cannot_see_loads_is_not_paid(lab):
    lab.adapter(output="text")
    lab.activation("cards", ["yes"], ["no"])
    assert lab.run(code=2).paid == (0, 0)
    assert "cannot see skill loads" in lab.row()["reason"]
    assert (lab.lines("activation.jsonl"), len(lab.lines("activation-unscored.jsonl"))) == ([], 2)


def test_a_skill_that_the_cli_says_it_lacks_is_undecided(lab):
    """The recording's list of skills has jar-safety, and not cards."""
    program = lab.folder / "bin/claude"
    recorded = (STREAMS / "claude-code/crew/stdout.jsonl").read_text()
    answer = json.loads(recorded.splitlines()[-1])["result"]
    (lab.folder / "stream").write_text(recorded.replace(answer, "OK"))
    program.write_text('#!/bin/sh\n[ "$1" = --version ] && echo 2.1.0 || cat "$LAB/stream"\n')
    program.chmod(0o755)
    lab.activation("cards", [], ["no"])
    lab.activation("jar-safety", ["yes"], [])
    lab.run("--adapter", "claude-code", code=2)
    cards, jars = lab.rows().values()
    assert (cards["status"], cards["tn"], jars["status"]) == ("ERROR", 0, "PASS")
    assert "does not have cards" in cards["reason"]


@pytest.mark.slow
def test_results_do_not_depend_on_the_number_of_workers(lab):
    for name in ("a", "b"):
        lab.activation(name, [f"yes {n}" for n in range(6)], [f"no {n}" for n in range(4)])
    lab.hook("agent", LOAD + 'sleep 0.02; case $prompt in yes*) load "$(ls .agents/skills)" ;; esac')
    before = sorted(lab.root.rglob("*"))
    lab.run("-n", 1)
    alone = lab.lines("activation.jsonl")
    assert lab.run("-n", 10, "--epoch", "again").paid == (20, 0)
    assert lab.lines("activation.jsonl") == alone
    assert [path for path in sorted(lab.root.rglob("*")) if "results" not in path.parts] == before


def test_broken_front_matter_warns_and_is_installed_unchanged(lab):
    lab.activation("cards", ["Some cooking notes"], [])
    skill = lab.write(
        "fixtures/skills/cards/SKILL.md", b"---\r\nname: cards\r\ndescription: Use when: cooking.\r\n---\r\n"
    )
    lab.hook("agent", 'cp .agents/skills/cards/SKILL.md "$LAB/installed"')
    out = lab.run(code=1).out
    assert "cards/SKILL.md:3" in out
    assert "Some agents will skip" in out
    assert "the description lacks: notes" in out
    assert (lab.folder / "installed").read_bytes() == skill.read_bytes()


@pytest.mark.slow
def test_collisions(lab):
    lab.activation("cards", ["kept", "stolen", "shared", "ignored"], ["never asked"])
    lab.skill("greedy")
    lab.hook(
        "agent",
        LOAD
        + """
        [ -d .agents/skills/greedy ] || exit 1
        case $prompt in kept) load cards ;; stolen) load greedy ;; shared) load greedy; load cards ;; esac
    """,
    )
    shown = lab.run("collisions", "--dry-run")
    assert shown.paid == (0, 0)
    assert "With 2 skills installed together: 4 agent calls" in shown.out
    outcome = lab.run("collisions")
    assert outcome.paid == (4, 0)
    assert "greedy took a prompt of cards: stolen" in outcome.out
    again = lab.run("collisions", "--json")
    assert again.paid == (0, 0)
    assert again.json["rows"] == [
        {"skill": "cards", "prompts": 4, "taken_by": {"cards": 2, "greedy": 1}, "none": 1, "undecided": 0}
    ]
    assert lab.run("collisions", "--gate", code=1).paid == (0, 0)
    lab.run(code=2)  # alone, this agent crashes
    lab.run("report")
    assert "Taken by greedy" in re.sub(r"<[^>]*>", "", (lab.latest / "report.html").read_text())


@pytest.mark.slow
def test_the_collisions_gate_passes_only_on_evidence(lab):
    lab.activation("cards", ["one", "two"], [])
    lab.skill("greedy")
    lab.hook("agent", LOAD)
    assert lab.run("collisions", "--gate", "--max-cost", 1, code=2).paid == (1, 0)  # of unknown cost
    assert "no skill loaded" in lab.run("collisions", "--gate", "-y", code=2).out
    assert lab.run("collisions").paid == (0, 0)
    lab.hook("agent", f"{LOAD}\nload cards")
    assert lab.run("collisions", "--gate", "--epoch", "mended").paid == (2, 0)
    lab.hook("agent", f"{LOAD}\ncase $prompt in one) load cards ;; two) load games:greedy ;; esac")
    assert "greedy took a prompt of cards" in lab.run("collisions", "--gate", "--epoch", "plugin", code=1).out


@pytest.mark.slow
def test_doctor(lab):
    lab.versioned("3.1.4")
    outcome = lab.run("doctor")
    assert outcome.probes == 0
    assert "agent 3.1.4" in outcome.out
    assert "not installed (not on PATH)" in outcome.out
    lab.hook("judge-probe", "[ $model = gpt-x ] && exit 1")
    answers = {
        (line["adapter"], line["model"]): line["answers"]
        for line in lab.run("doctor", "--probe", "--json").json["adapters"]
    }
    assert [
        answers[key] for key in (("mine", None), ("judge", "gpt-x"), ("codex", None), ("local", None))
    ] == [True, False, None, None]
    lab.run("doctor", "--probe", "--adapter", "codex", code=2)
