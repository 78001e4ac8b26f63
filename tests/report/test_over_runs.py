"""What the page says of a run that follows, completes or resumes another."""

import re

import pytest

from tests.plugin_evals import suites
from tests.report.scenario import data_of, page_of, words_of

pytestmark = pytest.mark.slow

PRICED = """echo '{"type":"usage","cost_usd":0.5}'"""
BROKEN = """grep -qs BROKEN .agents/skills/*/SKILL.md && { say "plain answer $EVAL_TRIAL"; exit; }"""


def checked(prompt, wanted="GOOD"):
    return {"input": prompt, "checks": [{"output": {"contains": wanted}}]}


@pytest.mark.parametrize("crash", ['[ "$skilled$EVAL_TRIAL$prompt" = "${skilled}2Do one 0." ] && exit 1', ""])
def test_a_retry_or_more_trials_keep_a_regression_on_the_page(lab, crash):
    lab.panel(a="claude-x")
    for name in ("one", "two"):
        lab.define(name, tasks=2)
    lab.run()
    for name in ("one", "two"):
        lab.skill(name, "BROKEN")
    lab.hook("agent", f"{crash}\n{BROKEN}")
    lab.run(code=1)
    lab.hook("agent", BROKEN)
    assert lab.run(*(() if crash else ("--trials", 4)), code=1).paid == ((1, 1) if crash else (8, 8))
    page = page_of(lab)
    assert "2 worse" in words_of(page, "changes") and page.count("<div data-pair=") == 2
    lab.skill("two")
    lab.run(code=1)
    assert "1 better" in words_of(page_of(lab), "changes")


def test_a_verdict_that_more_trials_flip_is_a_change_and_no_trial_stands_beside_itself(lab):
    lab.define(tasks=[checked("Go.")])
    lab.hook("agent", '[ $EVAL_TRIAL -gt 2 ] && { say "plain answer"; exit; }')
    lab.run("--trials", 2)
    lab.run("--trials", 4, code=1)
    page = page_of(lab)
    assert "PASS → FAIL" in words_of(page, "changes") and "<div data-pair=" not in page


def test_the_previous_run_keeps_its_mean_and_its_tasks_when_those_are_edited(lab):
    lab.define(
        tasks=[checked("Same."), checked("Same.", "spoon"), checked("Other."), checked("Gone.")], trials=1
    )
    lab.run(code=None)
    lab.define(tasks=[checked("Other."), checked("Same."), checked("Same.", "spoon")], trials=1)
    lab.run(code=1)
    page = page_of(lab)
    marks = {(one["condition"], one["task"]): one["mark"] for one in data_of(page, "one")["trials"]}
    for condition in ("previous run", "with-skill"):
        assert [marks[condition, task] for task in range(3)] == ["5", "5", "1"]
    assert "previous run 4.00 with-skill 3.67" in words_of(page, "d-one")


def test_the_cost_is_given_for_each_start_and_says_what_it_leaves_out(lab):
    lab.events()
    lab.panel(a="claude-x")
    lab.define()
    lab.hook("agent", PRICED)
    runs = lab.run("--max-calls", 2, code=2), lab.run("--skip-completed", "latest")
    words = words_of(page_of(lab), "cost")
    assert (
        re.search("Begun .* Resumed ", words) and sum(agent for agent, _ in (run.paid for run in runs)) == 6
    )
    for run in runs:
        agent, judge = run.paid
        assert f"Calls made: {agent} agent, {judge} judge." in words and f"${agent / 2:.2f}." in words
    assert (
        f"leaves out {runs[1].paid[1]} calls" in words
        and f"leaves out {runs[1].paid[1]} calls" in runs[1].out
    )


def test_an_unfinished_run_gives_no_all_clear_and_no_count_of_calls(lab):
    lab.define("a", tasks=[checked("First.")], trials=1)
    lab.define("b", tasks=[checked("Second.")], trials=1)
    lab.hook("agent", '[ "$prompt" = Second. ] && kill -9 $PPID')
    lab.run("--max-calls", 9, code=-9)  # a budget finishes one definition before the next
    page = page_of(lab)
    assert list(lab.rows()) == ["a"] and "<h1>The run did not finish</h1>" in page
    assert "unknown" in words_of(page, "cost") and "Calls made" not in words_of(page, "cost")
    assert lab.run("report", "--markdown").out.startswith("## eval-harness: The run did not finish\n")


def test_a_definition_under_two_adapters_names_each(lab):
    lab.define(tasks=[checked("Go.")], trials=1)
    lab.adapter("other", command=["sh", "{root}/agent.sh", "other"])
    lab.hook("agent", "exit 1")
    lab.run("--adapter", "other", code=2)
    lab.hook("agent", '[ "$skilled" ] && exit 1')
    lab.run("--skip-completed", "latest", code=2)
    lab.run("--skip-completed", "latest", "--adapter", "other", code=2)
    words = words_of(page_of(lab), "cost")
    assert "one mine" in words and "one other" in words
    for words in (lab.run("report", "--markdown").out, lab.run("--skip-completed", "latest", code=2).out):
        assert "one (mine)" in words and "one (other)" in words


