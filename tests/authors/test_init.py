"""`init` makes the stock `doit` work, and takes nothing away."""

import tomllib

import pytest

from harness.authoring import doit_tables
from harness.authoring.editing import template
from harness.cli.main import COMMANDS, GUARDED
from tests.authors.skills import CASE, add_skill
from tests.support import REPOSITORY


def tree(root):
    return {
        path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }


def test_init_writes_what_this_repository_has():
    assert template("dodo.py.txt") == (REPOSITORY / "dodo.py").read_text("utf-8")
    ours = doit_tables.toml_tables((REPOSITORY / "pyproject.toml").read_text("utf-8"))
    assert ours == doit_tables.tables_for((*COMMANDS, *GUARDED))


@pytest.mark.slow
def test_a_skill_that_is_the_project_pays_nothing_for_init(lab):
    add_skill(lab, ".", CASE, name="knots")
    lab.write("pyproject.toml", '[project]\nname = "knots"\n')
    assert lab.run("--trials", 1).paid == (2, 6)
    before = tree(lab.root)
    lab.run("init", ".", "--ci")
    after = tree(lab.root)
    assert {path: after[path] for path in before} == before
    drafts = {
        f"definitions/{name}" for name in ("knots.yaml", "activation-knots.yaml", "definition.schema.json")
    }
    assert after.keys() - before.keys() == {
        "dodo.py",
        "doit.cfg",
        ".gitignore",
        ".github/workflows/evals.yml",
        *drafts,
    }
    assert set(lab.run("init", "knots", "--ci", "--json").json["files"].values()) == {"kept"}
    assert tree(lab.root) == after
    assert lab.doit("eval:knots.evals", "--trials", 1).paid == (0, 0)
    linted = lab.doit("lint").out
    assert linted.count("is still a draft") == 3 and "0 errors and 3 warnings" in linted


@pytest.mark.parametrize(
    ("theirs", "tables_in"),
    [
        (b'# Ours.\r\n[project]\r\nname = "x"  # kept', "pyproject.toml"),
        (
            b'[tool.doit]\nverbosity = 2\n[tool.doit.plugins.command]\nmine = "doit.cmd_help:Help"\n',
            "pyproject.toml",
        ),
        (
            b'[tool.ruff]\nfix = true\n\n[project]\nname = "x"\n\n[tool.mypy]\nstrict = true\n',
            "pyproject.toml",
        ),
        (b"[tool]\ndoit = {verbosity = 2}\n", "doit.cfg"),
    ],
    ids=["crlf", "doit tables", "split tables", "inline table"],
)
def test_an_existing_project_keeps_every_line(lab, theirs, tables_in):
    (lab.root / "eval-harness.toml").unlink()
    add_skill(lab, "tests/rope/knots")
    dodo = b"def task_greet():\n    return {'actions': ['echo hello'], 'verbosity': 2}\n"
    for name, content in {"pyproject.toml": theirs, "dodo.py": dodo, ".gitignore": b"results\n*.log"}.items():
        lab.write(name, content)
    assert "Your dodo.py was kept" in lab.run("init", "tests/rope/knots", "--adapter", "codex").out
    files = tree(lab.root)
    remaining = iter(files["pyproject.toml"].splitlines())
    assert all(line in remaining for line in theirs.splitlines())
    assert (files["pyproject.toml"].count(b"\n") == files["pyproject.toml"].count(b"\r\n")) == (
        b"\r" in theirs
    )
    assert files["dodo.py"] == dodo
    assert files[".gitignore"] == b"results\n*.log\n\n# eval-harness\n__pycache__/\n"
    assert b"harness.plugins:run" in files[tables_in] and b"loader = " in files[tables_in]
    settings = tomllib.loads(files["pyproject.toml"].decode())["tool"]["eval-harness"]
    assert settings == {"adapter": "codex", "skills": ["tests/rope"]}
    assert "activation:activation-knots" in lab.doit("list").out
    if tables_in == "doit.cfg":
        assert "hello" in lab.doit("greet").out


def test_a_later_init_adds_only_the_commands_that_are_missing(lab):
    lab.write("doit.cfg", "[GLOBAL]\nverbosity = 2\n\n[COMMAND]\nreport = mine:Report\n")
    assert "Your own doit command report was kept" in lab.run("init").out
    text = (lab.root / "doit.cfg").read_text()
    assert text.count("[COMMAND]") == text.count("report =") == text.count("lint =") == 1
    assert "[GLOBAL]\nloader = eval-harness\nverbosity = 2\n" in text


def test_a_refused_init_writes_nothing(lab):
    add_skill(lab)
    before = tree(lab.root)
    assert 'Did you mean "knots"?' in lab.run("init", "knot", code=3).err
    assert "--source must be a URL" in lab.run("init", "--ci", "--source", "eval-harness", code=3).err
    assert tree(lab.root) == before
