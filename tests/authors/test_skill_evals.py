"""evals.json and trigger files run as they are."""

import json
import random
import shutil

import pytest

from tests.authors.skills import CASE, LIST_WORKSPACE, TRIGGERS, add_skill, entries, seen
from tests.support import REPOSITORY, copy_writable, shared

SAMPLES = REPOSITORY / "tests/data/evals"
SIDES = [("Which knot for a hammock?", True), ("Untangle my git history.", False)]


def test_the_five_reference_samples(lab):
    copy_writable(shared("inputs"), lab.root / "skills")
    found = entries(lab)

    def files(task):
        return {path: file.data for path, file in task.fixture.files.items()} if task.fixture else {}

    [plain] = found["plain.evals"].tasks
    assert plain.expectations == ("Gives weights in grams", "Numbers the steps")
    assert files(plain) == {"notes.txt": b"flour, water, salt\n"}
    assert plain.criteria.startswith("For context") and plain.criteria.endswith("A card with weights.")
    for known in ("plain.trigger-evals", "regex-and-triggers.evals.triggers"):
        assert [task.expect_activation for task in found[known].tasks] == [True, False]
    folder, inline = found["object-assertions.evals"].tasks
    assert (files(folder), files(inline)) == ({"pantry/list.txt": b"rice\n"}, {"soup.txt": b"leek, potato"})
    assert (folder.expectations, folder.checks) == (("Gives weights in grams", "Mentions the rice"), ())
    [rubric] = found["rubric-only.evals"].tasks
    assert (rubric.criteria, files(rubric)) == ("Weights first, then numbered steps.", {})
    [bread] = found["regex-and-triggers.evals"].tasks
    assert bread.expectations == ("Lists ingredients first",)
    assert [check.spec for check in bread.checks] == [
        {"matches": [r"\d+ ?g"]},
        {"not_matches": ["(?i)cups?"]},
    ]

    lab.panel(a="claude-x")
    lab.hook("agent", 'cp .agents/skills/broken-front-matter/SKILL.md "$LAB" 2>/dev/null')
    done = lab.run("eval", "--trials", 1, code=1)
    assert done.paid == (12, 12)
    installed = (lab.folder / "SKILL.md").read_bytes()
    assert {known: row["status"] for known, row in lab.rows().items()} == {
        "broken-front-matter.evals": "ERROR",
        "object-assertions.evals": "PASS",
        "plain.evals": "PASS",
        "regex-and-triggers.evals": "FAIL",  # the scripted answer gives no weights
        "rubric-only.evals": "PASS",
    }
    assert installed == shared("inputs/broken-front-matter/SKILL.md").read_bytes()
    assert "Some agents will skip this skill" in done.text
    assert "own files or its evals (SKILL.md, references/units.md)" in done.text
    assert 'evals.json:10: task 1 (id 2) attaches "/Users/someone/notes.txt"' in done.text
    assert "evals.json:20: task 2 (id 3) has nothing to grade" in done.text


@pytest.mark.parametrize(
    ("sample", "saved_as", "judged", "triggers"),
    [
        ("bare-list", "evals", [("", ("Starts with a small loop", "Dresses the knot"))], []),
        ("lone-case", "joining", [("", ("Picks the sheet bend", "Avoids: Using a reef knot"))], []),
        ("scorers", "evals", [("", ("pattern: cleat; type: regex", "Leaves slack for the tide"))], []),
        ("word-lists", "evals", [("", ("Avoids: granny knot", "Includes: taut-line hitch"))], []),
        (
            "expected-prose",
            "evals",
            [("Chooses a knot that does not slip.\n\nExpected knots: bowline; swing hitch", ())],
            [],
        ),
        ("camel-case", "evals", [("A packer's knot.", ())], []),
        (
            "mixed",
            "evals",
            [("", ("Names the hitch",))],
            [("Tie a hitch.", True), ("Convert 12 knots to km/h.", False)],
        ),
        ("wrapped-triggers", "eval_queries", [], SIDES),
        ("sided-triggers", "triggers", [], SIDES),
    ],
)
def test_shapes_found_in_public_repositories(lab, sample, saved_as, judged, triggers):
    add_skill(lab)
    lab.write(f"skills/knots/evals/{saved_as}.json", (SAMPLES / f"{sample}.json").read_bytes())
    tasks = [task for entry in entries(lab).values() for task in entry.tasks]
    assert [task.error for task in tasks if task.error] == []
    assert [(task.criteria, task.expectations) for task in tasks if task.judged] == judged
    assert [(task.prompt, task.expect_activation) for task in tasks if not task.judged] == triggers


