"""What report.html holds, and how it stands up to folders that are old, damaged or hostile."""

import io
import json
import random
import re
import shutil
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.analysis.work.evidence import Sources
from harness.analysis.work.steps import Role, steps_until_failure
from harness.api.options import Flags
from harness.graph.project import Project
from harness.report.markdown import summary
from harness.report.page import room
from harness.report.page.contents import TrialContents, TrialToShow, check_words
from harness.report.page.render import Page
from harness.runs.details import RecordedTrial
from harness.runs.folder import RunFolder
from harness.store.file_changes import FileChange
from harness.store.store import Store
from tests.checks.test_records import saved
from tests.report import workshop
from tests.report.scenario import HOSTILE, data_of, words_of


@pytest.fixture
def copy(played, tmp_path):
    """The latest run's folder, in a copy of the results."""
    shutil.copytree(played.results, tmp_path / "results", symlinks=True)
    return tmp_path / "results" / played.latest.name


def written(folder):
    """The page and its notes, for a run that lies in no project."""
    page = Page(RunFolder(folder, lenient=True), Project(Flags().settings(folder.parent)))
    notes = page.write(out := io.BytesIO())
    return out.getvalue().decode(), notes


def page_of(folder):
    return written(folder)[0]


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_the_page_answers_first_and_then_explains(played):
    page = (played.latest / "report.html").read_text("utf-8")
    assert "<h1>1 failure, and 1 definition could not be measured</h1>" in page
    order = re.findall(r'class="line" href="#d-(.*?)"', page.partition('id="skills"')[0])
    assert order == ["hurts", "crashes", "hostile", "helps", "activation-jars", "elsewhere"]

    hurts = words_of(page, "d-hurts")
    assert "Verdict FAIL:" in hurts and "hurts FAIL 5.00 → 1.00" in words_of(page, "verdicts").replace(
        "! ", ""
    )
    assert re.search(
        r"shown here FAIL 1.00 -4.00 \[.*\] epoch, hurts/references/notes.md .* PASS 5.00", hurts
    )
    crashes = words_of(page, "d-crashes")
    assert "with-skill no data" in crashes and "the API is down" in crashes and "FAIL" not in crashes
    assert {trial["tone"] for trial in data_of(page, "crashes")["trials"]} == {"nodata"}

    trial = next(t for t in data_of(page, "helps")["trials"] if t["condition"] == "with-skill")
    assert trial["answer"] == "GOOD answer"
    assert [j["reason"] for j in trial["judgments"]] == ["It follows the skill."] * 2
    assert [(file["kind"], file["path"], file["parts"][0]["text"]) for file in trial["files"]] == [
        ("added", "jar.txt", "two left\n")
    ]
    assert [(step["depth"], step["kind"], step["name"], step["status"]) for step in trial["trace"][1:5]] == [
        (0, "call", "read", "ok"),
        (0, "sub-agent", "worker", ""),
        (1, "sub-agent", "deputy", ""),
        (2, "call", "smash", "denied"),
    ]
    assert trial["usage"] == "940 tokens · $0.0030"
    assert "Should load 1 TP 1 FN Should not 0 FP 1 TN" in words_of(page, "activation")
    collisions = words_of(page, "collisions")
    assert "2026-03-02 09:15:00 UTC" in collisions and "Taken by helps" in collisions
    assert "jars 5 2 1 1 1" in collisions
    assert "helps with-skill 4 900 40 $0.0030" in words_of(page, "cost")
    assert "hurts with-skill 2 unknown unknown unknown" in words_of(page, "cost")

    assert data_of(page, "hostile")["trials"][0]["answer"] == HOSTILE
    assert "<img" not in page and "<!--" not in page and "<script>window" not in page


def test_the_command_takes_any_run_and_pays_nothing(played, tmp_path):
    first = played.run_folders()[0]
    done = played.run("report", first.name, "--json", "--output", tmp_path / "site/index.html")
    assert (done.paid, done.probes, done.json["summary"]["passed"]) == ((0, 0), 0, 2)
    assert "<h1>No failures</h1>" in (tmp_path / "site/index.html").read_text("utf-8")
    assert "--output" in played.run("report", "--output", tmp_path, code=2).err


