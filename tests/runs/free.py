"""Commands that call no agent, run in the test's own process to save starting an interpreter."""

import contextlib
import io
import os
import subprocess
from unittest import mock

from harness.cli.main import dispatch
from tests.support import Outcome


def free(lab, command, *args, code=0, env=None):
    """As `lab.run`, in the lab's folder and environment."""
    out, err, before = io.StringIO(), io.StringIO(), lab.calls()
    with (
        mock.patch.dict(os.environ, lab.env | (env or {}), clear=True),
        mock.patch("tempfile.tempdir", lab.env["TMPDIR"]),
        contextlib.chdir(lab.root),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        returned = dispatch(command, list(map(str, args)), "eval-harness")
    finished = subprocess.CompletedProcess(args, returned, out.getvalue(), err.getvalue())
    outcome = Outcome(finished, lab.calls() - before)
    assert (outcome.code, outcome.paid, outcome.probes) == (code, (0, 0), 0), outcome
    return outcome