def test_expectations_are_marked_and_nothing_but_attachments_reaches_the_baseline(lab):
    marked = ["Starts with a loop", "Dresses the knot"]
    files = ["evals/files/rope.txt", "SKILL.md", "references", "evals/evals.json"]
    add_skill(lab, "skills/knots", {"prompt": "Tie it.", "assertions": marked, "files": files})
    lab.write("skills/knots/evals/files/rope.txt", "hemp")
    lab.write("skills/knots/references/bends.md", "sheet bend")
    lab.hook("agent", f'{LIST_WORKSPACE}; echo "$prompt" > "$LAB/prompt"')
    lab.panel(a="claude-x")
    lab.hook("judge", "echo 'EXPECTATION 1: MET - a loop'; echo 'EXPECTATION 2: UNMET - left loose'")
    assert lab.run("skills/knots", "--trials", 1).paid == (2, 2)
    assert seen(lab, skilled=False) == ["rope.txt"]
    installed = [".agents/skills/knots/SKILL.md", ".agents/skills/knots/references/bends.md"]
    assert seen(lab, skilled=True) == [*installed, "rope.txt"]
    assert (lab.folder / "prompt").read_text() == "Tie it.\n"
    assert lab.row()["pass_rate"] == 0.5
    assert "left loose" in (lab.latest / "details.jsonl").read_text()

    # Eval files are in no trial's key, wherever they lie; and a judge that gives only a score counts.
    for place in ("trigger_eval.json", "tests/near-misses.json", "references/deep/eval_queries.json"):
        lab.write(f"skills/knots/{place}", json.dumps(TRIGGERS))
    add_skill(lab, "skills/knots", {"prompt": "Tie it.", "expectations": marked[:1], "files": files})
    lab.hook("judge")
    assert lab.run("eval", "--trials", 1).paid == (0, 2)
    assert (lab.row()["status"], lab.row()["pass_rate"]) == ("PASS", None)
    assert list(entries(lab)) == ["knots.evals", "knots.trigger_eval", "knots.near-misses.triggers"]


@pytest.mark.slow
def test_a_folder_that_is_the_skill_needs_no_settings_and_can_move(lab):
    skill = add_skill(lab, "checkout", CASE, name="knots")
    lab.write("checkout/definitions/terms.md", "A bight is a bend in the rope.")
    absent = lab.run(cwd=shutil.copytree(skill, lab.folder / "bare"), code=2)
    assert "No agent CLI was found" in absent.text and "--adapter" in absent.text
    (lab.folder / "bin/codex").write_text("#!/bin/sh\nexit 1\n")
    (lab.folder / "bin/codex").chmod(0o755)
    assert (
        "Installed here: codex. Pick one with --adapter codex"
        in lab.run(cwd=lab.folder / "bare", code=2).text
    )

    settings = (lab.root / "eval-harness.toml").read_text().replace("{root}", str(lab.root))
    (skill / "eval-harness.toml").write_text(settings)
    lab.hook("agent", LIST_WORKSPACE)
    assert lab.run("--trials", 1, cwd=skill).paid == (2, 6)
    assert seen(lab, skilled=True) == [
        ".agents/skills/knots/SKILL.md",
        ".agents/skills/knots/definitions/terms.md",
    ]
    moved = skill.rename(lab.root / "dépôt 2")
    (moved / ".env").write_text("KEY=secret")
    lab.run("export", "latest", cwd=moved)
    assert lab.run(".", "--trials", 1, cwd=moved).paid == (0, 0)
    assert sorted(entries(lab)["knots.evals"].treatment.skills[0].files) == [
        "SKILL.md",
        "definitions/terms.md",
    ]


