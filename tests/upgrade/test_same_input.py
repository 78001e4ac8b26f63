"""The release's records outlive the mending of keys that were too fine, and of the judge that nobody named."""

import pytest

from tests.graph.test_same_input import steered
from tests.support import SCRIPTS

pytestmark = pytest.mark.slow


def test_steering_without_a_final_newline_and_litter_among_inputs(old_lab):
    steered(lab := old_lab)
    lab.write("lib/.DS_Store", b"\0")
    lab.run()
    lab.scripts = SCRIPTS
    lab.run("gc", "--keep", 1, "--yes")
    assert lab.run().paid == (0, 0)


def test_judgments_by_the_flags_model_count_until_they_are_refreshed(old_lab):
    lab = old_lab
    lab.configure(judges=None, model="base")
    lab.define(trials=1, delta_threshold=0)
    lab.hook("agent", 'case $prompt in *SCORE*) echo "SCORE: 5"; exit ;; esac')
    lab.run("--model", "small")
    lab.scripts = SCRIPTS
    done = lab.run("--model", "small")
    assert done.paid == (0, 0) and "--refresh-judgments" in done.out
    assert lab.run("--model", "small", "--refresh-judgments").paid == (2, 0)
