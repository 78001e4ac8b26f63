"""`tune` through the real command. The agent loads a skill whose description has the prompt's first word."""

import json
import signal

import pytest

from tests.support import wait_for

AGENT = """
echo "$EVAL_TRIAL $prompt" >> "$LAB/asked"
[ -f "$LAB/trouble.sh" ] && . "$LAB/trouble.sh"
for skill in .agents/skills/*; do
  grep -qw "${prompt%% *}" "$skill/SKILL.md" && echo '{"type":"skill_load","skill":"'${skill##*/}'"}'
done
"""
# The nth call gets the nth reply, or else the last.
WRITER = """
printf '%s\\n====\\n' "$prompt" >> "$LAB/told"
reply="$LAB/reply$(grep -c '^====$' "$LAB/told")"
[ -f "$reply" ] || reply="$LAB/reply"
cat "$reply"; exit
"""
BETTER = "Use for rope: any knot."


def prompts(topic, count, start=0):
    return [f"{topic} matter {number}x" for number in range(start, start + count)]


def replies(lab, *texts):
    (lab.folder / "told").write_text("")
    for number, text in (*enumerate(texts, 1), ("", texts[-1])):
        (lab.folder / f"reply{number}").write_text(text)


def offer(lab, *descriptions):
    replies(lab, *(f"I thought about it.\nDESCRIPTION: {one}\n" for one in descriptions))


def told(lab):
    return (lab.folder / "told").read_text()


@pytest.fixture
def lab(lab):
    lab.events()
    lab.hook("agent", AGENT)
    lab.hook("judge", WRITER)
    lab.skill("knots", "Ties things.")
    lab.activation("knots", prompts("rope", 10), prompts("wire", 10))
    lab.file = lab.root / "fixtures/skills/knots/SKILL.md"
    offer(lab, BETTER)
    return lab


def tune(lab, *flags, **options):
    return lab.run("tune", "knots", "--json", *flags, **options)


def test_a_gain_is_confirmed_on_prompts_that_the_writer_never_saw_and_applied_for_free(lab):
    before = lab.file.read_bytes()
    first = tune(lab, "--trials", 1)
    found = first.json
    assert (found["description"], found["improved"], found["before"], found["after"]) == (
        BETTER,
        True,
        0.5,
        1,
    )
    assert first.paid == (20 + 20 + 20, 1) and "At most 5 writer calls and 140 agent calls" in first.err
    assert [one for one in found["prompts"]["kept_back"] if one in told(lab)] == []
    assert [one in told(lab) for one in found["prompts"]["search"]] == [True] * 5 + [False] * 5
    assert lab.file.read_bytes() == before
    again = lab.run("tune", "knots", "--trials", 1, "--apply")
    assert (again.paid, again.probes) == ((0, 0), 0) and "Improved: the gain is beyond the noise" in again.out
    assert lab.file.read_bytes() == before.replace(b"Ties things.", json.dumps(BETTER).encode())


def test_too_few_prompts_or_none_get_the_next_step_before_any_call(lab):
    lab.activation("knots", prompts("rope", 4), prompts("wire", 4))
    few = tune(lab, code=3)
    assert "4 of 8 are kept back, and it takes 5. Add at least 2" in few.err
    lab.skill("bare")
    assert "init fixtures/skills/bare --draft" in lab.run("tune", "bare", code=3).err
    assert not lab.calls()


