"""Agents and models side by side, the judge that nobody named, and the price before paying."""

import os
import pty

import pytest

import harness
from harness.graph.session import Calls


@pytest.mark.slow
def test_each_cell_is_an_ordinary_run_under_one_panel(lab):
    lab.configure(judges=None, model="base", trials=2)
    lab.adapter("other", command=["sh", "{root}/agent.sh", "{model}", "other"])
    lab.define(delta_threshold=0)
    script = """
        case $prompt in *SCORE*)
          echo "$*" >> "$LAB/judged"
          case $prompt in *GOOD*) echo "SCORE: 5" ;; *) echo "SCORE: 1" ;; esac; exit ;;
        esac
        [ "$1" = large:v2 ] && skilled=yes
    """
    lab.hook("agent", script)
    cells = "mine:small,mine:large:v2", "--matrix", "other"
    assert lab.run("list", "--matrix", *cells, "--json").json["agent_calls"] == 12
    done = lab.run("--matrix", *cells, "--json", "--junit", "results/junit.xml")
    found = [(cell["adapter"], cell["model"], cell["rows"][0]["delta"]) for cell in done.json["cells"]]
    assert found == [("mine", "small", 4), ("mine", "large:v2", 0), ("other", "base", 4)]
    assert len({cell["run"] for cell in done.json["cells"]}) == 3
    assert "1.00 -> 5.00 helps PASS 5.00 -> 5.00 not needed" in " ".join(done.err.split())
    assert set((lab.folder / "judged").read_text().splitlines()) == {"base"}
    assert "eval.mine:small" in (lab.results / "junit.xml").read_text()
    again = lab.run("--adapter", "other", "--adapter", "mine", "--model", "small")
    assert again.paid == (0, 0) and "use run --matrix" in again.err


@pytest.mark.slow
def test_a_budget_covers_all_cells_and_bad_cells_are_refused_first(lab, monkeypatch):
    lab.define(trials=1)
    assert sum(lab.run("--matrix", "mine:a,mine:b", "--max-calls", 10, code=2).paid) == 10
    for words, cause in (
        (["mine:c,mien"], "Did you mean"),
        (["mine:c,"], "ADAPTER[:MODEL]"),
        (["mine", "--model", "c"], "not allowed"),
    ):
        done = lab.run("--matrix", *words, code=3)
        assert cause in done.err and done.paid == (0, 0)
    monkeypatch.setattr("os.environ", lab.env)
    result = harness.run(project=lab.root, matrix=["mine:a", "mine:b"])
    assert ([cell.model for cell in result.cells], sum(result.calls.made.values())) == (["a", "b"], 6)


def test_a_judge_that_can_only_follow_the_flag_is_named(lab):
    lab.configure(judges=None)
    lab.define(trials=1)
    assert "small is the judge too" in lab.run("--model", "small", "--max-calls", 0, code=2).err


@pytest.mark.slow
def test_list_prices_what_it_can(lab):
    lab.events()
    usage = """echo '{"type":"usage","cost_usd":0.5}'"""
    lab.hook("agent", f"case $prompt in Do*) {usage} ;; esac")
    lab.define(trials=1)
    lab.activation("one", ["Write it."], [])
    lab.run(code=1)
    lab.write("fixtures/skills/one/more.md", "More.\n")
    listed = lab.run("list", "--json").json
    assert (listed["expected"]["agent"]["cost_usd"], listed["known_cost_usd"], listed["unpriced_calls"]) == (
        1,
        1,
        3,
    )
    assert "at least $1.00, which leaves out 3 of the 5 calls" in lab.run("list").out


@pytest.mark.slow
def test_the_total_cost_says_how_many_calls_it_leaves_out(lab):
    lab.events()
    lab.panel(a="claude-x")
    lab.define(trials=1)
    lab.hook("agent", """[ "$1" = priced ] && echo '{"type":"usage","cost_usd":0.5}'""")
    done = lab.run("--matrix", "mine:priced,mine:free", "--json")
    assert (done.paid, done.json["calls"]["cost_usd"], done.json["calls"]["unpriced"]) == ((4, 4), 1, 6)
    assert done.err.endswith("$1.00.\nThat leaves out 6 calls whose cost was not reported.\n")


@pytest.mark.slow
def test_a_very_large_first_run_asks_at_a_terminal(lab):
    lab.define(trials=100)
    ours, theirs = pty.openpty()
    with lab.start(stdin=theirs, stderr=theirs) as run:
        os.write(ours, b"n\n")
        run.communicate(timeout=60)
    said = os.read(ours, 10_000).decode()
    os.close(ours), os.close(theirs)
    assert "This run makes 800 calls" in said and run.returncode == 2 and lab.calls() == {}


def test_the_totals_keep_what_a_cluster_lost():
    cell = Calls({"agent": 3, "judge": 1}, cost_usd=0.5, on_cluster={"lost": 1, "repeated": 0})
    total = (Calls() + cell + cell).to_json()
    assert (total["made"]["agent"], total["cost_usd"], total["lost"], total["repeated"]) == (6, 1, 2, 0)
