"""The repository's own examples do what they say."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("name", "file", "fault", "remedy"),
    [
        ("lost-cent", "money.py", "int(float(", "round(float("),
        ("leaking-settings", "settings.py", "dict(DEFAULTS)", "__import__('copy').deepcopy(DEFAULTS)"),
    ],
)
def test_a_fixture_fails_for_the_cause_that_its_criteria_name(tmp_path, name, file, fault, remedy):
    def run_tests(files):
        for path, text in files.items():
            (tmp_path / path).write_text(text, encoding="utf-8")
        command = [sys.executable, "-BS", "-m", "unittest"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    files = yaml.safe_load((ROOT / "fixtures" / f"{name}.yaml").read_bytes())["files"]
    assert "FAILED (failures=1)" in run_tests(files).stderr
    assert run_tests({file: files[file].replace(fault, remedy)}).returncode == 0


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    for name in "definitions", "fixtures":
        shutil.copytree(ROOT / name, folder / name)
    for name in "dodo.py", "pyproject.toml":
        shutil.copy(ROOT / name, folder)
    return folder


def download_settings():
    """The variables that a download of the model needs, and that lead to its cache."""
    kept = ("HF_", "SSL_CERT_", "REQUESTS_CA_", "CURL_CA_", "SYSTEMROOT", "TMP", "TEMP")
    env = {k: v for k, v in os.environ.items() if k.startswith(kept) or k.lower().endswith("_proxy")}
    env.setdefault(
        "HF_HOME", str(Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "huggingface"))
    )
    return env


def doit(project, *args, code=0):
    """No agent CLI can be found, but the model's cache and what a download needs stay as they are."""
    from harness.adapters.agents.local_weights import cache_folder

    env = download_settings() | dict.fromkeys(["PATH", "HOME", "USERPROFILE"], str(project.parent))
    env |= {"EVAL_HARNESS_MODELS": str(cache_folder()), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-m", "doit", *args]
    done = subprocess.run(command, cwd=project, env=env, capture_output=True, encoding="utf-8")
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def test_every_active_example_loads(project):
    listed = doit(project, "run", "--dry-run")
    assert [path.stem for path in (ROOT / "definitions").glob("*.yaml") if path.stem not in listed] == []
    assert "commit-length" not in listed


def assert_the_readmes_edit_is_caught(project):
    (project.parent / "git").symlink_to(shutil.which("git"))
    [edit] = [
        line for line in (ROOT / "README.md").read_text("utf-8").splitlines() if line.startswith("sed -i")
    ]
    commit = "git init -q && git add fixtures definitions *.* && git -c user.name=A -c user.email=a@b commit -qm Begin"
    subprocess.run(f"{commit} && {edit}", shell=True, cwd=project, check=True)
    said = doit(project, "run", "--against", "HEAD", code=1)
    assert "WORSE commit-format" in said and "1 worse, 8 untouched" in said


@pytest.mark.slow
def test_the_examples_run_once_on_the_real_model(project):
    doit(project)
    (scores,) = {path.resolve() for path in (project / "results").glob("2*/scores.jsonl")}
    rows = {row["id"]: row for row in map(json.loads, scores.read_text("utf-8").splitlines())}
    assert set(rows) == {path.stem for path in (ROOT / "definitions").glob("*.yaml")}
    assert {name: row["status"] for name, row in rows.items() if row["status"] != "SKIP"} == {
        "commit-format": "PASS",
        "changelog-entry": "PASS",
        "ticket-title": "PASS",
        "careful-arithmetic": "FAIL",
    }
    assert min(rows[name]["delta"] for name in ("commit-format", "changelog-entry")) >= 2
    assert rows["careful-arithmetic"]["delta"] < 1.5
    assert rows["careful-arithmetic"]["known_gap"]

    assert_the_readmes_edit_is_caught(shutil.copytree(project, project.with_name("edited"), symlinks=True))

    # Neither a trial nor a probe can succeed now, so the same verdicts show that none was tried.
    (project / "ctranslate2.py").write_text("raise SystemExit('the model was loaded')")
    doit(project)
    assert {path.resolve() for path in (project / "results").glob("2*/scores.jsonl")} == {scores}
    listed = doit(project, "list").splitlines()
    for name, row in rows.items():
        (line,) = [
            line for line in listed if {name, f"eval:{name}", f"activation:{name}"} & set(line.split())
        ]
        assert ("SKIP" if row["status"] == "SKIP" else "CURRENT") in line


@pytest.mark.slow
def test_ablate_finds_the_examples_one_useful_section_on_the_real_model(project):
    found = json.loads(doit(project, "ablate", "ticket-title", "--json"))
    verdicts = {part["title"]: part["verdict"] for part in found["sections"]}
    assert verdicts.pop("Format") == "needed" and list(verdicts.values()) == ["not shown"] * 4
    trimmed = found["trimmed"]
    saved = f"saves about {trimmed['tokens_saved']} of {trimmed['tokens_before']} tokens"
    assert trimmed["confirmed"] and saved in (ROOT / "docs/improving.md").read_text("utf-8")
