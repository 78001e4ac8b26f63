"""No figure says more than the data, through the real commands."""

import json
import re
import shutil

import pytest

pytestmark = pytest.mark.slow

SAME_PROMPT = [{"input": "Do it.", "criteria": f"Meets rule {n}."} for n in range(6)]
# By luck, the skill's trials score 5, 4, 4 and the baseline's 4, 3, 4.
LUCKY_AGENT = "case $skilled$EVAL_TRIAL in yes1) say worth5 ;; 2) say worth3 ;; *) say worth4 ;; esac; exit"
BY_WORTH = 'for n in 1 2 3 4 5; do case $prompt in *worth$n*) echo "SCORE: $n"; exit ;; esac; done'


@pytest.fixture(autouse=True)
def one_judge(lab):
    lab.panel(a="claude-x")


def everywhere(lab, name="one"):
    """The Markdown, the page and `explain` of the latest run."""
    lab.run("report")
    page = (lab.latest / "report.html").read_text()
    return lab.run("report", "--markdown").out, page, lab.run("explain", name).out


def rejudged(lab):
    return lab.run("--judge-only", lab.latest, "--json", code=None).json["rows"][0]


def test_tasks_that_share_trials_count_once(lab):
    lab.hook("agent", LUCKY_AGENT)
    lab.hook("judge", BY_WORTH)
    lab.define(tasks=SAME_PROMPT[:1])
    lab.run()
    alone = lab.row()
    lab.define(tasks=SAME_PROMPT)
    outcome = lab.run()
    assert outcome.paid[0] == 0
    assert "on these 6 tasks, which share trials and count as 1" in outcome.out
    for row in (lab.row(), rejudged(lab)):
        assert (row["effect"], row["independent_tasks"], row["general_interval"]) == ("inconclusive", 1, None)
        for name in ("delta_interval", "pass_rate_interval", "trials_to_settle"):
            assert row[name] == pytest.approx(alone[name])
        assert row["cost"]["with-skill"]["trials"] == 3
    lab.configure(require_effect=True)
    assert "require_effect asks for helps" in lab.run(code=1).out


def test_compare_counts_shared_trials_once(lab):
    lab.define(tasks=SAME_PROMPT)
    lab.hook("agent", LUCKY_AGENT)
    lab.hook("judge", BY_WORTH)
    lab.run()
    before = lab.latest
    lab.skill("one", "Use when asked for anything.")
    lab.hook("agent", f"skilled=; {LUCKY_AGENT}")
    lab.run(code=1)
    [entry] = lab.run("compare", before, lab.latest, "--json", code=1).json["score_changes"]
    assert [change["within_noise"] for change in entry["changes"]] == [True, True]


def test_adaptive_stopping_counts_shared_trials_once(lab):
    lab.hook(
        "agent",
        "case $skilled$EVAL_TRIAL in yes[13579]) say worth5 ;; yes*) say worth4 ;; *) say worth3 ;; esac; exit",
    )
    lab.hook("judge", BY_WORTH)
    rounds = []
    for tasks in (SAME_PROMPT[:1], SAME_PROMPT[:4]):
        lab.define(tasks=tasks, trials=10)
        lab.run("--adaptive")
        rounds.append(lab.row()["trials"])
    assert rounds[0] == rounds[1] > 2


def test_an_effect_waits_for_the_scores_that_could_undo_it(lab):
    lab.define(trials=10, delta_threshold=0)
    lab.hook("judge", "case $prompt in *GOOD*) echo SCORE: 4; exit ;; esac")
    lab.hook("agent", '[ "$skilled" ] || [ $EVAL_TRIAL -le 4 ] || exit 1')
    outcome = lab.run("--junit", "junit.xml")
    row = lab.row()
    assert (row["status"], row["unscored"], row["effect"]) == ("PASS", 6, "inconclusive")
    assert row["delta_interval"] == pytest.approx([1.27, 2.73], abs=0.02)
    for shown in (outcome.out, (lab.root / "junit.xml").read_text(), *everywhere(lab)):
        assert "6 unscored trial(s) could undo it" in shown
        assert "helps:" not in shown
    lab.configure(require_effect=True)
    lab.run(code=2)

    lab.hook("agent", '[ "$skilled" ] || [ $EVAL_TRIAL -le 9 ] || exit 1')
    lab.run()
    assert (lab.row()["unscored"], lab.row()["effect"], lab.row()["effect_withheld"]) == (1, "helps", None)


