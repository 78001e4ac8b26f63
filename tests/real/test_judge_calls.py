"""What reaches a judge's model through each real CLI, and what comes back."""

import base64
import io

import pytest
from PIL import Image as Pillow

from harness.adapters.protocol import Image
from tests.real.clis import CLAUDE_CODE, CODEX, OPENCODE
from tests.real.machine import observed
from tests.real.model_server import Say

pytestmark = pytest.mark.slow


def picture(colour, kind):
    Pillow.new("RGB", (8, 8), colour).save(data := io.BytesIO(), kind)
    return Image(f"image/{kind}", data.getvalue())


@pytest.mark.parametrize("cli", [CLAUDE_CODE, CODEX, OPENCODE], ids=lambda cli: cli.name)
def test_pictures_reach_the_model_in_their_order(cli, machine_with):
    machine = machine_with(cli)
    images = picture("red", "png"), picture("blue", "jpeg"), picture("green", "png")
    assert observed(machine.call("Grade these.", role="judge", images=images)).answer == "OK"
    turn = machine.model.turns[-1]
    places = [turn.text.index(base64.b64encode(image.data).decode()) for image in images]
    assert places == sorted(places) and "Grade these." in turn.said
    assert set(turn.tools) <= cli.judge_tools


@pytest.mark.parametrize("cut", [False, True])
def test_a_reply_that_stops_at_the_limit_of_tokens_is_known_as_cut(machine, cut):
    machine.model.script = lambda turn: Say("SCORE: 5", cut=cut)
    reply = machine.call("Grade this.", role="judge")
    said = [event for event in reply.events if event["type"] == "message"]
    assert bool(reply.error or said[-1].get("truncated")) == cut
