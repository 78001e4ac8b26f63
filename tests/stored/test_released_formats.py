"""What a release stored opens whole in every later version, and none of it is paid for again.

If one of these fails, migrate the data or keep the old key. Never write the samples or digests again.
"""

import shutil

import pytest

from harness.adapters.registry import create
from harness.hashing import digest
from harness.suite.adapter_config import AdapterConfig
from tests.support import REPOSITORY

FREE = {"check"}  # a release did not record all that a `run` check could read, so it runs again


@pytest.fixture(params=sorted(REPOSITORY.glob("tests/data/format-*")), ids=lambda path: path.name)
def stored(request, lab):
    shutil.copytree(request.param, lab.root, dirs_exist_ok=True)
    [run] = lab.run_folders()
    return run


def verdicts(rows):
    kept = ("id", "status", "score", "delta", "skill_hash", "def_hash", "judge_hash", "env_id", "env_hash")
    return [[row[name] for name in kept] for row in rows]


def test_the_store_pays_nothing_and_serves_new_checks(lab, stored):
    assert verdicts(lab.run("--json").json["rows"]) == verdicts(lab.lines("scores.jsonl", stored))
    definition = lab.root / "definitions/one.yaml"
    new = (
        "checks:\n- called: {tool: write, by: worker}\n- run: grep -q given in.txt && grep -q made out.txt\n"
    )
    definition.write_text(definition.read_text().replace("checks:\n", new))
    assert lab.run("replay", "--json").json["summary"]["passed"] == 1
    assert lab.calls().keys() <= FREE


def test_the_run_folder_opens_without_its_store(lab, stored):
    shutil.rmtree(lab.results / "store")
    assert lab.run("staleness", stored, "--json").json["summary"]["current"] == 2
    lab.run("--changed-only", stored)
    assert verdicts(lab.lines("scores.jsonl")) == verdicts(lab.lines("scores.jsonl", stored))
    lab.run("report", stored)
    assert "GOOD answer" in (stored / "report.html").read_text()
    assert lab.calls() == {}


def test_the_bundle_carries_everything(lab, stored):
    rows = lab.lines("scores.jsonl", stored)
    shutil.rmtree(lab.results)
    lab.run("import", "bundle.tar.gz")
    assert verdicts(lab.run("--json").json["rows"]) == verdicts(rows)
    assert lab.calls().keys() <= FREE


@pytest.mark.parametrize(
    ("name", "released"),
    [
        ("claude-code", "c62afca37b77"),
        ("codex", "f9aba0c80794"),
        ("opencode", "d9fea71b52e9"),
        ("crush", "5a129a5b2c7d"),
        ("gemini", "a37cc2288d67"),
        ("kiro-cli", "2f30e659a4a9"),
        ("agy", "c432bf694ffa"),
        ("openai", "19fdecf6fff1"),
        ("local", "b7f76b8dfd46"),
    ],
)
def test_built_in_adapters_keep_their_part_of_every_key(name, released, tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"HOME": str(tmp_path), "PATH": str(tmp_path)})
    assert digest(create(AdapterConfig(type=name).named(name, tmp_path)).identity())[:12] == released
