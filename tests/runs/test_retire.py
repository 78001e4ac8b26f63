import codecs
import time

import pytest

from harness.authoring.retire import with_comment
from tests.runs.free import free

NOTE = "# RETIRED 2030-01-02: why"


def test_it_moves_the_file_and_the_definition_runs_only_when_named(lab):
    lab.define("two", trials=1)
    path = lab.define(trials=1)
    before = path.read_text()
    free(lab, "retire", "one", "--why", "the baseline: does it # too")
    comment = f"# RETIRED {time.strftime('%Y-%m-%d', time.gmtime())}: the baseline: does it # too\n"
    retired = lab.root / "definitions/retired/one.yaml"
    assert retired.read_text() == before.replace("id: one\n", f"id: one\n{comment}")
    assert not path.exists()
    lab.run()
    assert list(lab.rows()) == ["two"]
    assert lab.run("eval:one").paid == (2, 6)
    assert "already retired" in free(lab, "retire", "one", "--why", "x", code=3).err


def test_it_refuses_and_changes_nothing(lab):
    path = lab.define()
    taken = lab.write("definitions/retired/one.yaml", "id: earlier\n")
    before = path.read_bytes()
    assert "already exists" in free(lab, "retire", "eval:one", "--why", "x", code=3).err
    assert 'Did you mean "one"' in free(lab, "retire", "onee", "--why", "x", code=3).err
    assert "needs a reason" in free(lab, "retire", "one", "--why", " ", code=3).err
    assert (path.read_bytes(), taken.read_text()) == (before, "id: earlier\n")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "codec"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
    ],
)
def test_encoding_and_line_ends_are_kept(mark, codec, end):
    def saved(text):
        return mark + text.replace("\n", end).encode(codec)

    edited = with_comment(saved("id: é  # own\nname: n"), "f", "2030-01-02", "why\n\nid: ü\u2028more\x1b")
    assert edited == saved(f"id: é  # own\n{NOTE}\n#\n# id: ü\n# more\nname: n")


@pytest.mark.parametrize(
    "expected",
    [
        "NOTE\nname: n\ntasks:\n  - id: inner\n",
        "# first\n---\nname: n\n'id' : a\nNOTE\n  # indented\n",
        "id: >-\n  folded\nNOTE\nname: n\n",
        'input: "one\nid: two\nthree"\nid: a\nNOTE\n',
        "NOTE\n{id: a, name: n}\n",
        "id: a\nNOTE\nbroken: [\udcff\n",
    ],
)
def test_the_comment_never_changes_what_the_file_means(expected):
    before, after = (
        expected.replace("NOTE\n", new).encode("utf-8", "surrogateescape") for new in ("", NOTE + "\n")
    )
    assert with_comment(before, "f", "2030-01-02", "why") == after


def test_an_id_on_an_unended_last_line():
    assert (
        with_comment(b"name: n\r\nid: a", "f", "2030-01-02", "why")
        == f"name: n\r\nid: a\r\n{NOTE}\r\n".encode()
    )
