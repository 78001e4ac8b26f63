import pytest

pytest.register_assert_rewrite("tests.support")

from tests.support import Lab  # noqa: E402


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)
