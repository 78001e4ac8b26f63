"""Commands that need no plan do not pay for importing the graph."""

import pytest


@pytest.mark.parametrize("command", ["lint", "retire"])
def test_a_command_on_the_users_files_imports_no_graph(lab, command):
    script = (
        f"import sys, harness.cli.{command}\n"
        "print([name for name in sys.modules if name.startswith(('harness.graph', 'doit'))])"
    )
    assert lab.run("-c", script, program="python").out == "[]\n"


def test_the_overview_imports_no_pydantic(lab):
    script = "import sys, harness.cli.main; print('pydantic' in sys.modules)"
    assert lab.run("-c", script, program="python").out == "False\n"
