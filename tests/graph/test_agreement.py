"""`agreement`, through the command. The statistics themselves are tested in tests/stats."""

import csv

import pytest


@pytest.mark.slow
def test_a_run_a_blinded_sheet_and_repeats(lab):
    lab.define(tasks=2, conditions={"zebra": {"skills": ["one"]}, "baseline": {}})
    lab.hook("agent", 'printf "=1+1 "')
    lab.hook("judge", "case $model$prompt in gemini-x*GOOD*) echo 'SCORE: 3'; exit ;; esac")
    lab.run("-n", 2)
    result = lab.run("agreement", "--json").json
    assert (result["items"], result["cohen_kappa"], result["judges"]["c"]["lean"]) == (12, None, -1)
    assert result["fleiss_kappa"] == pytest.approx(5 / 11)
    assert result["disputed"][0]["place"].startswith("one zebra task")

    lab.run("agreement", "--sample", 8, "--output", "sheet.csv")
    text = (lab.root / "sheet.csv").read_text(encoding="utf-8-sig")
    rows = list(csv.DictReader(text.splitlines()))
    assert len(rows) == 8
    assert "zebra" not in text
    assert all(row["answer"].startswith("'=") and row["score"] == "" for row in rows)
    assert (
        "may hold someone's scores"
        in lab.run("agreement", "--sample", 8, "--output", "sheet.csv", code=3).err
    )
    filled = "".join(f"{row['item']};{5 if 'GOOD' in row['answer'] else 2}\r\n" for row in rows)
    lab.write("sheet.csv", ("\ufeffMy scores\r\n\r\nItem;Score\r\n" + filled).encode())
    judges = lab.run("agreement", "--labels", "sheet.csv", "--json").json["judges"]
    assert [judges[name]["labels"]["cohen_kappa"] for name in "ac"] == pytest.approx([1, 1 / 3])

    lab.hook("judge", "[ $model = gemini-x ] && { echo 'SCORE: 4'; exit; }")
    outcome = lab.run("agreement", "--repeat", 4, "--json")
    assert outcome.paid == (0, 12)
    assert outcome.json["judges"]["a"]["icc_1_1"] == 1
    assert outcome.json["judges"]["c"]["icc_1_1"] < 0
    again = lab.run("agreement", "--repeat", 4, "--labels", "sheet.csv")
    assert again.paid == (0, 0)
    for words in ("own ICC(1,1)", "kappa against labels", "Agreement is not confidence"):
        assert words in again.out
    assert lab.run().paid == (0, 0)
    assert lab.row()["task_scores"][0]["judge_scores"][0]["c"] == 3
    lab.configure(sandbox="bwrap")  # which is not on this PATH
    assert lab.run("agreement", "--repeat", 4, "--json").json["judges"] == outcome.json["judges"]


def test_any_table(lab):
    lab.write("same.csv", "item,judge,score\n1,a,4\n1,b,4\n2,a,4\n2,b,4\n")
    result = lab.run("agreement", "--ratings", "same.csv", "--json").json
    assert result["cohen_kappa"] is result["icc_1_1"] is result["krippendorff_alpha"] is None
    assert result["reasons"]["cohen_kappa"] in lab.run("agreement", "--ratings", "same.csv").out
    lab.write("bad.csv", "item,judge,score\n1,a,4\n1,b,good\n")
    assert "bad.csv:3" in lab.run("agreement", "--ratings", "bad.csv", code=3).err
    assert "no run" in lab.run("agreement", code=3).err