def test_test_cases_that_a_skill_ships_for_its_agent_stay_in_it(lab):
    add_skill(lab, "skills/knots", CASE)
    lab.write("skills/knots/assets/request.json", '{"input": "GET /", "assertions": ["status is 200"]}')
    lab.write("skills/knots/triggers.json", '{"price_alert": {"should_trigger": true}}')
    [entry] = entries(lab).values()
    assert sorted(entry.treatment.skills[0].files) == ["SKILL.md", "assets/request.json", "triggers.json"]


def test_where_skills_are_found(lab):
    for folder in (
        "skills/a",
        ".claude/skills/b",
        ".agents/skills/c",
        "d",
        "skills/rope/e",
        ".claude/skills/a",
    ):
        add_skill(lab, folder, CASE)
    add_skill(lab, "skills/f")
    add_skill(lab, "skills/g")
    lab.write("evals/evals.json", json.dumps({"skill_name": "f", "evals": [CASE]}))
    lab.write("evals/g/evals.json", json.dumps([CASE]))
    lab.write("skills/a/evals/trigger-results.json", json.dumps(TRIGGERS))
    lab.write("skills/a/evals/data.json", '{"rows": [1, 2]}')
    lab.write("definitions/a.yaml", "{skill: a, input: Tie it., criteria: Holds.}")
    assert list(entries(lab)) == ["a", *(f"{name}.evals" for name in "abcdefg")]
    other = add_skill(lab, "../elsewhere/b", CASE)
    assert entries(lab, other.resolve())["b.evals"].file == "../elsewhere/b/evals/evals.json"


@pytest.mark.parametrize(
    ("prompt", "files", "expected"),
    [
        ("Fix it.", ["evals/files/src/a.py", "evals/files/top.md"], ["src/a.py", "top.md"]),
        ("Fix src/a.py.", ["evals/files/src/a.py"], ["src/a.py"]),
        ("Fix evals/files/top.md.", ["evals/files/top.md"], ["evals/files/top.md"]),
        ("Fix it.", ["evals\\files\\top.md"], ["top.md"]),
        ("Fix it.", "top.md", ["top.md"]),
        ("Fix it.", ["/Users/me/repo/knots/evals/files/top.md"], ["top.md"]),
        ("Fix it.", ["evals"], ["evals/files/src/a.py", "evals/files/top.md"]),
        ("Fix it.", {"b/c.txt": "text"}, ["b/c.txt"]),
    ],
)
def test_where_attached_files_go(lab, prompt, files, expected):
    add_skill(lab, "skills/knots", CASE | {"prompt": prompt, "files": files})
    for name in ("src/a.py", "top.md"):
        lab.write(f"skills/knots/evals/files/{name}", name)
    assert list(entries(lab)["knots.evals"].tasks[0].fixture.files) == expected


