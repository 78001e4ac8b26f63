"""What `--apply` writes: only the text in question, and only to the file that was measured."""

import pytest

from harness.authoring.applying import apply_changes
from harness.authoring.descriptions import with_description
from harness.errors import HarnessError, InputError
from harness.suite.skills import Skill

HEAD, TAIL = "---\n# kept\nname: one\n", "\nlicense: MIT\n---\ndescription: in the body\n"
LONG = "word " * 25 + "end"


@pytest.mark.parametrize(
    ("old", "new", "written"),
    [
        ("description: Old.  # why", "New.", "description: New.  # why"),
        ("description: Old\n  and more.", "Use when: x", 'description: "Use when: x"'),
        ("description: Old.", "true", 'description: "true"'),
        ("description: Old.", "Tag #1", 'description: "Tag #1"'),
        ("description:\n  Old.", "Né.", "description:\n  Né."),
        ('"description": "Old\nand more."', 'Say "hi" \\', '"description": "Say \\"hi\\" \\\\"'),
        ("description: 'Old.'", "It's new", "description: 'It''s new'"),
        ("description: |  # why\n    Old.\n\n    More.\n", LONG, f"description: |  # why\n    {LONG}\n"),
        ("description: >-\n  Old. ", LONG, f"description: >-\n  {'word ' * 18}word\n  {'word ' * 6}end"),
        ("description: Use when: not YAML\n  at all", "Use when: y", 'description: "Use when: y"'),
        ("description: Use when: x\nfor:\n  - this", "New.", "description: New.\nfor:\n  - this"),
        ("meta:\n  description: in\ndescription: Old.", "New.", "meta:\n  description: in\ndescription: New."),
    ],
)  # fmt: skip
@pytest.mark.parametrize(
    ("mark", "codec", "end"),
    [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-be", "\r")],
)
def test_only_the_description_changes(old, new, written, mark, codec, end):
    def saved(middle):
        return (mark + HEAD + middle + TAIL).replace("\n", end).encode(codec)

    assert with_description(saved(old), new, "SKILL.md") == saved(written)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("No front matter.\n", "there is no front matter"),
        ("---\nname: one\n---\n", "has no description"),
        ("---\ndescription: &both Old.\nsummary: *both\n---\n", "without another change"),
    ],
)
def test_a_front_matter_that_cannot_take_it_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        with_description(text.encode(), "New.", "SKILL.md")


@pytest.fixture
def skill(tmp_path):
    (folder := tmp_path / "one").mkdir()
    (folder / "skill.md").write_bytes(b"old")
    (folder / "notes.md").write_bytes(b"notes")
    read = Skill(folder, "one", [tmp_path], {})
    assert read.files.keys() == {"SKILL.md", "notes.md"}
    return read


def test_changes_reach_the_files_under_their_own_spelling(skill):
    assert apply_changes(skill, {"notes.md": None, "SKILL.md": b"new"})[0] == "one/notes.md"
    assert {path.name: path.read_bytes() for path in skill.path.iterdir()} == {"skill.md": b"new"}


def test_nothing_is_written_if_any_file_changed_meanwhile(skill):
    (skill.path / "notes.md").write_bytes(b"the author's")
    with pytest.raises(HarnessError, match=r"one/notes\.md changed meanwhile"):
        apply_changes(skill, {"SKILL.md": b"new", "notes.md": None})
    assert sorted(path.read_bytes() for path in skill.path.iterdir()) == [b"old", b"the author's"]
