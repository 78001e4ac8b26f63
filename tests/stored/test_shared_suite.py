"""The bash harness's whole suite, bought by the release, then read and bought afresh by today's code."""

import pytest

from tests.stored.comparing import assert_kept, twin

# An activation trial waits to be stopped at its load, so that how it ends is no race.
AGENT = """
offered=$(grep -sL '^user-invocable: false' .agents/skills/*/SKILL.md | cut -d/ -f3)
if [ -f "$LAB/activating" ] && [ $((${#prompt} % 3)) != 0 ]; then
  echo '{"type":"skill_load","skill":"'"$offered"'"}'; exec sleep 600
fi
[ $(((${#prompt} + EVAL_TRIAL) % 4)) = 0 ] && skilled=
"""
JUDGE = """
case $prompt in *test*) kind=0 ;; *GOOD*) kind=1 ;; *) kind=2 ;; esac
case $model$kind in gpt-x0 | gemini-x[01]) echo "SCORE: 4"; exit ;; esac
"""
LINKING = {
    "architecture-deepening",
    "planning-cycles",
    "review-new-work",
}  # the skills that now get more files


@pytest.mark.slow
def test_it_gives_the_releases_rows_and_buys_only_the_skills_that_lacked_files(old_lab, tmp_path):
    old = old_lab
    old.use_shared_suite()
    old.events()
    old.hook("agent", AGENT)
    old.hook("judge", JUDGE)
    fresh = twin(old, tmp_path / "fresh")
    for lab in (old, fresh):
        assert lab.run("-n", 4, "eval", code=1).paid == (556, 1668)
        (lab.folder / "activating").touch()
        assert lab.run("-n", 4, code=1).paid == (241, 0)
    assert len(old.rows()) == 66
    before, after = old.rows(), fresh.rows()
    linking = {name for name in before if before[name]["skill_hash"] != after[name]["skill_hash"]}
    assert {after[name]["skill"] for name in linking} == LINKING
    assert_kept(before, after, varying=["seconds", "skill_hash"])

    listed = twin(old, tmp_path / "upgraded").run("list", "--json").json["definitions"]
    assert {line["id"] for line in listed if line["agent_calls"] + line["judge_calls"]} == linking
