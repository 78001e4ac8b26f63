"""A task's input reaches every condition, or the task is an error before any call."""

import pytest

from tests.authors.skills import CASE, LIST_WORKSPACE, add_skill, entries, seen

FILES = """samples/minutes.txt references/bends.md scripts/tie.py rules.yaml notes/tips.md examples/a/before.md
examples/a/after.md evals/cases/note.md evals/files/boat/deck.txt evals/files/rope.txt evals/expected/memo.md
evals/grade.py ../../src/app.py ../../.github/ci.yml"""


def task_of(lab, **keys):
    """The task of this case, and the warnings about it."""
    skill = add_skill(lab, "skills/knots", CASE | keys)
    with (skill / "SKILL.md").open("a") as file:
        file.write("Follow rules.yaml.\n")
    for path in FILES.split():
        lab.write(f"skills/knots/{path}", path)
    definition = entries(lab)["knots.evals"]
    return definition.tasks[0], " ".join(definition.warnings)


@pytest.mark.parametrize(
    ("keys", "given", "warning"),
    [
        ({"prompt": "Sum it up.", "files": ["samples/minutes.txt"]}, ["minutes.txt"], ""),
        ({"prompt": "Sum up samples/minutes.txt."}, ["samples/minutes.txt"], ""),
        ({"files": ["SKILL.md", "references", "rules.yaml"]}, [], "(SKILL.md, references, rules.yaml)"),
        ({"files": ["examples/a/before.md", "examples/a/after.md"]}, ["before.md"], "(examples/a/after.md)"),
        ({"prompt": "Read `evals/cases/note.md`."}, ["evals/cases/note.md"], ""),
        ({"prompt": "读取evals/cases/note.md并回答"}, ["evals/cases/note.md"], ""),
        ({"prompt": "Measure rope.txt."}, ["rope.txt"], ""),
        ({"prompt": "Tidy evals/files/boat/."}, ["evals/files/boat/deck.txt"], ""),
        (
            {"prompt": "Tidy evals/files/boat.", "files": "evals/files/boat/deck.txt"},
            ["evals/files/boat/deck.txt"],
            "",
        ),
        ({"fixture_dir": "files/boat"}, ["deck.txt"], ""),
        ({"attachments": ["/home/me/repo/skills/knots/samples/minutes.txt"]}, ["minutes.txt"], ""),
        ({"prompt": "Run scripts/tie.py by skills/knots/rules.yaml, and add evals/evals.json."}, [], ""),
        ({"prompt": "Save the memo to evals/files/new.md."}, [], ""),
        ({"prompt": "Save the memo to evals/files/rope.txt."}, [], 'names "evals/files/rope.txt"'),
        ({"prompt": "Match evals/expected/memo.md."}, [], 'names "evals/expected/memo.md"'),
        ({"prompt": "Pass evals/grade.py."}, [], 'names "evals/grade.py"'),
        ({"prompt": "Fix src/app.py."}, [], 'names "src/app.py"'),
        ({"prompt": "Read /home/me/evals/cases/note.md."}, ["evals/cases/note.md"], "finds at evals/cases"),
        ({"fixture": "a boat at sea"}, [], 'has "fixture", which is not applied'),
    ],
)
def test_what_a_task_is_given(lab, keys, given, warning):
    task, warnings = task_of(lab, **keys)
    assert (task.error, list(task.fixture.files) if task.fixture else []) == (None, given)
    assert warning in warnings and bool(warning) == bool(warnings)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"prompt": "Shorten bends.md.", "files": ["references/bends.md"]}, "may be the task's input"),
        ({"files": ["notes/tips.md"]}, "may be the task's input"),
        ({"prompt": "Shorten the attached page.", "files": ["references"]}, "speaks of an attachment"),
        ({"files": [".github/ci.yml"]}, "holds evals, results or settings"),
        ({"prompt": "Read evals/files/gone.csv."}, 'names "evals/files/gone.csv"'),
        ({"fixture_dir": "fixtures/gone"}, "is not in the project"),
    ],
)
def test_input_that_a_condition_would_lack_is_an_error(lab, keys, cause):
    assert cause in task_of(lab, **keys)[0].error


def test_the_baseline_gets_the_input_and_a_refused_task_costs_nothing(lab):
    task_of(lab)
    summary = CASE | {"prompt": "Sum up samples/minutes.txt.", "files": ["samples/minutes.txt", "SKILL.md"]}
    add_skill(lab, "skills/knots", summary, CASE | {"files": ["notes/tips.md"]})
    lab.hook("agent", LIST_WORKSPACE)
    lab.panel(a="claude-x")
    assert lab.run("--trials", 1, code=2).paid == (2, 2)
    assert seen(lab, skilled=False) == ["samples/minutes.txt"]
    assert "samples/minutes.txt" in seen(lab, skilled=True)


def test_an_attachment_goes_where_its_case_says(lab):
    lab.write("skills/knots/evals/files/q.csv", "1")
    files = [
        {"path": "evals/files/q.csv", "dest": "data/sales.csv"},
        {"source": "files/q.csv", "to": "copies/"},
    ]
    add_skill(lab, "skills/knots", CASE | {"files": files}, CASE | {"files": [files[0] | {"dest": "../x"}]})
    placed, outside = entries(lab)["knots.evals"].tasks
    assert (
        list(placed.fixture.files) == ["copies/q.csv", "data/sales.csv"]
        and "inside the workspace" in outside.error
    )
