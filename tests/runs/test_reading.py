"""Every command reads an earlier folder the same way: its old zeros, its damage and its age."""

import json
import re

import pytest

from harness.analysis.comparison import GROUPS
from harness.report.notes import caveats
from harness.runs.folder import RunFolder, all_runs
from tests.report.scenario import words_of
from tests.runs.earlier_runs import small, write_lines
from tests.runs.free import free
from tests.support import PANEL

STATUS_KEYS = {"PASS": "passed", "FAIL": "failed", "ERROR": "errors"}


def old_row(name, scores, **fields):
    cells = [{"task": 0, "condition": "with-skill", "scores": scores}]
    about = {"id": name, "name": name, "adapter": "mine", "status": "FAIL", "reason": "avg 2 < threshold 4"}
    return about | {"task_scores": cells} | fields


def folder(lab, name, *rows, **meta):
    write_lines(lab.write(f"results/{name}/scores.jsonl", ""), rows)
    lab.write(f"results/{name}/meta.json", json.dumps(meta))
    return lab.results / name


def test_an_old_fail_that_rests_on_timeouts_is_no_verdict_anywhere(lab):
    small(lab, "open", "settled")
    old = folder(lab, "old", old_row("open", [5, 0, 5]), old_row("settled", [1, 0, 1]))
    for rows in (RunFolder(old, lenient=True).rows, RunFolder(old).rows):
        assert [row.status for row in rows] == ["ERROR", "FAIL"]
    assert free(lab, "explain", "open", "--json").json["status"] == "ERROR"
    assert lab.run("--skip-completed", "old", code=1).paid == (2, 2)
    assert {name: row["status"] for name, row in lab.rows(old).items()} == {"open": "PASS", "settled": "FAIL"}


def verdicts_everywhere(lab, name, run):
    """The status of one row in `report`, `report --markdown`, `explain` and `compare`."""
    summary = free(lab, "report", run, "--json").json["summary"]
    [counted] = [status for status, key in STATUS_KEYS.items() if summary[key]]
    page = words_of((lab.results / run / "report.html").read_text("utf-8"), f"d-{name}")
    markdown = free(lab, "report", run, "--markdown").out
    compared = free(lab, "compare", run, run, "--json", code=2 if counted == "ERROR" else 0).json
    [pair] = [pair for group in GROUPS for pair in compared[group]]
    return {
        counted,
        re.search(r"Verdict (\w+):", page)[1],
        re.search(rf"^\| {name} \| (\w+)", markdown, re.M)[1],
        free(lab, "explain", name, run, "--json").json["status"],
        pair["run"]["status"],
    }


@pytest.mark.parametrize(
    ("status", "own", "baseline", "gate", "verdict"),
    [
        ("PASS", [5, 5, 5], [5, 5, 0], 1, "ERROR"),
        ("PASS", [5, 5, 5], [1, 1, 0], 1, "PASS"),  # only today's definition has the gate that shows it
        ("PASS", [5, 5, 5], [1, 1, 0], 3, "ERROR"),
        ("FAIL", [2, 2, 2], [0, 0, 0], 1, "FAIL"),
    ],
)
def test_an_old_row_with_zeros_has_one_verdict(lab, status, own, baseline, gate, verdict):
    lab.define("one", delta_threshold=gate)
    row = old_row("one", own, status=status, reason="avg 2 < threshold 4" if status == "FAIL" else "fine")
    row["task_scores"].append({"task": 0, "condition": "baseline", "scores": baseline})
    folder(lab, "old", row)
    assert verdicts_everywhere(lab, "one", "old") == {verdict}


def test_a_row_that_other_commands_refuse_is_no_pass_in_a_report(lab):
    folder(lab, "edited", old_row("one", [5], status="PASS", score="5"))
    assert 'has no valid "score"' in free(lab, "explain", "one", code=3).err
    markdown = free(lab, "report", "--markdown").out
    assert "1 definition could not be measured" in markdown and 'has no valid "score"' in markdown
    summary = free(lab, "report", "--json").json["summary"]
    assert (summary["passed"], summary["errors"]) == (0, 1)


def test_a_row_is_written_as_it_was_read_with_fields_that_we_do_not_know(lab):
    small(lab, "one")
    lab.run()
    [line] = lab.lines("scores.jsonl")
    line = {"from_the_future": {"a": [1, 1.0]}} | line | {"threshold": 4, "stddev": "n/a"}
    write_lines(lab.latest / "scores.jsonl", [line])
    [row] = RunFolder(lab.latest).rows
    assert json.dumps(row.to_json()) == json.dumps(line)
    assert (row.stddev, row.tp, row.advice, row.has("known_gap"), row.has("tp")) == (
        None,
        None,
        [],
        True,
        False,
    )
    before = lab.latest.name
    assert lab.run("--changed-only", before).paid == (0, 0)
    assert json.dumps(lab.row()) == json.dumps(line | {"carried_from": before})


