"""The bash harness's whole suite, bought afresh by the release and by today's code."""

import pytest

from tests.stored.comparing import all_run_files, assert_kept, store_records, twin

# An activation trial waits to be stopped at its load, so that how it ends is no race.
AGENT = """
if [ "$(ls .agents/skills 2>/dev/null | wc -l)" = 1 ] && [ -f "$LAB/activating" ] && [ $((${#prompt} % 3)) != 0 ]; then
  echo '{"type":"skill_load","skill":"'"$(ls .agents/skills)"'"}'; exec sleep 600
fi
[ $(((${#prompt} + EVAL_TRIAL) % 4)) = 0 ] && skilled=
"""
JUDGE = 'case $model$((${#prompt} % 3)) in gpt-x0 | gemini-x[01]) echo "SCORE: 4"; exit ;; esac'


@pytest.mark.slow
def test_it_gives_the_releases_rows_and_keys(old_lab, tmp_path):
    old = old_lab
    old.use_shared_suite()
    old.events()
    old.hook("agent", AGENT)
    old.hook("judge", JUDGE)
    new = twin(old, tmp_path / "new")
    for lab in (old, new):
        assert lab.run("-n", 4, "eval", code=1).paid == (556, 1668)
        (lab.folder / "activating").touch()
        assert lab.run("-n", 4, code=1).paid == (241, 0)
    assert len(old.rows()) == 66
    assert_kept(old.rows(), new.rows(), varying=["seconds"])
    assert_kept(all_run_files(old), all_run_files(new), varying=["seconds"])
    assert store_records(old).keys() == store_records(new).keys()
