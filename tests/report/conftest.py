import pytest

from tests.report.scenario import play
from tests.support import Lab


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    """The scenario with its page written. Tests that change anything work on a copy of its results."""
    lab = Lab(tmp_path_factory.mktemp("played"))
    play(lab)
    lab.run("report")
    return lab
