"""What the release bought through an OpenAI-compatible endpoint still counts."""

import pytest

from tests.adapters.test_openai import completion, server
from tests.support import SCRIPTS

__all__ = ["server"]
pytestmark = pytest.mark.slow


def test_an_upgrade_and_the_settings_of_a_judges_sight_buy_nothing(old_lab, server):
    server.reply = completion("OK\nSCORE: 4\nREASON: Fine.")
    old_lab.adapter("openai", base_url=server.url, max_tokens=500)
    old_lab.configure(adapter="openai", judges=[{"name": "j", "tool": "openai", "model": "m"}])
    old_lab.define(trials=1, delta_threshold=None)
    old_lab.run("run")
    paid, old_lab.scripts = len(server.seen), SCRIPTS
    old_lab.run("run")
    old_lab.adapter("openai", images=False, max_prompt_chars=50_000)
    old_lab.run("run")
    assert paid == len(server.seen) >= 4