def test_older_runs_hide_no_flip_and_more_trials_make_nothing_new(lab):
    lab.define("one", tasks=[checked("Go.")], trials=2)
    lab.hook("agent", f'{BROKEN}\n[ "$prompt" = Go. ] && [ $EVAL_TRIAL -gt 2 ] && {{ say plain; exit; }}')
    lab.skill("one", "BROKEN")
    lab.run(code=1)
    lab.skill("one")
    lab.define("two", tasks=[checked("Stay.")], trials=2)
    lab.run()
    lab.run("--trials", 4, code=1)
    words = words_of(page_of(lab), "changes")
    assert "one PASS → FAIL" in words and "BETTER" not in words and "NEW" not in words


@pytest.mark.parametrize("part", [("eval:a",), ("--max-calls", 9)])
def test_a_narrower_or_killed_run_before_hides_no_regression(lab, part):
    for name in "ab":
        lab.define(name, tasks=[checked(name)], trials=2)
    lab.run()
    for name in "ab":
        lab.skill(name, "BROKEN")
    lab.hook("agent", f'[ "$prompt" = b ] && kill -9 $PPID\n{BROKEN}')
    lab.run(*part, code=None)
    assert list(lab.rows()) == ["a"]
    lab.hook("agent", BROKEN)
    lab.run(code=1)
    assert words_of(page_of(lab), "changes").count("PASS → FAIL") == 2


def test_a_run_is_finished_only_by_a_resume_that_ends_with_all_its_rows(lab):
    def says_unfinished():
        return "did not finish" in lab.run("report", "--markdown").out

    for name in "abc":
        lab.define(name, tasks=[{"input": name, "criteria": "Good."}], trials=1)
    lab.hook("agent", '[ "$prompt" = b ] && kill -9 $PPID')
    lab.run("eval:a", "eval:b", "--max-calls", 99, code=-9)
    lab.run("eval:a", "--skip-completed", "latest")
    assert says_unfinished() and "may lack rows" in lab.run("staleness").err
    assert "may lack rows" in lab.run("--judge-only", "latest").err
    lab.hook("agent", '[ "$prompt" = c ] && kill -9 $PPID')
    lab.run("eval:b", "--skip-completed", "latest")
    assert not says_unfinished()
    lab.run("--skip-completed", "latest", code=-9)
    assert says_unfinished()


def test_a_conversation_stands_beside_its_own_past(lab):
    bad, fine = (checked("Hello.") | {"turns": [turn]} for turn in ("Bad.", "Fine."))
    lab.hook("agent", '[ "$prompt" = Bad. ] && { say plain; exit; }')
    for tasks, code in (([bad, fine], 1), ([fine], 0)):
        lab.define(tasks=tasks, trials=1)
        lab.run(code=code)
    trials = data_of(page_of(lab), "one")["trials"]
    assert [one["mark"] for one in trials if one["condition"] == "previous run"] == ["5"]


def test_fewer_of_the_same_trials_are_no_gain(lab):
    lab.panel(a="claude-x")
    lab.define(tasks=3)
    lab.hook("agent", '[ "$EVAL_TRIAL" -gt 2 ] && skilled=')
    assert "all trials are stored" not in lab.run("--trials", 6, "--adaptive").out
    lab.run("--trials", 6, code=1)
    assert "one stopped early, though all trials are stored" in lab.run("--trials", 6, "--adaptive").out
    [moved] = lab.run("compare", "--json").json["score_changes"]
    assert [one["within_noise"] for one in moved["changes"]] == [None, None]
    words = words_of(page_of(lab), "changes")
    assert "BETTER" not in words and "are some of those of the other" in words


def test_a_missing_judge_reaches_ci_and_a_later_judging_is_named(lab):
    lab.define(trials=1)
    lab.hook("judge-probe", "[ $model = gpt-x ] && exit 1")
    lab.run("--junit", "junit.xml")
    for words in ((lab.root / "junit.xml").read_text(), lab.run("report", "--markdown").out):
        assert "reduced panel, without b" in words
    lab.run("--judge-only", "latest")
    assert "scores-rejudge-" in words_of(page_of(lab), "overview")
    assert "--changed-only carries" in lab.run("--changed-only", "latest", "--refresh-judgments", code=3).err


def test_a_judge_that_comes_back_to_a_case_has_its_votes_in_a_new_folder(lab):
    lab.events()
    suites.plugin(lab)
    suites.case(lab, graders={"nice": suites.llm("Is nice.")})
    lab.hook("judge-probe", "[ $model = gpt-x ] && exit 1")
    warned, first = lab.run().err, lab.latest
    assert warned.count("was left out") == 1 and "the judge b was" in warned
    assert "some votes of b are missing" in lab.row()["warnings"]
    lab.hook("judge-probe")
    assert lab.run().paid == (0, 2) and lab.latest != first and not lab.row()["warnings"]
    assert "6 judgments" in lab.run("export", "latest", lab.folder / "bundle").out
    lab.run()
    assert len(lab.run_folders()) == 2


def test_another_writer_is_no_change_of_the_definition(lab):
    lab.define(tasks=[checked("Go.") | {"user": "Say stop.", "max_turns": 2}], trials=1)
    lab.run(code=None)
    lab.configure(writer={"tool": "judge", "model": "other"})
    [finding] = lab.run("staleness", code=1).json["findings"]
    assert finding["kinds"] == ["ENV-DRIFT"] and "writer" in finding["detail"]
