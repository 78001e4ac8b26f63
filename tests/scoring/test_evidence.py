"""What a judge is shown of a trial, and what it and the row are told was left out."""

import csv
import random

import pytest
import yaml

from harness.scoring.evidence.diffs import diff
from harness.scoring.evidence.pieces import Piece, fit
from tests.scoring.judged import alone, called, printing, prompts, said, watch_the_judge


def with_files(lab, files):
    lab.write("fixtures/start.yaml", yaml.safe_dump({"files": files}))
    alone(lab, fixture="start")


def test_a_judge_reads_the_input_all_that_was_said_whole_results_and_diffs(lab):
    watch_the_judge(lab)
    lab.events()
    rows = "".join(f"day {number},{number * 7}\n" for number in range(150))
    with_files(lab, {"takings.csv": rows, "big.txt": "".join(f"line {n} of many\n" for n in range(8000))})
    trace = said("The till is 40 short."), called("count", {}, rows.upper()), said("GOOD, that is all.")
    lab.hook(
        "agent",
        f"""
        sed -i 's/^line 4000 /row 4000 /' big.txt
        for name in a z; do yes "$name filler" | head -n 2000 > $name.html; done
        echo "Call us" > contact.html
        n=0; while [ $n -lt 110 ]; do n=$((n+1)); echo "note $n." > note$n.txt; done
        {printing(lab, "trace", *trace)}""",
    )
    lab.run("run")
    [prompt] = prompts(lab)
    assert rows in prompt and rows.upper() in prompt
    assert prompt.index("The till is 40 short.") < prompt.index("count {}") < prompt.index("that is all")
    assert "=== big.txt: modified\n@@ -3998,7 +3998,7 @@\n line 3997" in prompt
    assert "\n-line 4000 of many\n+row 4000 of many\n" in prompt
    assert "=== contact.html: added\nCall us" in prompt
    assert all(f"=== note{n}.txt: added\nnote {n}." in prompt for n in range(1, 111))
    assert "LEFT OUT" not in prompt and not lab.row().get("unseen")


def test_what_does_not_fit_or_cannot_be_read_is_named_to_the_judge_and_in_the_row(lab):
    watch_the_judge(lab)
    lab.events()
    lab.configure(evidence_budget=12_000)
    alone(lab)
    trace = called("build", {}, "noise\n" * 5000), called("test", {}, "3 passed"), said("GOOD")
    lab.hook(
        "agent",
        f"""
        yes report | head -n 3000 > report.md; echo small > small.md; printf 'a\\0b' > data.bin; echo x > chart.png
        {printing(lab, "trace", *trace)}""",
    )
    lab.run("run")
    [prompt] = prompts(lab)
    assert 11_000 < len(prompt) <= 12_000
    assert "3 passed" in prompt and "=== small.md: added\nsmall" in prompt
    assert prompt.count("noise") < 200 < 1000 < prompt.count("report")
    unseen = ["chart.png (a picture)", "data.bin (binary)", "report.md (cut)", "tool output (cut)"]
    assert sorted(lab.row()["unseen"]) == unseen
    assert "\n".join(unseen) in prompt


@pytest.mark.slow
def test_a_document_reaches_the_judge_as_text_and_a_broken_one_as_a_note(lab):
    import docx

    watch_the_judge(lab)
    alone(lab)
    (memo := docx.Document()).add_paragraph("The office is shut on Friday.")
    memo.save(lab.folder / "memo.docx")
    lab.hook("agent", 'cp "$LAB/memo.docx" .; echo nonsense > broken.xlsx')
    lab.run("run")
    [prompt] = prompts(lab)
    assert "The office is shut on Friday." in prompt and "=== broken.xlsx: added (not shown: " in prompt
    assert [entry.partition(" ")[0] for entry in lab.row()["unseen"]] == ["broken.xlsx"]
    assert lab.run("run").paid == (0, 0)


@pytest.mark.slow
def test_a_template_and_the_sheet_for_people_get_the_same_evidence(lab):
    watch_the_judge(lab)
    lab.events()
    lab.write("template.txt", "Be strict.\n{{OUTPUT}}\nAnswer in JSON.")
    lab.configure(judge_template="template.txt")
    with_files(lab, {"notes.txt": "the input"})
    trace = called("Skill", {"skill": "one"}), said("A finding."), called("ls", {}), said("GOOD")
    lab.hook("agent", f"echo made > new.txt; {printing(lab, 'trace', *trace)}")
    lab.run("run")
    lab.run("agreement", "--sample", 1)
    [prompt] = prompts(lab)
    assert prompt.startswith("Be strict.\n```\nGOOD") and prompt.endswith("\nAnswer in JSON.")
    with open(lab.latest / "sample.csv", encoding="utf-8-sig", newline="") as file:
        [item] = csv.DictReader(file)
    for shown in (prompt, "\n".join(item.values())):
        assert all(part in shown for part in ("the input", "A finding.", "made", "Does one 0 well."))
        assert "Skill" not in shown


def size(pieces):
    return sum(len(piece.heading) + len(piece.body) + 1 for piece in pieces if piece)


def test_pieces_share_the_room_fairly():
    chance = random.Random(3)
    for _ in range(150):
        kinds = chance.choices(["words", "change", "input", "tool"], k=chance.randint(1, 40))
        pieces = [Piece(kind, "name", "heading\n", "x" * int(10 ** chance.uniform(0, 5))) for kind in kinds]
        shown = fit(pieces, room := chance.choice([20_000, 100_000, 300_000]))
        assert min(size(pieces), 0.9 * room) <= size(shown) <= room
        for kind in set(kinds):
            own = [(piece, seen) for piece, seen in zip(pieces, shown, strict=True) if piece.kind == kind]
            whole = [len(piece.body) for piece, seen in own if piece == seen]
            cut = [len(piece.body) for piece, seen in own if seen.lacks]
            assert len(whole) + len(cut) == len(own)
            assert max(whole, default=0) <= min(cut, default=10**6)
        if any(piece.lacks for piece in shown if piece.kind == "change"):
            assert all(len(piece.body) <= 1100 for piece in shown if piece.kind == "tool")


def test_thousands_of_changed_files_are_named_before_any_is_shown_and_the_answer_stays():
    pieces = [Piece("change", f"f{n}", f"=== f{n}: added\n", "x" * 500) for n in range(5000)]
    pieces += [Piece("tool", "tool output", "run ", "y" * 500)] * 3000
    answer = Piece("words", "the answer", "", "z" * 5000)
    shown = fit([*pieces, answer], 300_000)
    assert all(shown[:5000]) and shown[-1] == answer and size(shown) <= 300_000
    crowded = [piece for piece in fit([*pieces, answer], 10_000) if piece]
    assert size(crowded) <= 10_100 and any("more changed files" in piece.name for piece in crowded)


def test_a_small_change_is_a_small_diff_in_any_file():
    minified = "".join(f"var a{number}=1;" for number in range(20_000))
    changed = diff(minified, minified.replace("a9000=1", "a9000=2"))
    assert "a9000=1" in changed and "a9000=2" in changed and len(changed) < 2000
    lines = [f"row {number}" for number in range(50_000)]
    scattered = diff("\n".join(lines), "\n".join(["first", *lines[1:-1], "last"]))
    assert scattered.splitlines()[1:] == ["-1: row 0", "-50000: row 49999", "+1: first", "+50000: last"]
    assert diff("a\r\nb", "a\nb\n") == ""
