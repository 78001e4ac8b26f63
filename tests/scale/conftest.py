import pytest

from tests.scale.clusters import Cluster


@pytest.fixture
def cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    with Cluster(tmp_path_factory.mktemp("cluster")) as made:
        yield made
