"""What loading a suite imports, since every command pays for it."""

import subprocess
import sys

LOAD = """\
import pathlib, sys
from harness.suite.loading import load_suite
from harness.suite.settings import load_settings
load_suite(load_settings(pathlib.Path.cwd()))
print(*sys.modules)
"""


def test_the_reader_of_evals_files_is_imported_only_where_there_is_one(lab):
    def modules():
        command = [sys.executable, "-c", LOAD]
        return subprocess.check_output(command, cwd=lab.root, env=lab.env, text=True).split()

    lab.define()
    assert "harness.suite.skill_evals.shapes" not in modules()
    lab.write("evals/evals.json", "{}")
    assert "harness.suite.skill_evals.shapes" in modules()