@pytest.mark.slow
def test_a_dry_run_writes_nothing_and_a_budget_only_pauses(lab):
    assert tune(lab, "--dry-run").json == {"dry_run": True, "agent_calls": 180, "writer_calls": 5}
    assert not lab.results.exists() and not lab.calls()
    spent = [tune(lab, "--max-calls", most, code=2) for most in (20, 10, 30)]
    assert [one.paid for one in spent] == [(20, 0), (9, 1), (30, 0)] and "not finished" in spent[0].err
    so_far = [(one.json["description"], one.json["improved"], one.json["after"]) for one in spent]
    assert so_far == [("Ties things.", False, None)] * 2 + [(BETTER, False, None)]
    assert spent[1].json["calls"]["made"] == {"agent": 9, "judge": 1} and "budget" in spent[1].json["reason"]
    assert tune(lab, "--dry-run").json["agent_calls"] == 41
    last = tune(lab, "-n", 4)
    assert (last.paid, last.json["improved"], last.json["look"]) == ((41, 0), True, 1)
    lab.run("gc", "--yes")
    lab.with_doit()
    free = lab.doit("tune", "knots", "--json")
    assert (free.paid, free.json["calls"]["reused"]) == ((0, 0), {"agent": 100, "judge": 1})


@pytest.mark.slow
def test_ctrl_c_loses_only_the_call_in_flight(lab):
    trouble = lab.folder / "trouble.sh"
    trouble.write_text('[ "$(grep -c . "$LAB/asked")" = 45 ] && touch "$LAB/held" && sleep 100')
    with lab.start("tune", "knots", "--trials", 1, "--apply") as running:
        wait_for((lab.folder / "held").exists)
        running.send_signal(signal.SIGINT)
        assert running.wait() == 130 and "Ties things." in lab.file.read_text()
    rest = tune(lab, "--trials", 1)
    assert (rest.paid, rest.json["improved"], rest.json["look"]) == ((60 - 44, 0), True, 1)


@pytest.mark.slow
def test_weak_candidates_are_dropped_early_and_leave_the_kept_back_prompts_unused(lab):
    offer(lab, "No better.", "For rope and wire.")
    outcome = tune(lab, "--candidates", 2, "--apply")
    found = outcome.json
    assert [(one["trials"], one["dropped"]) for one in found["attempts"]] == [
        (20, False),
        (5, True),
        (10, True),
    ]
    assert (found["description"], found["improved"], found["after"]) == ("Ties things.", False, None)
    assert [one for one in found["prompts"]["kept_back"] if one in (lab.folder / "asked").read_text()] == []
    assert "- No better." in told(lab) and "Ties things." in lab.file.read_text()


@pytest.mark.slow
def test_a_description_that_only_learns_the_search_prompts_is_not_improved(lab):
    lab.activation("knots", [f"topic{n} matter" for n in range(10)], prompts("wire", 10))
    offer(lab, "No better.")
    searched = tune(lab, "--candidates", 1).json["prompts"]["search"]
    offer(lab, " ".join(one.split()[0] for one in searched if "topic" in one))
    found = tune(lab, "--apply", "--trials", 1).json
    assert found["attempts"][-1]["right"] == 20
    assert (found["improved"], found["applied"], found["before"], found["after"]) == (False, [], 0.5, 0.5)


@pytest.mark.slow
def test_each_further_use_of_the_kept_back_prompts_needs_more_proof(lab):
    assert tune(lab, "--trials", 1).json["improved"]
    other = tune(lab, "--trials", 2).json
    assert (other["look"], other["p_value"], other["improved"]) == (2, 1 / 32, False)
    assert tune(lab, "--trials", 1).json["look"] == 1
    lab.activation("knots", prompts("rope", 8), prompts("wire", 8))
    refused = tune(lab, "--epoch", "again", code=3)
    assert "it takes 9, since 2 earlier tuning(s) used them" in refused.err and refused.paid == (0, 0)