def test_a_bad_task_is_an_error_and_the_others_stand(lab):
    secret = lab.folder / "secret.txt"
    secret.write_text("key")
    faults = [
        ({"files": ["../../../secret.txt"]}, "lies outside the project"),
        ({"files": [str(secret)]}, "is not in the project"),
        ({"files": ["evals/link.txt"]}, "lies outside the project"),
        ({"files": ["evals/linked"]}, "is a link that leaves the project"),
        ({"files": ["a" * 5000]}, "is not in the project"),
        ({"files": [{"path": "../up.txt", "content": ""}]}, "inside the workspace"),
        ({"files": [{"path": "C:\\up.txt", "content": ""}]}, "inside the workspace"),
        ({"files": {"a": "", "a/b": ""}}, "both a file and a folder"),
        ({"files": [[]]}, "neither a path nor"),
        ({"must_have": ["("]}, "bad pattern"),
        ({"prompt": None, "turns": [{"mood": "calm"}]}, "neither text nor"),
        ({"expectations": [], "assertions": [" "]}, "nothing to grade"),
    ]
    skill = add_skill(lab, "skills/knots", CASE, *(CASE | keys for keys, _ in faults))
    (skill / "evals/linked").mkdir()
    for link in ("link.txt", "linked/link.txt"):
        (skill / "evals" / link).symlink_to(secret)
    good, *bad = entries(lab)["knots.evals"].tasks
    assert good.error is None
    for task, (_, cause) in zip(bad, faults, strict=True):
        assert cause in task.error and task.fixture is None


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", ":1: the file is empty"),
        ('{"evals": []}', ":1: there are no tasks"),
        ('{"evals": [\n{"prompt": "a" "b": 1}]}', ":2: not valid JSON"),
        ('{"evals": [{"prompt": "a",\n"prompt": "b"}]}', ':2: duplicate key "prompt", first on line 1'),
        (
            '{"prompt": "a",\n"eval_harness": {"timout": 9}}',
            ':2: unknown key "timout". Did you mean "timeout"?',
        ),
        ("[" * 100_000, ":1: nests deeper than the limit"),
    ],
    ids=range(6),
)
def test_an_unreadable_file_is_a_broken_definition(lab, text, error):
    add_skill(lab)
    lab.write("skills/knots/evals/evals.json", text)
    assert entries(lab)["knots.evals"].error.startswith(f"skills/knots/evals/evals.json{error}")


def test_any_json_gives_definitions_or_a_named_fault(lab):
    keys = """evals cases trigger_evals queries should_trigger negative prompt query id files path content text
    expectations expected_output expected_behavior criteria must_have must_avoid eval_harness timeout skill_name"""
    leaves = [
        None,
        True,
        0,
        1.5,
        "",
        " ",
        "Tie it.",
        "(",
        "..",
        ".",
        "/",
        "evals",
        "SKILL.md",
        "a\0b",
        "\ud800",
    ]
    chance = random.Random(1)

    def value(depth):
        kind = chance.choice("vvld") if depth else "v"
        if kind == "v":
            return chance.choice(leaves)
        return [value(depth - 1) for _ in range(chance.randrange(3))] if kind == "l" else mapping(depth)

    def mapping(depth):
        return {key: value(depth - 1) for key in chance.sample(keys.split(), chance.randrange(5))}

    add_skill(lab)
    for _ in range(150):
        data = chance.choice([mapping(4), [CASE | mapping(3)], [CASE | {"files": value(2)}]])
        lab.write("skills/knots/evals/evals.json", json.dumps(data))
        found = entries(lab).values()
        assert found, data
        for item in (task for entry in found for task in getattr(entry, "tasks", [entry])):
            if item.error:
                assert item.error.startswith("skills/knots/evals/evals.json:1: "), data
            else:
                assert item.prompt.strip(), data
                assert item.judged or item.checks or item.expect_activation is not None, data


def test_options_of_our_own(lab):
    add_skill(lab)
    options = {"timeout": 600, "threshold": 3.5, "known_gap": "Too terse.", "adapters": "kiro"}
    lab.write(
        "skills/knots/evals/evals.json",
        json.dumps({"evals": [CASE], "trigger_evals": TRIGGERS, "eval_harness": options}),
    )
    judged, activation = entries(lab).values()
    assert (judged.timeout, judged.threshold, judged.known_gap) == (600, 3.5, "Too terse.")
    assert (activation.timeout, activation.adapters, activation.known_gap) == (600, ("kiro-cli",), None)
