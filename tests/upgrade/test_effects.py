"""The release's adaptive runs buy no more rounds, though their figures are corrected."""

import pytest

from tests.graph.test_effects import BY_WORTH, SAME_PROMPT
from tests.stored.comparing import twin

pytestmark = pytest.mark.slow


def test_an_adaptive_run_on_shared_trials_stays_stopped(old_lab, tmp_path):
    old_lab.panel(a="claude-x")
    old_lab.define(tasks=SAME_PROMPT, trials=10)
    old_lab.hook(
        "agent",
        "case $skilled$EVAL_TRIAL in yes[13579]) say worth5 ;; yes*) say worth4 ;; *) say worth3 ;; esac; exit",
    )
    old_lab.hook("judge", BY_WORTH)
    old_lab.run("--adaptive")
    was, lab = old_lab.row(), twin(old_lab, tmp_path / "new")
    assert lab.run("--adaptive").paid == (0, 0)
    assert (lab.row()["status"], lab.row()["trials"]) == (was["status"], was["trials"])
    assert (was["effect"], lab.row()["effect"]) == ("helps", "inconclusive")
    lab.run("--adaptive", "--epoch", "fresh")
    assert lab.row()["trials"] > was["trials"]
