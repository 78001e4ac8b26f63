"""Cutting a skill into parts, and putting it together without some."""

import os
import subprocess

import pytest

from harness.experiments.ablation.parts import Outline
from harness.suite.skills import Skill

FRONT = "---\nname: one\n# a comment\ndescription: Does things.\n---\n"
BODY = """
Opening words.

# Title

## Code

```sh
# not a heading
```

    # nor this

> # nor this

Underlined
----------

Its text.

### Nested ###

Deep text.

## Empty parent

### Only child

Last words."""


def outline(tmp_path, data, **files):
    for path, content in {"SKILL.md": data, **files}.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Outline(Skill(tmp_path, "one", [tmp_path], {}))


def text_without(found, *titles):
    removed = [index for index, part in enumerate(found.parts) if part.title in titles]
    assert len(removed) == len(titles)
    return found.without(removed)["SKILL.md"].data


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_sections_are_the_same_however_the_file_is_saved(tmp_path, encoding, end):
    def saved(text):
        return text.replace("\n", end).encode(encoding)

    found = outline(tmp_path, saved(FRONT + BODY))
    assert [(part.title, part.lines.start + 1, part.lines.stop) for part in found.parts] == [
        ("(opening text)", 7, 8),
        ("Code", 11, 20),
        ("Underlined", 21, 25),
        ("Nested", 26, 29),
        ("Only child", 32, 34),
    ]
    assert found.without([]) == found.skill.files
    assert text_without(found, "Nested") == saved(
        FRONT + BODY.replace("### Nested ###\n\nDeep text.\n\n", "")
    )


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
@pytest.mark.parametrize("removed", [[0, 2], [3], [4]])
def test_git_applies_the_diff_though_the_last_line_has_no_end(tmp_path, encoding, end, removed):
    found = outline(tmp_path / "one", (FRONT + BODY).replace("\n", end).encode(encoding))
    env = {"PATH": os.defpath, "GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    subprocess.run(["git", "apply"], input=found.diff(removed).encode(), cwd=tmp_path, env=env, check=True)
    assert (tmp_path / "one/SKILL.md").read_bytes() == found.edit(removed)["SKILL.md"]


def test_a_heading_stays_while_a_section_under_it_does(tmp_path):
    found = outline(tmp_path, FRONT + BODY)
    assert text_without(found, "Underlined").decode() == FRONT + BODY.replace("Its text.\n\n", "")
    assert text_without(found, "Only child").decode() == FRONT + BODY.partition("\n## Empty parent")[0]
    assert text_without(found, *(part.title for part in found.parts)).decode() == FRONT


def test_reference_files_and_what_still_names_them(tmp_path):
    text = FRONT + "## A\nSee [it](references/a%20b.md).\n## B\nSee forms.md.\n## C\nAll of `guides/*.md`.\n"
    documents = {"references/a b.md": "Then deep.txt", "references/deep.txt": "x", "forms.md": "x"}
    documents |= {"guides/g.md": "x", "references/used.md": "x", "references/my-forms.md": "x"}
    others = {"README.md": "forms.md", "LICENSE.txt": "x", "assets/t.md": "x", "run.py": "open('used.md')"}
    found = outline(tmp_path, text, **documents, **others)
    titles = [part.title for part in found.parts]
    assert titles == ["A", "B", "C", *sorted(documents)]

    def named(*sections):
        removed = [titles.index(title) for title in (*sections, *documents)]
        return {titles[index]: source for index, source in found.still_named(removed).items()}

    script = {"references/used.md": "run.py"}
    assert named("A", "B", "C") == script
    assert named("A", "C") == script | {"forms.md": "SKILL.md"}
    assert named("A", "B") == script | {"guides/g.md": "SKILL.md"}
    assert named("B", "C") == script | {
        "references/a b.md": "SKILL.md",
        "references/deep.txt": "references/a b.md",
    }