def test_a_timeout_is_no_harm(lab):
    lab.use_clock()
    lab.events()
    lab.define(trials=2, tasks=2, timeout=None)
    lab.hook("agent", "say worth5; exit")
    lab.hook("judge", BY_WORTH)
    lab.run("--timeout", 30, code=1)
    before = lab.latest
    lab.skill("one", "Use when there is time.")
    lab.hook("agent", '[ "$skilled" ] && { say worth1; sleep 0.2; hang; }; say worth5; exit')
    outcome = lab.run("--timeout", 30, code=1)
    for row in (lab.row(), rejudged(lab)):
        assert (row["status"], row["delta"], row["effect"]) == ("FAIL", -4, "inconclusive")
        assert row["general_interval"][1] > 0
        assert "4 trial(s) that timed out after 30 s could decide it" in row["effect_withheld"]
    assert "hurts" not in outcome.out
    assert "--timeout SECONDS or the timeout setting" in outcome.out
    assert "noise unknown: 4 trial(s) that timed out" in lab.run("compare", before, lab.latest).out

    lab.hook("agent", "say worth5; exit")
    assert lab.run("--timeout", 60, code=1).paid[0] == 4
    assert (lab.row()["delta"], lab.row()["effect_withheld"]) == (0, None)


@pytest.mark.parametrize(
    ("event", "why"),
    [
        ('{"type":"skill_load","skill":"kit:one"}', "a baseline trial loaded the skill"),
        ("""{"type":"usage","model":"m'$skilled'"}""", "different models"),
    ],
)
def test_conditions_that_differ_in_more_than_the_skill_show_no_effect(lab, event, why):
    lab.events()
    lab.define(tasks=2, trials=2)
    lab.hook("agent", f"echo '{event}'")
    assert "PASS (no effect shown)" in lab.run().out
    for row in (lab.row(), rejudged(lab)):
        assert (row["status"], row["effect"], row["general_interval"]) == ("PASS", "inconclusive", None)
        assert why in row["effect_withheld"]
    lab.configure(require_effect=True)
    outcome = lab.run("--max-trials", 10, code=2)
    assert why in lab.row()["reason"]
    assert outcome.paid == (0, 0)


def test_conditions_with_different_installs_show_no_effect(lab):
    lab.write("fixtures/repo.yaml", 'install: cp "$LAB/library" library.txt')
    (lab.folder / "library").write_text("1.0")
    lab.define(fixture="repo")
    lab.run()
    assert (lab.row()["installs_differ"], lab.row()["effect"]) == (False, "helps")
    shutil.rmtree(lab.results / ".cache")
    (lab.folder / "library").write_text("2.0")
    lab.skill("one", "Use when asked for anything.")
    assert "install gave the conditions different files" in lab.run().out
    for row in (lab.row(), rejudged(lab)):
        assert (row["installs_differ"], row["effect"]) == (True, "inconclusive")


def test_no_effect_rests_on_work_that_no_judge_could_see(lab):
    lab.define(threshold=1, delta_threshold=-4)
    binary = r"printf '\0\1\2' >"
    lab.hook("agent", f'[ "$skilled" ] && {{ {binary} deck.key; say plain; }} || say GOOD; exit')
    lab.run()
    for row in (lab.row(), rejudged(lab)):
        assert (row["delta"], row["effect"]) == (-3, "inconclusive")
        assert "no judge could see: deck.key" in row["effect_withheld"]
    assert "no judge could see deck.key" in everywhere(lab)[2]

    lab.hook("agent", f"{binary} core.dump")
    lab.run("--epoch", "again")
    assert (lab.row()["effect"], len(lab.row()["unseen"])) == ("helps", 1)


