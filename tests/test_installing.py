"""Installed outside the checkout, the console script does the same job."""

import shutil
import subprocess

import pytest

from tests.support import REPOSITORY


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_reports_and_sets_up_doit(lab, source):
    if not shutil.which("uv") or not (REPOSITORY / ".git").exists():
        pytest.skip("needs uv and a git checkout")

    def uv(*args):
        subprocess.run(["uv", "--quiet", *map(str, args)], cwd=lab.folder, check=True)

    package = f"git+{REPOSITORY.as_uri()}"
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", "dist", REPOSITORY)
        [package] = (lab.folder / "dist").glob("*.whl")
    uv("venv", "venv")
    uv("pip", "install", "--python", "venv", package)
    lab.scripts = lab.folder / "venv/bin"

    lab.define()
    assert lab.run("run").paid == (6, 18)
    assert lab.row()["status"] == "PASS"
    lab.run("report")
    assert "GOOD answer" in (lab.latest / "report.html").read_text()
    lab.run("init")
    assert lab.doit("-n", 2, "--trials", 4).paid == (2, 6)
    lab.define(checks=[{"output": {"contains": "GOOD"}}], tasks=[{"input": "Hello."}])
    assert "local" in lab.run("--adapter", "local", code=2).out  # the extra is not installed, and it says so