def test_what_the_store_lacks_is_said_and_no_path_leads_outside(copy, tmp_path):
    store, secret = copy.parent / "store", tmp_path / "secret.txt"
    secret.write_text("top secret")
    lines = read_lines(copy / "details.jsonl")
    trials = next(line for line in lines if line["id"] == "helps")["trials"]
    (store / trials[0]["record"]).unlink()
    (store / trials[1]["record"]).write_text("{")
    trials[2]["digest"] = "0" * 40
    for trial in trials[3:6]:
        shutil.move(store / trial["record"], tmp_path / "record.json")
        (copy / trial["output"]).unlink()
    trials[3] |= {"record": "../../record.json", "output": "outputs/../../../secret.txt"}
    trials[4] |= {"record": str(tmp_path / "record.json"), "output": str(secret)}
    (store / trials[5]["record"]).symlink_to(tmp_path / "record.json")
    (copy / trials[5]["output"]).symlink_to(secret)
    (copy / trials[6]["output"]).unlink()
    write_lines(copy / "details.jsonl", lines)
    (copy.parent / "collisions.json").write_text("{")

    page, notes = written(copy)
    assert "top secret" not in page
    assert "of 6 trials could not be read" in notes[0] and "collisions.json" in notes[1]
    assert all(note in page for note in notes)
    trials = data_of(page, "helps")["trials"]
    causes = ["not in the store", "damaged", "another attempt", *["leads out"] * 3]
    for trial, cause in zip(trials, causes, strict=False):
        assert cause in trial["notes"][0] and not trial["trace"] and trial["mark"] != "–"
    assert [bool(trial["answer"]) for trial in trials[:7]] == [True] * 3 + [False] * 3 + [True]


def test_reused_results_are_one_step_of_the_history_and_other_adapters_none(copy):
    rows = read_lines(copy / "scores.jsonl")
    write_lines(copy.parent / "2999-01-01T00-00-00Z/scores.jsonl", rows)
    write_lines(
        copy.parent / "2999-01-02T00-00-00Z/scores.jsonl", [row | {"adapter": "other"} for row in rows]
    )
    renamed = [row | {"name": "new", "score": 3.25} for row in rows]
    write_lines(copy.parent / "2999-01-03T00-00-00Z/scores.jsonl", renamed)
    history = words_of(page_of(copy), "d-hurts").partition("History")[2]
    assert history.count(" UTC ") == 3
    assert "reused in 1 run, shown here" in history and "2999-01-03 00:00:00 UTC FAIL 3.25" in history


def test_a_carried_or_restored_result_is_no_new_evidence(copy):
    rows, first = read_lines(copy / "scores.jsonl"), min(copy.parent.glob("2*"))
    carried = [row | {"carried_from": copy.name, "known_gap": "later"} for row in rows]
    write_lines(copy.parent / "2999-01-01T00-00-00Z/scores.jsonl", carried)
    write_lines(copy.parent / "2999-01-02T00-00-00Z/scores.jsonl", read_lines(first / "scores.jsonl"))
    history = words_of(page_of(copy), "d-hurts").partition("History")[2]
    assert "2999-01-01" not in history and "reused in 1 run, shown here" in history
    assert re.search(r"2999-01-02 00:00:00 UTC no new evidence: the trials of [\d :-]+ UTC PASS", history)
    assert "No definition's result has changed" in page_of(copy.parent / "2999-01-01T00-00-00Z")


def test_an_error_claims_no_effect_and_is_counted_as_the_headline_counts_it(copy):
    rows = {row["id"]: row for row in read_lines(copy / "scores.jsonl")}
    assert rows["helps"]["effect"] == "helps"
    rows["helps"]["status"] = "ERROR"  # as an earlier release wrote it
    rows["elsewhere"]["skipped_for"] = "access"
    write_lines(copy / "scores.jsonl", rows.values())
    page = page_of(copy)
    assert "effect withheld" in words_of(page, "d-helps") and "effect helps" not in page
    assert "1 failure, and 3 definitions could not be measured" in page and "helps in 0 definitions" in page
    assert "Failures 1 Not measured 3 Known gaps 1 Passed 1" in words_of(page, "verdicts")