@pytest.mark.slow
def test_the_split_and_the_replies_are_shared_and_stay_put(lab, tmp_path):
    lab.configure(remote=(tmp_path / "remote").as_uri())
    first = tune(lab, "--trials", 1).json["prompts"]
    lab.configure(results="elsewhere")
    assert tune(lab, "--trials", 1).paid == (0, 0)
    lab.configure(results="third")
    lab.activation("knots", prompts("rope", 13)[::-1], prompts("wire", 1, 50) + prompts("wire", 10))
    second = tune(lab, "--trials", 1).json
    assert all(set(first[side]) < set(second["prompts"][side]) for side in first) and second["look"] == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("Here you go.", "ends in no line"),
        ("DESCRIPTION: " + "rope " * 300, "has 1499 characters"),
        ("DESCRIPTION: rope\n---\nname: other", "is not one line"),
    ],
)
def test_a_bad_reply_is_asked_for_again_once_and_never_written(lab, reply, fault):
    before = lab.file.read_bytes()
    replies(lab, reply)
    failed = tune(lab, "--apply", code=2)
    assert failed.paid == (20, 2) and fault in failed.err and fault in told(lab).split("====")[1]
    assert lab.file.read_bytes() == before and not lab.records("writings")
    replies(lab, reply, "DESCRIPTION: No better.")
    assert tune(lab, "--candidates", 1).paid == (5, 2)


@pytest.mark.slow
def test_a_writer_that_gives_up_midway_loses_no_winner(lab):
    lab.activation("knots", prompts("rope", 16) + prompts("cord", 4), [])
    replies(lab, f"DESCRIPTION: {BETTER}", "No idea.")
    stopped = tune(lab, "--trials", 1, "--apply", code=2)
    assert (stopped.json["description"], stopped.json["improved"], stopped.json["applied"]) == (
        BETTER,
        False,
        [],
    )
    assert "add --candidates 1" in stopped.err
    rest = tune(lab, "--trials", 1, "--candidates", 1)
    assert (rest.paid, rest.json["improved"]) == ((20, 0), True)


@pytest.mark.slow
def test_a_dead_writer_is_found_before_any_trial(lab):
    lab.configure(writer={"tool": "judge", "model": "pen"})
    lab.hook("judge-probe", "[ $model = pen ] && exit 1")
    failed = tune(lab, code=2)
    assert failed.paid == (0, 0) and "the writer judge cannot be used" in failed.err


@pytest.mark.slow
def test_a_crash_is_no_miss_and_no_gain(lab):
    trouble = lab.folder / "trouble.sh"
    trouble.write_text("exit 1")
    assert "too many trials were undecided" in tune(lab, "--trials", 1, code=2).err
    assert told(lab) == ""
    trouble.write_text('case $prompt in *" 0x" | *" 1x") [ "${prompt%% *}" = rope ] && exit 1 ;; esac')
    found = tune(lab, "--trials", 1, code=2).json  # one of the two is on each side
    assert (found["improved"], found["reason"]) == (False, "undecided trials could decide it")
    assert found["groups"]["should_load"] == {"prompts": 4, "before": 0, "after": 1}
    assert "rope matter 0x" not in told(lab) and "rope matter 1x" not in told(lab)
    trouble.unlink()
    mended = tune(lab, "--trials", 1)
    assert (mended.paid, mended.json["improved"], mended.json["look"]) == ((2, 0), True, 1)


@pytest.mark.slow
def test_a_gain_that_is_taken_from_a_neighbour_is_none(lab):
    lab.skill("sails", "For canvas.")
    lab.activation("sails", prompts("canvas", 2), [])
    offer(lab, "For rope and canvas.")
    found = tune(lab, "--together", "--candidates", 1).json
    assert (found["improved"], found["reason"]) == (False, "it takes prompts from other skills")
    assert found["groups"]["neighbours"] == {"prompts": 1, "before": 1, "after": 0}
    assert "- sails: For canvas." in told(lab)


@pytest.mark.slow
def test_a_file_that_changed_meanwhile_is_left_alone(lab):
    lab.hook("judge", f'echo "A new line." >> "{lab.file}"\n{WRITER}')
    outcome = tune(lab, "--trials", 1, "--apply", code=2)
    assert "changed meanwhile" in outcome.err and (outcome.json["improved"], outcome.json["applied"]) == (
        True,
        [],
    )
    assert lab.file.read_text().endswith("Ties things.\n---\nBe good.\nA new line.\n")
