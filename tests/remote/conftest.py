import pytest

from tests.remote.servers import S3


@pytest.fixture
def s3(tmp_path_factory):
    server = S3(tmp_path_factory.mktemp("s3"))
    server.start()
    yield server
    server.stop()
