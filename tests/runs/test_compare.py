import json

import pytest

from harness.analysis.comparison import GROUPS, compare
from harness.runs.folder import RunFolder
from tests.runs.free import free


def row(status, own=(), base=(), **fields):
    cells = [
        {"task": 0, "condition": c, "scores": s} for c, s in (("with-skill", own), ("baseline", base)) if s
    ]
    return {"id": "x", "adapter": "a", "status": status, "judges": ["j"], "task_scores": cells} | fields


def write(folder, *rows):
    folder.mkdir(parents=True)
    (folder / "scores.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows if row))
    return RunFolder(folder)


def compared(tmp_path, before, after):
    steady = row("PASS", id="steady")
    return compare(write(tmp_path / "a", before, steady), write(tmp_path / "b", after, steady))


def groups(outcome):
    return {group: [entry["id"] for entry in outcome.json[group]] for group in GROUPS if outcome.json[group]}


@pytest.mark.slow
def test_two_real_runs(lab):
    lab.events()
    lab.versioned("1.0.0")
    for name in ("breaks", "heals", "steady"):
        lab.define(name)
    lab.define("gap", known_gap="see | <b>this</b>")
    lab.activation("steady", ["Load it."], ["Not now."])
    load = """echo '{"type":"skill_load","skill":"steady"}'"""
    lab.hook("agent", f"case $prompt in *heals*) skilled= ;; Load*) {load} ;; esac")
    lab.run(code=1)
    base = lab.latest.name
    lab.versioned("2.0.0")
    lab.panel(a="claude-y", b="gpt-x", c="gemini-x")
    lab.hook("agent", "case $prompt in *breaks*|*gap*) skilled= ;; esac")
    lab.run("--model", "big", code=1)
    found = free(lab, "compare", base, "--json", code=1)
    assert groups(found) == {
        "new_failures": ["activation-steady", "breaks"],
        "known_gaps": ["gap"],
        "fixes": ["heals"],
        "still_passing": ["steady"],
    }
    changes = {entry["id"]: entry["changes"][0] for entry in found.json["score_changes"]}
    assert [changes["breaks"][key] for key in ("measure", "before", "after", "within_noise")] == [
        "score",
        5,
        2,
        False,
    ]
    assert changes["activation-steady"]["within_noise"] is True
    text = lab.run("compare", base, code=1)
    assert text.paid == (0, 0)
    for words in ("tool versions differ", "models differ", "panels differ: a(claude-x)", "TPR 1.00 -> 0.00"):
        assert words in text.out
    markdown = free(lab, "compare", base, "--markdown", code=1).out
    assert "### New failures" in markdown
    assert r"see \| \<b\>this" in markdown


@pytest.mark.parametrize(
    ("before", "after", "group", "code"),
    [
        (row("PASS"), row("FAIL"), "new_failures", 1),
        (None, row("FAIL"), "new_failures", 1),
        (None, row("PASS"), "added", 0),
        (row("FAIL"), row("FAIL"), "still_failing", 0),
        (row("PASS"), row("FAIL", known_gap="yes"), "known_gaps", 0),
        (row("FAIL", known_gap="yes"), row("PASS"), "gaps_now_passing", 0),
        (row("FAIL"), row("PASS"), "fixes", 0),
        (row("PASS"), row("ERROR"), "not_compared", 2),
        (row("FAIL"), row("SKIP"), "not_compared", 0),
        (row("FAIL"), None, "not_compared", 0),
        (row("ERROR"), row("PASS"), "not_compared", 0),
        (row("SKIP"), row("FAIL"), "new_failures", 1),
        (row("PASS", id=None, name="n"), row("FAIL", name="n"), "new_failures", 1),
        (row("FAIL", adapter="b"), row("PASS"), "added", 0),
        # The bash harness's zeros are no scores.
        (row("PASS"), row("FAIL", [5, 0, 5], reason="avg 3.33 < threshold 4"), "not_compared", 2),
        (row("PASS"), row("FAIL", [1, 0, 1], reason="avg .66 < threshold 4"), "new_failures", 1),
        (row("PASS"), row("FAIL", [0, 0], reason="avg 0 < threshold 4"), "not_compared", 2),
        (row("FAIL"), row("PASS", [4, 4], [0, 4]), "not_compared", 2),
        (row("FAIL"), row("PASS", [5, 5, 5, 5, 0], [1, 1]), "fixes", 0),
    ],
)
def test_what_each_pair_of_statuses_means(tmp_path, before, after, group, code):
    comparison = compared(tmp_path, before, after)
    assert (comparison.pairs[-1 if after is None else 0].group, comparison.exit_code) == (group, code)


@pytest.mark.parametrize(
    ("before", "after", "noise"),
    [
        ([4, 5, 4], [4, 4, 4], [True]),
        ([5, 5, 5], [2, 2, 3], [False]),
        ([5], [4], [None]),
        ([5, 5, 0], [5, 5], []),
    ],
)
def test_changes_are_weighed_against_the_noise(tmp_path, before, after, noise):
    pair = compared(tmp_path, row("PASS", before), row("PASS", after)).pairs[0]
    assert [change.within_noise for change in pair.changes()] == noise


def test_two_adapters_stand_side_by_side(lab):
    unjudged = {key: value for key, value in row("PASS", [4, 4]).items() if key != "judges"}
    write(lab.results / "first", unjudged)
    write(lab.results / "second", row("PASS", [5, 5], adapter="b"))
    out = free(lab, "compare", "first", "second").out
    assert "base (a)" in out
    assert "PASS, score 4.00  PASS, score 5.00" in out
    assert "no recorded judges" in out
    write(lab.results / "empty")
    for base in ("empty", "missing", "."):
        free(lab, "compare", base, "second", code=3)


def test_old_activation_lines_that_are_not_json(tmp_path):
    prompts = ['Say "hi", "expect":false', "two\nlines", "ends in \\", "plain"]
    line = '{"skill":"s","input":"%s","expect":true,"activated":false,"result":"FN"}\n'
    (tmp_path / "activation.jsonl").write_text('{"skill":"torn\n' + "".join(line % p for p in prompts))
    (tmp_path / "summary.json").write_text('{"tool": "t", "accuracy": .80, "gates": {"tpr_min": 0}}')
    run = RunFolder(tmp_path)
    [found] = run.rows
    assert [line.input for line in run.activation(found)] == prompts
    assert (found.skill, found.adapter, found.fn, found.status) == ("s", "t", 4, "PASS")
