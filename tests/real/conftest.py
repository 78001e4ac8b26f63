"""`machine_with(CLI)` gives a Machine; `machine` gives one for each CLI in turn. Script `machine.model`."""

import os

import pytest

from tests.real.clis import CLIS
from tests.real.machine import Machine
from tests.real.model_server import ModelServer


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def machine_with(model, tmp_path_factory):
    if not os.environ.get("EVAL_HARNESS_AGENTS"):
        pytest.skip("set EVAL_HARNESS_AGENTS to a folder that .ci/install-agents has filled")
    # Not named after the test: the model sees this path, and tests look for words in what it saw.
    return lambda cli: Machine(cli, model, tmp_path_factory.mktemp("machine"))


@pytest.fixture(params=CLIS, ids=lambda cli: cli.name)
def machine(request, machine_with):
    return machine_with(request.param)