def test_what_a_message_says_is_kept_as_a_value_too(lab):
    lab.define("one", trials=2)
    lab.define("elsewhere", adapters=["codex", "crush"])
    lab.run("--adaptive", "--max-trials", "4")
    scores = lab.latest / "scores.jsonl"
    reworded = scores.read_text().replace("needs adapter", "wants").replace("adaptive, ", "from ")
    scores.write_text(re.sub(r'"env_id":"[^"]*"', '"env_id":"?"', reworded))
    run = RunFolder(lab.latest)
    skipped, measured = run.rows
    assert run.needed_adapters(skipped) == ["codex", "crush"]
    assert run.adaptive(measured).to_json() == {"trials": 2, "max_trials": 4}
    assert run.judges(measured) == PANEL


def test_a_run_that_may_lack_rows_passes_no_comparison(lab):
    good, bad = old_row("a", [5], status="PASS"), old_row("b", [1])
    folder(lab, "base", good, bad | {"status": "PASS"})
    damaged = folder(lab, "damaged", good)
    with open(damaged / "scores.jsonl", "a") as file:
        file.write(json.dumps(bad)[:-1] + ",}\n")
    assert "damaged/scores.jsonl:2" in free(lab, "compare", "base", "damaged", code=2).out
    assert "damaged/scores.jsonl:2" in free(lab, "staleness", "damaged").err
    assert "damaged/scores.jsonl:2" in caveats(RunFolder(damaged))[0]
    lab.write("results/list/scores.jsonl", json.dumps([good]))
    assert "list/scores.jsonl:1" in free(lab, "staleness", "list", code=3).err

    killed = folder(lab, "killed", good, finished=False)
    assert "may lack rows" in free(lab, "compare", "base", "killed", code=2).out
    lab.write("results/killed/meta-resume-2026-01-01T00-00-00Z.json", '{"finished": true}')
    assert "may lack rows" not in free(lab, "compare", "base", "killed").out
    assert caveats(RunFolder(killed)) == []


def test_a_line_cut_off_anywhere_is_no_damage(tmp_path):
    line = json.dumps(old_row("thé 😀", [1, 2], delta=-1.5e-07, gap=None, hit=False, panel={"n": 3}))
    (tmp_path / "scores.jsonl").write_text("\n".join(line[:end] for end in range(len(line) + 1)))
    assert (RunFolder(tmp_path).damage, len(RunFolder(tmp_path).lines("scores.jsonl"))) == (None, 1)


def test_runs_are_ordered_by_when_they_began(lab):
    second = "2026-02-01T00-00-00Z"
    names = ["zebra", second, f"{second}-2", f"{second}-10"]
    for name in names:
        folder(lab, name, old_row("a", [1]), timestamp="2026-01-01T00-00-00Z" if name == "zebra" else second)
    assert [run.name for run in all_runs(lab.results)] == names
    assert free(lab, "explain", "a", "--json").json["run"] == names[-1]


@pytest.mark.parametrize(
    "wrong", [{"cost": None}, {"cost": {"baseline": {"trials": "x"}}}, {"delta_interval": [1]}, {"tp": "4"}]
)
def test_a_malformed_row_is_refused_by_name(lab, wrong):
    small(lab, "a")
    folder(lab, "edited", old_row("a", [1], **wrong))
    for words in (["run", "--skip-completed"], ["compare", "edited"], ["agreement"], ["explain", "a"]):
        assert f'the row "a" has no valid "{next(iter(wrong))}"' in free(lab, *words, "edited", code=3).err


def test_explain_says_when_the_settings_or_a_broken_file_have_left_a_verdict_behind(lab):
    small(lab, "one")
    lab.run("--epoch", "b")
    assert "predates" not in free(lab, "explain", "one").out
    lab.panel(a="claude-y")
    assert "predates a change" in free(lab, "explain", "one").out
    lab.write("definitions/one.yaml", "id: one\noops: [\n")
    assert "the definition is broken" in free(lab, "explain", "one").out

    [details] = lab.lines("details.jsonl")
    details["trials"][0]["task"] = 7
    write_lines(lab.latest / "details.jsonl", [details])
    for words in (["explain", "one"], ["agreement"]):
        assert "details.jsonl is damaged" in free(lab, *words, code=3).err


def test_explain_finds_a_row_by_its_name_where_a_new_definition_has_that_as_its_id(lab):
    small(lab, "knots")
    folder(lab, "earlier", old_row("knots", [1], id="knots.evals"))
    assert free(lab, "explain", "knots", "--json").json["id"] == "knots.evals"
