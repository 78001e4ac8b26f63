import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support import REPOSITORY, Lab


@pytest.fixture(scope="session")
def release(pytestconfig):
    """The folder of the release's `eval-harness` and `doit`.

    EVAL_HARNESS_RELEASE names an environment that .ci/install-release made. CI sets it, and nothing is skipped
    then. Without it, the release is installed once into pytest's cache.
    """
    if named := os.environ.get("EVAL_HARNESS_RELEASE"):
        return Path(named).absolute() / "bin"
    if not shutil.which("uv") or not (REPOSITORY / ".git").exists():
        pytest.skip("needs uv and a git checkout, or EVAL_HARNESS_RELEASE")
    folder = pytestconfig.cache.mkdir("release")
    with FileLock(folder / "lock"):
        subprocess.run(["sh", REPOSITORY / ".ci/install-release", folder / "venv"], check=True)
    return folder / "venv/bin"


@pytest.fixture
def old_lab(release, tmp_path):
    """An empty lab that runs the release."""
    (tmp_path / "old").mkdir()
    lab = Lab(tmp_path / "old")
    lab.scripts = release
    return lab
