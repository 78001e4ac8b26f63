"""What CI reads: JUnit XML and the Markdown summary."""

from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from harness.report.junit import junit
from harness.report.markdown import summary
from harness.report.verdicts import conclusion
from harness.scoring.row import Row

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def row(status="FAIL", **more):
    return Row(id="one", name="one", adapter="mine", status=status, reason="why").updated(**more)


@pytest.mark.slow
def test_each_kind_of_verdict_reaches_ci_as_its_own(lab):
    lab.configure(trials=1)
    lab.define("passes")
    lab.define("fails", delta_threshold=4)
    lab.define("gap", delta_threshold=4, known_gap="not yet")
    lab.define("elsewhere", adapters=["codex"])
    lab.define("crashes")
    lab.hook("agent", r"case $prompt in *crashes*) printf '<b>\033[0m]]> & |' >&2; exit 1 ;; esac")
    lab.run("run", "--junit", "out/junit.xml", code=1)

    [suite] = ElementTree.parse(lab.root / "out/junit.xml").getroot()
    assert {case.get("name"): case[0].tag for case in suite} == {
        "passes": "system-out",
        "fails": "failure",
        "gap": "skipped",
        "elsewhere": "skipped",
        "crashes": "error",
    }
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["5", "1", "1", "2"]
    assert "known gap: not yet" in suite.find("*[@name='gap']/skipped").get("message")
    assert "<b>" in suite.find("*/error").text

    printed = lab.run("report", "--markdown").out
    assert printed.startswith("## eval-harness: 1 failure, and 1 definition could not be measured\n")
    names = [line.split()[1] for line in printed.splitlines() if line.startswith("| ")]
    assert [name for name in names if name != "definition"] == [
        "fails",
        "crashes",
        "gap",
        "passes",
        "elsewhere",
    ]
    assert "<b>" not in MARKDOWN.render(printed)
    assert not (lab.latest / "report.html").exists()

    refused = lab.run("run", "--definition", "passes", "--junit", "definitions", code=2)
    assert "cannot write definitions" in refused.err


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(st.text(st.characters(exclude_categories=()) | st.sampled_from("\\`*_[]()<>|&~#!:\n-"), max_size=40))
@example("\0\x1b\ud800\uffff]]>")
@example("![x](http://example.com/x) <img src=x> a\\|b `c` &amp;\n# d")
def test_any_words_stay_words(words):
    rows = [row(name=words, reason=words, warnings=[words])]
    message = ElementTree.fromstring(junit(rows)).find(".//failure").get("message")
    assert message == words if words.isprintable() else len(message) == len(words)

    tokens = MARKDOWN.parse(summary("run", rows, []))
    assert {child.type for token in tokens for child in token.children or ()} == {"text"}
    cells = [tokens[n + 1] for n, token in enumerate(tokens) if token.type == "td_open"]
    shown = ["".join(child.content for child in cell.children) for cell in cells]
    assert shown[0] == shown[8] == shown[10] == " ".join(words.split()).replace("\0", "\ufffd")


def test_the_summary_fits_a_job_summary():
    printed = summary("run", [row(reason="語" * 1000)] * 1000, [])
    assert len(printed.encode()) < 1024 * 1024
    assert printed.endswith("report.html has it all.")


def test_no_all_clear_without_data():
    assert (
        conclusion([row("PASS"), row(known_gap="later"), row("SKIP")]) == "No failures outside the known gaps"
    )
    assert conclusion([row("SKIP")]) == conclusion([]) == "Nothing was measured"
    assert (
        conclusion([row("PASS"), row("SKIP", skipped_for="access")]) == "1 definition could not be measured"
    )
