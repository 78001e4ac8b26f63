import pytest

from tests.legacy.sample import OLD, SUITE


@pytest.fixture
def old(lab):
    """The judged run's folder, in a lab that holds the sample suite. Its agent, kiro-cli, is not installed."""
    lab.use_bash_suite(SUITE)
    lab.panel(a="claude-x")
    lab.configure(adapter="kiro-cli")
    return lab.results / OLD
