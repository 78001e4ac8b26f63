import pytest

from tests.runs.free import free


def kinds(outcome):
    return [finding["kind"] for finding in outcome.json["findings"]]


@pytest.mark.slow
def test_it_starts_at_the_weakest_task_and_names_the_suspects(lab):
    lab.events()
    lab.use_clock()
    lab.define(tasks=3, trials=1)
    lab.define("other", trials=1)
    lab.hook(
        "agent",
        """
        case $prompt$skilled in
          *"one 0"*) skilled=yes ;;
          *"one 1"*) skilled= ;;
          *"one 2.") say started; hang ;;
        esac
        """,
    )
    lab.hook(
        "judge", """case $model$prompt in gpt*"one 1"*) printf 'SCORE: 4\\nREASON: Fine.\\n'; exit ;; esac"""
    )
    lab.configure(require_effect=True)
    lab.run("eval:one", "-n", "1", code=1)
    lab.run("eval:other", code=None)
    found = free(lab, "explain", "one", "--json")
    assert found.json["weakest_task"] == 1
    assert kinds(found) == ["never_loaded", "high_baseline", "judges_disagree", "timeouts"]
    lab.write("fixtures/skills/one/references/notes.md", "edited\n")
    text = lab.run("explain", "eval:one")
    assert (text.paid, text.probes) == ((0, 0), 0)
    for words in (
        "Weakest task: task 1",
        "| Do one 1.",
        "a: 2. It is plain.",
        "b: 4. Fine.",
        "predates a change",
    ):
        assert words in text.out
    output = text.out.partition("output: ")[2].partition("\n")[0]
    assert (lab.root / output).read_text() == "plain answer\n"
    assert "baseline trial 1: score 2, timed out" in free(lab, "explain", "one", "--task", "2").out
    assert "has no row" in free(lab, "explain", "one", "latest", code=3).err
    assert 'Did you mean "other"' in free(lab, "explain", "othr", code=3).err


def test_rows_without_scores_give_their_cause(lab):
    lab.define(trials=1)
    lab.define("elsewhere", adapters=["crush"])
    lab.activation("one", ["Load it."], ["Not now."])
    lab.events()
    lab.hook("agent", "case $prompt in Do*) echo out of credit >&2; exit 1 ;; esac")
    lab.run(code=1)
    found = free(lab, "explain", "one", "--json")
    assert (found.json["status"], found.json["tasks"][0]["score"], kinds(found)) == (
        "ERROR",
        None,
        ["unscored"],
    )
    assert "out of credit" in found.json["findings"][0]["message"]
    assert "needs adapter: crush" in free(lab, "explain", "elsewhere").out
    out = free(lab, "explain", "activation-one").out
    assert "| Load it." in out
    assert "FN, should have loaded" in out
