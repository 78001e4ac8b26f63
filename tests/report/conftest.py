import shutil

import pytest

from tests.report import workshop
from tests.report.scenario import play
from tests.support import Lab


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """The scenario with its page written. Tests that change anything work on a copy of its results."""
    lab = Lab(tmp_path_factory.mktemp("played"))
    play(lab)
    lab.run("report")
    return lab


@pytest.fixture(scope="session")
def worked(tmp_path_factory):
    """The small workshop with its page written. No test changes it."""
    lab = Lab(tmp_path_factory.mktemp("worked"))
    lab.printed = workshop.small(lab).out
    lab.run("report")
    lab.page = (lab.latest / "report.html").read_text("utf-8")
    return lab


@pytest.fixture
def reworked(worked, tmp_path):
    """The workshop, for a test to change."""
    lab = Lab(tmp_path)
    shutil.copytree(
        worked.folder, tmp_path, symlinks=True, dirs_exist_ok=True, ignore=shutil.ignore_patterns("bin")
    )
    lab.settings = dict(worked.settings)
    return lab
