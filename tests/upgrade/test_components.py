"""After an upgrade, only the trials whose agent lacked something are made again."""

import pytest

from tests.components.projects import define, skill_text, write
from tests.support import SCRIPTS

pytestmark = pytest.mark.slow
PLUGIN = {".claude-plugin/plugin.json": {"name": "office"}, "agents/checker.md": "Check."}
STEERING = {"fixtures/steering/a/rules.md": "A", "fixtures/steering/b/rules.md": "B"}


def upgrade(lab, body, treatment):
    write(
        lab, PLUGIN | STEERING | {"skills/memo/SKILL.md": skill_text("memo", body), "skills/tone.md": "Brief"}
    )
    define(lab, {"treatment": treatment, "baseline": {}})
    assert lab.run("run").paid == (2, 0)
    lab.scripts = SCRIPTS


def test_a_self_contained_skill_keeps_its_key_and_its_row(old_lab):
    upgrade(old_lab, "See ../memo/SKILL.md and ../gone.md.", {"skills": ["memo"], "steering": ["a/rules.md"]})
    old_lab.run("staleness")
    assert old_lab.run("run").paid == (0, 0)


@pytest.mark.parametrize(
    ("treatment", "reason"),
    [
        ({"skills": ["memo"]}, "memo/../tone.md added"),
        ({"steering": ["a/rules.md", "b/rules.md"]}, "steering/a/rules.md added"),
    ],
)
def test_a_trial_that_lacked_files_is_made_again_and_list_says_why(old_lab, treatment, reason):
    upgrade(old_lab, "See ../tone.md.", treatment)
    assert reason in " ".join(old_lab.run("list").text.split())
    assert old_lab.run("run").paid == (1, 0)