def test_against_a_commit_the_filters_count_what_the_headline_does(copy):
    verdicts = {"hurts": "worse", "crashes": "unclear", "hostile": "new", "helps": "unclear"}
    change = {"ref": "main", "commit": "0" * 40}
    rows = read_lines(copy / "scores.jsonl")
    changed = [row | {"change": change | {"verdict": verdicts.get(row["id"], "untouched")}} for row in rows]
    write_lines(copy / "scores.jsonl", changed)
    page = page_of(copy)
    assert "1 worse, 2 unclear, 1 new, 2 untouched; 1 definition could not be measured</h1>" in page
    assert "Worse 1 Not measured 1 Unclear 2 New 1 Untouched 2" in words_of(page, "verdicts")


def test_a_killed_run_says_so_and_keeps_its_grid(copy):
    (copy / "meta.json").write_text('{"finished": false}')
    (copy / "details.jsonl").unlink()
    page = page_of(copy)
    assert "This run did not finish" in page
    assert [t["answer"] for t in data_of(page, "hurts")["trials"] if t["condition"] == "baseline"] == [
        "GOOD answer"
    ] * 2
    assert all("the API is down" in trial["cause"] for trial in data_of(page, "crashes")["trials"])
    assert [trial["mark"] for trial in data_of(page, "activation-jars")["trials"]] == ["TP", "FN", "TN"]


def test_an_old_zero_is_no_data(tmp_path):
    def row(name, scores):
        cells = [{"task": 0, "condition": "with-skill", "scores": scores}]
        cells += [{"task": 0, "condition": "baseline", "scores": [2, 2]}]
        return {"name": name, "status": "FAIL", "score": sum(scores) / 2, "delta": -2, "task_scores": cells}

    write_lines(tmp_path / "old/scores.jsonl", [row("some", [0, 3]), row("none", [0, 0])])
    page = page_of(tmp_path / "old")
    assert [trial["mark"] for trial in data_of(page, "some")["trials"]] == ["–", "3", "2", "2"]
    assert "1 trial unscored" in words_of(page, "d-some")
    assert "ERROR: no trial of with-skill was scored (recorded as FAIL" in words_of(page, "d-none")


def shown(store, events, changes=(), trials=1):
    trial = saved(store, events, changes)
    entry = RecordedTrial(task=0, condition="", trial=1, record=trial.record.address, digest=trial.digest)
    contents = TrialContents(Sources(store.root, "", str), trials)
    return contents.of(TrialToShow(entry, RunFolder(store.root), None, ()))


def kept(text):
    return len(text) if isinstance(text, str) else len(text["head"] + text["tail"])


