"""What is tried again, what is not, and what the store keeps of each attempt."""

import re

import pytest

from harness.adapters.protocol import Reply
from harness.graph.usage_limits import usage_limit
from tests.runs.free import free

ATTEMPT = """attempt=$(grep -c "^$role\\$" "$LAB/calls")\n"""
LIMIT = "You've hit your session limit · resets 8:30pm (Asia/Tokyo) (HTTP 429)"


@pytest.fixture
def lab(lab):
    lab.panel(a="claude-x")
    return lab


def test_an_attempt_that_is_retried_is_kept_and_counted(lab):
    lab.define(trials=2)
    lab.hook(
        "agent", '[ "$skilled" ] && mkdir "$LAB/try$EVAL_TRIAL" 2>/dev/null && { echo oops >&2; exit 1; }'
    )
    assert lab.run().paid == (6, 4)
    assert ["oops" in record.read_text() for record in lab.records("failures")] == [True, True]
    assert lab.row()["retried"] == {"with-skill": 2, "baseline": 0}


@pytest.mark.slow
def test_a_crash_before_each_hang_does_not_hide_that_it_hung_twice(lab):
    lab.use_clock()
    lab.define(trials=1, conditions={"with-skill": {"skills": ["one"]}})
    lab.hook("agent", ATTEMPT + "[ $((attempt % 2)) = 1 ] && exit 1; hang")
    assert lab.run(code=2).paid == (2, 0)
    assert "last failure: timed out" in free(lab, "list").out
    assert [lab.run(code=2).paid[0] for _ in range(2)] == [2, 0]


def test_a_passing_rate_limit_on_a_probe_costs_neither_the_run_nor_a_judge(lab):
    lab.define(trials=1)
    for role in ("probe", "judge-probe"):
        lab.hook(role, ATTEMPT + '[ $attempt = 1 ] && { echo "HTTP 429 Too Many Requests" >&2; exit 1; }')
    outcome = lab.run()
    assert (outcome.paid, outcome.probes, lab.row()["judges"]) == ((2, 2), 4, ["a"])


def test_a_usage_limit_is_tried_once_and_says_when_to_come_back(lab):
    lab.define("one")
    lab.define("two")
    lab.hook("agent", f'echo "{LIMIT}" >&2; exit 1')
    outcome = lab.run(code=2)
    assert outcome.paid == (1, 0)
    assert all("run again after 8:30pm (Asia/Tokyo)" in row["reason"] for row in lab.rows().values())

    lab.hook("probe", f'echo "{LIMIT}" >&2; exit 1')
    outcome = lab.run(code=2)
    assert (outcome.paid, outcome.probes) == ((0, 0), 1)
    assert "run again after 8:30pm" in outcome.text


@pytest.mark.slow
def test_a_judges_usage_limit_stops_only_that_judge_and_loses_no_trial(lab):
    lab.panel(a="claude-x", b="gpt-x")
    lab.define(trials=2)
    lab.hook("judge", f'[ $model = gpt-x ] && {{ echo "{LIMIT}" >&2; exit 1; }}')
    outcome = lab.run()
    assert outcome.paid == (4, 4 + 1) and "run again after 8:30pm" in outcome.text
    lab.hook("judge")
    assert lab.run().paid == (0, 4)


@pytest.mark.slow
def test_a_probe_gives_up_on_a_rate_limit_that_stays(lab):
    lab.define(trials=1)
    lab.hook("probe", 'echo "HTTP 429 Too Many Requests" >&2; exit 1')
    assert lab.run(code=2).probes == 4


@pytest.mark.parametrize(
    ("error", "when"),
    [
        ("You've hit your limit · resets 2am (Europe/Berlin)", r"after 2am \(Europe/Berlin\)"),
        ("You’ve hit your weekly limit · resets Jan 3, 9am (UTC) (HTTP 429)", r"after Jan 3, 9am \(UTC\)"),
        ("5-hour limit reached ∙ resets 2am", "after 2am"),
        ("Claude AI usage limit reached|1749924000", r"after 2025-06-1\d \d\d:\d\d \S+"),
        (
            "You've hit your usage limit. Try again in 4 days 20 hours 9 minutes.",
            "in 4 days 20 hours 9 minutes",
        ),
        (
            "You've hit your usage limit. Upgrade, or try again at Jul 5th, 2026 8:19 PM.",
            "after Jul 5th, 2026 8:19 PM",
        ),
        ("You've hit your usage limit.", "once that is lifted"),
        ("[API Error: You have exhausted your daily quota on this model.] (HTTP 429)", "tomorrow"),
        ("[API Error: You have exhausted your capacity. Your quota will reset after 14h2m5s.]", "in 14h2m5s"),
        ("Usage limit reached for a-model. Access resets at 10:57 PM GMT-3.", "after 10:57 PM GMT-3"),
        ("You have exhausted your capacity on this model. Your quota will reset after 2s.", None),
        ("Rate limit reached on requests per day (RPD). Please try again in 8.64s.", None),
        ("429: This request would exceed your account's rate limit. Please try again later.", None),
        ("Quota exceeded for 'Requests per minute' (HTTP 429)", None),
        ("429 Rate limit exceeded: free-models-per-day", "tomorrow"),
        ("mine exited with 1: the server takes 90 requests per day", None),
        ("mine exited with 1: recursion limit reached", None),
    ],
)
def test_the_wording_of_limits(error, when):
    found = usage_limit(Reply(error=error))
    assert re.search(f"run again {when} " + re.escape(f"({error})"), found) if when else found is None


def test_a_servers_long_wait_is_a_usage_limit():
    assert "run again after 20" in usage_limit(Reply(error="HTTP 429", retry_after=1e30))
    assert usage_limit(Reply(error="HTTP 429", retry_after=300)) is None
