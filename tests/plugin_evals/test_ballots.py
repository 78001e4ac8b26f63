"""What a ballot says of the work that its judge is not shown."""

import io
from types import SimpleNamespace

import pytest
from PIL import Image

from harness.scoring.graders.ballots import ballot_for
from harness.scoring.judging import Sight
from harness.suite.model import GRADER, Check


def gif(*colours):
    first, *others = (Image.new("RGB", (8, 8), colour) for colour in colours)
    first.save(data := io.BytesIO(), "GIF", save_all=True, append_images=others)
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "is_cut"),
    [(gif("red"), False), (gif("red", "blue"), True), (b"", True)],
    ids=["still", "animated", "empty"],
)
def test_a_picture_that_is_not_shown_whole_counts_as_cut(data, is_cut):
    spec = {"type": "llm", "criteria": "Is red.", "focus": {"source": "file", "path": "made.gif"}}
    views = SimpleNamespace(require_no_abort=lambda: None, file=lambda path: data)
    assert ballot_for(Check(GRADER, spec), views, Sight(10_000, images=True), str).is_cut == is_cut
