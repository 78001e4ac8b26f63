"""Documents and pictures on their way from an agent to a judge behind an OpenAI-compatible endpoint."""

import pytest

from tests.adapters.test_openai import completion, server
from tests.documents import samples

__all__ = ["server"]
pytestmark = pytest.mark.slow


@pytest.fixture
def judged(lab, server):
    server.reply = completion("OK\nSCORE: 5\nREASON: Fine.")
    lab.adapter("openai", base_url=server.url)
    lab.configure(judges=[{"name": "j", "tool": "openai", "model": "m"}])
    lab.define(trials=1, conditions={"with-skill": {"skills": ["one"]}}, delta_threshold=None)
    memo = samples.saved(samples.word(f"<w:p>{samples.run('Desks move on Monday.')}</w:p>"))
    for name, data in {"memo.docx": memo, "torn.docx": memo[:999], "plan.png": samples.image()}.items():
        (lab.folder / name).write_bytes(data)
    lab.hook("agent", 'cp "$LAB"/*.docx "$LAB/plan.png" .')
    return lab


def test_the_judge_gets_text_a_note_and_the_picture(judged, server):
    judged.run("run")
    text, picture = server.seen[-1][2]["messages"][0]["content"]
    assert "Desks move on Monday." in text["text"] and "could not be read as a Word file" in text["text"]
    assert picture["image_url"]["url"].startswith("data:image/png;base64,")
    assert [name.split()[0] for name in judged.row()["unseen"]] == ["torn.docx"]


def test_a_picture_that_the_model_refused_is_named_in_the_row(judged, server):
    server.refusals = [(400, "this model does not support image input"), (200, None)]  # the probe comes first
    judged.run("run")
    assert any("plan.png" in name for name in judged.row()["unseen"])
    paid = len(server.seen)
    judged.run("run")
    assert len(server.seen) == paid and not judged.row().get("outdated_judgments")
