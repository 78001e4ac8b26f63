"""What the release stored of checks stands only where it is right, and mending it buys no call."""

import shutil
import sys

import pytest

from tests.checks.traces import checked
from tests.support import SCRIPTS

pytestmark = pytest.mark.slow


def test_a_stored_fault_of_the_machine_does_not_stand(old_lab):
    lab = old_lab
    checked(lab, {"Go.": [{"run": f'PYTHONPATH="$LAB/site" {sys.executable} -m acme_lint'}]})
    lab.run(code=1)
    baseline, lab.scripts = lab.latest.name, SCRIPTS
    assert lab.run("--changed-only", baseline, code=2).paid == (0, 0)
    (lab.folder / "site").mkdir()
    (lab.folder / "site/acme_lint.py").touch()
    assert lab.run().paid == (0, 0)


def test_a_pass_of_a_hidden_test_is_checked_again_only_where_that_is_free(old_lab):
    lab = old_lab
    lab.write("rules.sh", "true")
    lab.write("hidden.sh", '. "$(dirname "$0")/rules.sh"')
    checked(lab, {"Go.": [{"run": "sh {root}/hidden.sh"}]})
    lab.run()
    baseline, lab.scripts = lab.latest.name, SCRIPTS
    lab.run("staleness")
    lab.write("rules.sh", "false")
    assert lab.run("--changed-only", baseline, code=1).paid == (0, 0)
    lab.write("rules.sh", "true")
    shutil.rmtree(lab.results / "store")
    assert lab.run("--changed-only", baseline).paid == (0, 0)


def test_what_the_release_masked_flips_no_check(old_lab):
    lab, env = old_lab, {"COOKIE_DOMAIN": "example.com", "MY_API_KEY": "sk-0123456789"}
    lab.hook("agent", 'say "$COOKIE_DOMAIN $MY_API_KEY"; exit')
    checks = {"A.": [{"output": {"contains": "example.com"}}], "B.": [{"output": {"not_contains": "sk-"}}]}
    checked(lab, checks)

    def scores(**options):
        lab.run(code=None, **options)
        return [cell["scores"] for cell in lab.row()["task_scores"]]

    assert scores(env=env) == [[1], [5]]
    lab.scripts = SCRIPTS
    assert scores(env=env) == [[5], [1]]
    assert scores() == [[], []]
    assert lab.calls()["agent"] == 2