def test_a_huge_trial_keeps_every_title_and_loses_tool_output_before_its_work(tmp_path):
    events = [
        event for n in range(1000) for event in workshop.call(n, "read", {"path": f"{n}.txt"}, "x" * 2000)
    ]
    events += workshop.said("first " + "y" * 500_000 + " last")
    changes = [FileChange(f"{number}.txt", "added", preview="z" * 2000) for number in range(10)]

    trial = shown(Store(tmp_path), events, changes, trials=room.PAGE_CHARS // 100_000)
    calls = [step for step in trial["trace"] if step["kind"] == "call"]
    assert [step["title"] for step in calls] == [f"{number}.txt" for number in range(1000)]
    assert [file["parts"][0]["text"] for file in trial["files"]] == ["z" * 2000] * 10
    answer, outputs = trial["answer"], [step["parts"][1]["text"] for step in calls]
    assert answer["head"].startswith("first y") and answer["tail"].endswith("y last")
    assert kept(answer) + answer["cut"] == 500_011
    assert all(kept(output) + output["cut"] == 2000 for output in outputs)
    assert 90_000 < kept(answer) + sum(map(kept, outputs)) + 20_000 <= 100_000


def test_small_trials_pass_their_share_on(copy, monkeypatch):
    """One answer needs most of the page's room, and gets it though its definition is not the last."""
    lines = read_lines(copy / "details.jsonl")
    entry = next(line for line in lines if line["id"] == "hurts")["trials"][0]
    long = saved(Store(copy.parent / "store"), workshop.said("x" * 20_000), [])
    entry |= {"record": long.record.address, "digest": long.digest}
    write_lines(copy / "details.jsonl", lines)
    monkeypatch.setattr(room, "PAGE_CHARS", 140_000)
    assert sum(len(line["trials"]) for line in lines) * 20_000 > 2 * room.PAGE_CHARS
    assert data_of(page_of(copy), "hurts")["trials"][0]["answer"] == "x" * 20_000


@settings(max_examples=100, derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.sampled_from(get_args(Role)), st.integers(0, 3000)), max_size=12),
    st.integers(0, 9000),
)
def test_texts_stay_within_their_room_and_are_whole_if_they_fit(texts, chars):
    limits = room.limits_for(texts, chars)
    used, wanted = sum(min(size, limits[role]) for role, size in texts), sum(size for _, size in texts)
    assert used <= chars and (used == wanted or wanted > chars)


@settings(max_examples=50, derandomize=True, database=None)
@given(st.lists(st.integers(0, 50), min_size=1, max_size=8), st.integers(0, 200))
def test_the_fair_share_is_the_largest_that_fits(sizes, chars):
    fitting = [limit for limit in range(max(sizes) + 1) if sum(min(size, limit) for size in sizes) <= chars]
    assert room.fair_share(sizes, chars) == max(fitting)


def spoiled(value, chance):
    if chance.random() < 0.08:
        return chance.choice(
            [None, HOSTILE, "\ud800", -1, 0, 7, 0.5, 10**400, float("nan"), True, [], [None], {}]
        )
    if isinstance(value, dict):
        return {key: spoiled(item, chance) for key, item in value.items() if chance.random() > 0.03}
    return [spoiled(item, chance) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("rounds", [10, pytest.param(200, marks=pytest.mark.slow)])
def test_a_folder_with_wrong_values_still_gives_a_safe_page(copy, rounds):
    originals = {copy / name: read_lines(copy / name) for name in ("scores.jsonl", "details.jsonl")}
    originals[copy.parent / "collisions.json"] = read_lines(copy.parent / "collisions.json")
    originals[copy / "meta.json"] = [json.loads((copy / "meta.json").read_text()) | {"format": None}]
    for seed in range(rounds):
        chance = random.Random(seed)
        for path, lines in originals.items():
            kept = {"format": 1} if path.name == "meta.json" else {}
            write_lines(path, [{k: spoiled(v, chance) for k, v in line.items()} | kept for line in lines])
        page = page_of(copy)
        assert 'class="view definition"' in page and "<img" not in page
        assert "<img" not in summary("run", RunFolder(copy, lenient=True).rows, []).replace("\\<", "")


@pytest.mark.parametrize(
    ("described", "words"),
    [
        ('output {"matches": ["^fix: "]} in turn 2', 'output matches: "^fix: " in turn 2'),
        (
            'called {"tool": "mcp__a__b", "args": {"tags": ["x", "y z"]}, "times": {"min": 1.0}}',
            'called tool: mcp__a__b, args: {tags: [x, "y z"]}, times: {min: 1}',
        ),
        ("run make test", "run make test"),
    ],
)
def test_a_check_reads_as_its_author_wrote_it(described, words):
    assert check_words(described) == words


def test_a_call_is_titled_by_its_short_arguments_or_else_by_its_first():
    calls = [{"file": "a.md", "text": "A\nB"}, {"questions": [{"question": "Which?", "options": []}]}, {}]
    events = [{"type": "tool_call", "id": f"c{n}", "name": "t", "args": args} for n, args in enumerate(calls)]
    assert [step.title for step in steps_until_failure(events)] == ["a.md", "Which?", ""]
