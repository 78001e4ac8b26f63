"""A check's result stands only while all that it could read in the project is unchanged."""

import shutil

import pytest

from harness.suite.loading import load_suite
from harness.suite.settings import load_settings
from tests.checks.traces import checked, outcomes
from tests.runs.free import free

COUNTED = 'echo x >> "$LAB/ran"; '
GOLDEN = """
from pathlib import Path

def fits(seen):
    return None if (Path(__file__).parent / "grade/rules.sh").read_text() == "true" else "it differs"
"""


def ran(lab):
    return (lab.folder / "ran").read_text().count("x")


@pytest.fixture
def lab(lab):
    lab.write("grade/rules.sh", "true")
    lab.write("hidden.sh", '. "$(dirname "$0")/grade/rules.sh"')
    lab.write("checks.py", GOLDEN)
    lab.env["PROJECT"] = str(lab.root)
    return lab


@pytest.mark.parametrize(
    "check",
    [
        {"run": "sh {root}/hidden.sh"},
        *(
            pytest.param(check, marks=pytest.mark.slow)
            for check in (
                {"run": 'for test in "{root}"/grade/*.sh; do sh "$test" || exit 1; done'},
                {"run": "cp -r {root}/grade . && sh grade/rules.sh"},
                {"run": "cd {root} && sh grade/rules.sh"},
                {"run": 'sh "$PROJECT/hidden.sh"'},
                {"run": "sh {root}/hidden.sh", "reads": ["grade/**/*.sh"]},
                {"python": "checks.py:fits"},
            )
        ),
    ],
    ids=str,
)
def test_a_pass_does_not_outlive_a_file_that_the_check_reads(lab, check):
    checked(lab, {"Go.": [check]})
    lab.run()
    baseline = lab.latest.name
    free(lab, "staleness")
    lab.write("grade/rules.sh", "false")
    assert "DEF-DRIFT" in (drift := free(lab, "staleness", "--brief", code=1).out) and "grade/" in drift
    assert "its checks run again" in free(lab, "list").out
    assert lab.run("--changed-only", baseline, code=1).paid == (0, 0)


@pytest.mark.slow
def test_a_check_runs_again_only_after_a_change_within_its_reach(lab):
    checks = [{"run": COUNTED + "sh {root}/hidden.sh"}, {"run": COUNTED + "true"}]
    checked(lab, {"Go.": [*checks, {"run": COUNTED + ". {root}/grade/rules.sh", "reads": []}]})
    lab.run()
    shutil.copytree(lab.latest, lab.root / "baselines/main")
    lab.write("grade/__pycache__/rules.pyc", "cached")
    lab.run()
    assert ran(lab) == 3
    lab.run("--changed-only", "baselines/main")
    assert lab.row()["carried_from"]
    lab.write("notes.md", "new")
    lab.run()
    assert ran(lab) == 4


@pytest.mark.slow
def test_another_skill_is_no_drift_but_is_checked_again_where_that_is_free(lab):
    lab.skill("other")
    lab.write("hidden.sh", 'grep -q "note A" "$(dirname "$0")/fixtures/skills/other/references/notes.md"')
    checked(lab, {"Go.": [{"run": "sh {root}/hidden.sh"}]})
    lab.run()
    lab.write("fixtures/skills/other/references/notes.md", "note B")
    free(lab, "staleness")
    assert lab.run("--changed-only", "latest", code=1).paid == (0, 0)

    checked(lab, {"Go.": [{"run": "test -f {root}/fixtures/skills/other/SKILL.md"}]})
    lab.run()
    lab.write("fixtures/skills/other/references/notes.md", "note C")
    assert "fixtures/skills/other changed" in free(lab, "staleness", "--brief", code=1).out


@pytest.mark.slow
def test_a_result_is_not_kept_if_its_files_changed_while_it_ran(lab):
    checked(lab, {"Go.": [{"run": "sh {root}/hidden.sh"}]})
    lab.write("grade/rules.sh", "false")
    lab.write(
        "hidden.sh",
        '[ -f "$LAB/edits" ] && echo true > "$PROJECT/grade/rules.sh"; . "$PROJECT/grade/rules.sh"',
    )
    (lab.folder / "edits").touch()
    lab.run()
    (lab.folder / "edits").unlink()
    lab.write("grade/rules.sh", "false")
    lab.run(code=1)


@pytest.mark.slow
def test_a_python_check_that_opens_no_file_shows_no_drift(lab):
    lab.write("checks.py", "import re\nfrom harness.checks import NoData\ndef fits(seen): return None")
    checked(lab, {"Go.": [{"python": "checks.py:fits"}]})
    lab.run()
    lab.write("notes.md", "new")
    free(lab, "staleness")


@pytest.mark.slow
def test_a_python_check_reads_bytes_and_documents(lab):
    import docx

    (memo := docx.Document()).add_paragraph("Sales rose.")
    memo.save(lab.folder / "memo.docx")
    lab.hook("agent", r"""cp "$LAB/memo.docx" .; printf '\377\000' > raw; echo no > torn.docx""")
    code = r"""
        def raw(seen): return None if (seen.read_bytes("raw"), seen.read_bytes("x")) == (b"\xff\0", None) else "no"
        def memo(seen): return None if "Sales rose." in seen.read_document("memo.docx") else "no"
        def absent(seen): return "no memo" if seen.read_document("x.docx") is None else None
        def torn(seen): seen.read_document("torn.docx")
    """
    lab.write("checks.py", code)
    checked(
        lab, {f"{name}.": [{"python": f"checks.py:{name}"}] for name in ("raw", "memo", "absent", "torn")}
    )
    lab.run(code=None)
    assert outcomes(lab.run("replay", "--json", code=1)) == ["passed", "passed", "failed", "no_data"]


@pytest.mark.parametrize(
    "start",
    [b"\xef\xbb\xbfimport rule\r\n", b"import re\rimport rule\r", b"import re; import rule\n"],
    ids=str,
)
def test_an_import_is_seen_however_the_file_was_saved(lab, start):
    lab.write("checks.py", start + b"def fits(seen): return rule.FAULT")
    lab.write("rule.py", b"\xef\xbb\xbffrom pathlib import Path\nFAULT = None")
    checked(lab, {"Go.": [{"python": "checks.py:fits"}]})
    [check] = load_suite(load_settings(lab.root)).entries[0].tasks[0].checks
    assert check.reads == ((lab.root / "rule.py").read_bytes(),) and check.reach.whole
