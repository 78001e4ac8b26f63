"""Every command reads an earlier folder the same way: its old zeros, its damage and its age."""

import json

import pytest

from harness.report.notes import caveats
from harness.runs.folder import RunFolder, all_runs
from tests.runs.earlier_runs import OLD, old_suite, small, write_lines
from tests.runs.free import free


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


def test_changed_only_runs_such_a_row_again(lab):
    old = old_suite(lab)
    rows = lab.lines("scores.jsonl", old)
    assert rows[3]["id"] == "small-model-code-edit"
    for cell in rows[3]["task_scores"]:
        cell["scores"] = [0, 0, 0]
    write_lines(old / "scores.jsonl", rows)
    preview = free(lab, "run", "--changed-only", OLD, "--definition", rows[3]["id"], "--dry-run", "--json")
    assert preview.json["agent_calls"] == 9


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
