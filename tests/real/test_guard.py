"""No real CLI is started where it could reach a network."""

import socket

import pytest

from tests.real.clis import CLAUDE_CODE
from tests.real.machine import Machine


def test_a_machine_refuses_any_interface_but_loopback(monkeypatch, tmp_path):
    monkeypatch.setattr(socket, "if_nameindex", lambda: [(1, "lo"), (2, "made-up0")])
    with pytest.raises(RuntimeError, match="made-up0 is up"):
        Machine(CLAUDE_CODE, None, tmp_path)