def test_attempts_that_fail_in_one_condition_are_counted_and_warned_of(lab):
    lab.define(tasks=SAME_PROMPT[:2])
    crash_once = (
        '[ -f "$LAB/tried$skilled$EVAL_TRIAL" ] || { touch "$LAB/tried$skilled$EVAL_TRIAL"; exit 1; }'
    )
    lab.hook("agent", f'[ -z "$skilled" ] || {crash_once}')
    assert "3 attempts of with-skill failed and were retried, against 0 of baseline" in lab.run().out
    assert lab.row()["retried"] == rejudged(lab)["retried"] == {"with-skill": 3, "baseline": 0}
    assert len(lab.records("failures")) == 3

    for path in lab.folder.glob("tried*"):
        path.unlink()
    lab.hook("agent", crash_once)
    assert "retried" not in lab.run("--epoch", "again").out
    assert lab.row()["retried"] == {"with-skill": 3, "baseline": 3}


def test_a_pass_without_an_effect_says_so(lab):
    lab.define(delta_threshold=0)
    lab.hook("agent", "skilled=yes")
    out = lab.run().out
    assert lab.row()["status"] == "PASS"
    assert "delta=0.00, but no effect is shown" in out
    assert "(INCONCLUSIVE)" not in out
    markdown, page, _ = everywhere(lab)
    assert "PASS (no effect shown)" in out and "PASS (no effect shown)" in markdown
    assert "delta=0.00, but no effect is shown" in page


def test_an_error_row_claims_no_effect(lab):
    """The delta is clear whatever the last score is, but the threshold hangs on it."""
    lab.define(trials=10, threshold=4.9)
    lab.hook("agent", '[ "$skilled$EVAL_TRIAL" != yes10 ] || exit 1')
    out = lab.run(code=2).out
    for row in (lab.row(), rejudged(lab)):
        assert (row["status"], row["effect"]) == ("ERROR", "inconclusive")
    written_earlier = lab.row() | {"effect": "helps", "effect_withheld": None}
    (lab.latest / "scores.jsonl").write_text(json.dumps(written_earlier) + "\n")
    for shown in (out, *everywhere(lab)):
        assert not re.search("helps:|> helps<", shown)


def test_one_trial_of_each_task_gives_an_interval_for_other_tasks(lab):
    lab.define(tasks=3, trials=1)
    out = lab.run().out
    assert lab.row()["delta_interval"] is None
    assert lab.row()["general_interval"] == pytest.approx([0.5159, 5.4841], abs=1e-4)
    assert "on other tasks like these: 95% interval [+0.52, +5.48]\n" in out
    for shown in everywhere(lab):
        assert "+0.52, +5.48" in shown

    lab.define(tasks=2, trials=2)
    out = lab.run().out
    assert re.search(r"effect helps: .* on these tasks\n.*more tasks would help more than more trials", out)


def test_the_model_that_answered_is_named_once(lab):
    lab.events()
    lab.define("one", trials=1)
    lab.define("two", trials=1)
    lab.hook("agent", """echo '{"type":"usage","model":"small-1"}'""")
    assert lab.run().out.count("small-1") == 1
    for shown in everywhere(lab)[:2]:
        assert "Answered by small-1." in shown
    lab.define("three", trials=1)
    lab.hook("agent", """echo '{"type":"usage","model":"large-2"}'""")
    assert "Answered by small-1 (one, two); large-2 (three)." in lab.run().out


def test_a_judges_reasoning_and_its_cannot_tell_are_shown(lab):
    lab.panel(a="claude-x", b="gpt-x")
    lab.define(trials=1, delta_threshold=0)
    lab.hook(
        "judge",
        """
        case $model in
          claude-x) printf 'The menu lacks soup.\\nSCORE: 4\\nREASON: Fair.\\n' ;;
          *) printf 'SCORE: cannot tell\\nREASON: The menu is hidden.\\n' ;;
        esac; exit
    """,
    )
    lab.run()
    for shown in everywhere(lab)[1:]:
        assert "The menu lacks soup." in shown
        assert re.search("cannot tell.*The menu is hidden", shown)
    shutil.rmtree(lab.results / "store")
    assert "soup" not in lab.run("explain", "one").out
