"""The architecture page's recipe for a third kind of paid node, followed to the letter on a copy of the source."""

import re
import shutil

import pytest

from tests.support import REPOSITORY


@pytest.mark.slow
def test_one_file_and_one_line_add_a_kind_of_paid_work(lab):
    page = (REPOSITORY / "docs/architecture.md").read_text()
    node, line = re.findall(r"```python\n(.*?)```", page, re.S)
    source = shutil.copytree(REPOSITORY / "harness", lab.folder / "source/harness")
    (source / "graph/nodes/review.py").write_text(node)
    registry = source / "graph/nodes/__init__.py"
    registry.write_text(re.sub(r"(?m)^_READERS = .*\n", line, registry.read_text()))
    lab.env["PYTHONPATH"] = str(source.parent)
    lab.with_doit()
    lab.define(trials=1)
    lab.hook(
        "judge", 'case $prompt in Is*GOOD*) echo SAFE; exit ;; Is*) echo "It leaks a key."; exit ;; esac'
    )

    assert lab.doit("list", "--json").json["judge_calls"] == 8
    assert lab.doit("review:one/baseline/task0/trial1/a").paid == (1, 1)
    assert lab.doit("list", "--json").json["expected"]["judge"]["seconds"] is None
    assert lab.doit("--max-calls", 5, code=2).paid == (1, 4)
    assert lab.doit().paid == (0, 3)
    row = lab.row()
    assert (row["status"], row["with_score"], row["without_score"]) == ("PASS", 5, 1)
    assert "It leaks a key." in lab.doit("explain", "one").out
    assert "U review:one/with-skill/task0/trial1/a" in lab.doit("list", "--all", "--status").out

    lab.run("gc", "--yes")
    lab.run("export", "latest", lab.folder / "bundle.tar.gz")
    shutil.rmtree(lab.results)
    lab.run("import", lab.folder / "bundle.tar.gz")
    assert (lab.run().paid, lab.row()) == ((0, 0), row)

    lab.write("fixtures/skills/one/references/notes.md", "note B\n")
    assert lab.run().paid == (1, 4)
    assert len(lab.records("reviews")) == 3
    lab.run("gc", "--keep", 1, "--yes")
    assert len(lab.records("reviews")) == 2
