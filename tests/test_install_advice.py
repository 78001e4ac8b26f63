"""Nothing tells anyone to install eval-harness by its bare name, which on PyPI is someone else's package."""

import re

import pytest

from tests.support import REPOSITORY

BY_NAME = re.compile(
    r"""(?x) (?: \b(?:install|add|uvx|(?:pipx|tool)[ ]run|--from|--with)
                  (?:[ ]+-[\w-]+)* [ ]+\\?["']?  eval[-_]harness (?![\w/-]|\.\w)
                  (?=[\["'`=<>~%]|[ ]*$|[ ]+(?:-|\#|&&|run\b|init\b))    # and not a word in a sentence
                | (?<![\w/-]) eval[-_]harness (?=\[[a-z,]+\]) )
              (?!\S*[ ]*@)                                                # NAME @ URL says where it comes from
    """
)
FOLDERS = ("harness", "docs", "definitions", "fixtures", "skills", ".ci")


@pytest.mark.parametrize(
    ("line", "bare"),
    [
        ("pip install eval-harness", True),
        ("""'pip install -U "eval-harness[cluster]"'""", True),
        ("Run `uv tool install eval-harness`.", True),
        ("uvx eval-harness run", True),
        ("Install the same version of `eval-harness[cluster]`", True),
        ('pip install "eval-harness[local] @ git+https://example.com/e.git"', False),
        ('pip install "eval-harness%EXTRAS% @ $SOURCE"', False),
        ("pip install eval-harness-acme", False),
        ("Install eval-harness from a clone", False),
    ],
)
def test_the_pattern(line, bare):
    assert bool(BY_NAME.search(line)) == bare


def test_no_message_or_page_names_the_package_alone():
    paths = [*REPOSITORY.glob("*.md"), *(path for name in FOLDERS for path in (REPOSITORY / name).rglob("*"))]
    found = [
        f"{path.relative_to(REPOSITORY)}: {line.strip()}"
        for path in paths
        if path.is_file() and path.suffix not in (".pyc", ".png")
        for line in path.read_text("utf-8", "replace").splitlines()
        if "harness" in line and BY_NAME.search(line)
    ]
    assert not found
