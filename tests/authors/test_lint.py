"""`lint` and the JSON Schema."""

import json
import re
from collections import Counter

import jsonschema
import pytest
import yaml

from harness.suite.lint.definition_rules import names_skill
from harness.suite.lint.findings import RULES
from tests.authors.skills import CASE, add_skill
from tests.support import REPOSITORY, shared

SCHEMA = REPOSITORY / "docs/definition.schema.json"
LINKS = """\
---
name: links
description: Use when asked about rope.
---
See [bends](references/bends.md#sheet), [all](references/), [the web](https://example.com/a.md) and [up](#top).
See [hitches](references/hitches.md).
Read `references/Bends.md` and `references/{topic}.md`.
The [cases](evals/evals.json) are private, and [knots](../knots/SKILL.md) is a neighbour.
```md
[an example](docs/example.md)
```
Write links as `[text](path/to/file.md)`.
"""


def test_each_rule_finds_its_fault_at_its_line(lab):
    leaky = {
        "prompt": "Tie it. The answer starts with a small loop.",
        "expectations": ["Starts with a small loop"],
    }
    add_skill(
        lab,
        "skills/knots",
        CASE | {"prompt": "Use the knots skill."},
        leaky,
        {"prompt": "Go."},
        CASE | {"setup": "x"},
    )
    add_skill(lab, "skills/links", CASE)
    lab.write("skills/links/SKILL.md", LINKS)
    lab.write("skills/links/references/bends.md", "")
    add_skill(lab, "skills/upper", CASE, name="Upper_Case")
    add_skill(lab, "skills/moved", CASE, name="other")
    for name, text in {
        "colon": "---\nname: colon\ndescription: Use when: asked.\n---\n",
        "long": f"---\nname: long\ndescription: {'x' * 1025}\n---\n",
        "needs": f"---\nname: needs\ndescription: x\ncompatibility: {'x' * 501}\nversion: 1\nmodel: a\n---\n",
        "bare": "# No front matter\n",
    }.items():
        add_skill(lab, f"skills/{name}", CASE)
        lab.write(f"skills/{name}/SKILL.md", text)
    add_skill(lab, "skills/untested")
    lab.write("skills/untested/evals/eval.yaml", "stimuli: []")
    small = add_skill(lab, "skills/small", CASE | {"expectations": ["The small skill is loaded"]})
    (small / "SKILL.md").rename(small / "skill.md")
    lab.write("fixtures/spare.yaml", "files: {a: b}")
    lab.write("fixtures/wanted.yaml", "files: {a: b}")
    lab.write("definitions/typo.yaml", "fixture: wanted\ninput: Go.\ntreshold: 4\n")
    lab.write("definitions/retired/old.yaml", "mode: multi-turn\n")
    lab.write(
        "definitions/odd.yaml",
        "input: Go.\ncriteria: Goes.\nthreshold: 40\nadapters: [claude]\nconditions: {a: {}, b: {}}\n",
    )
    for name, side in (("yes", True), ("no", False)):
        lab.write(
            f"definitions/only-{name}.yaml",
            f"skill: knots\ntasks: [{{input: Go., expect_activation: {side}}}]",
        )
    done = lab.run("lint", "--json", code=1)
    found = [(finding["file"], finding["line"], finding["rule"]) for finding in done.json["findings"]]
    assert found == [
        ("definitions/odd.yaml", 3, "unreachable-threshold"),
        ("definitions/odd.yaml", 4, "unknown-adapter"),
        ("definitions/odd.yaml", 5, "same-conditions"),
        ("definitions/only-no.yaml", 2, "no-positives"),
        ("definitions/only-yes.yaml", 2, "no-negatives"),
        ("definitions/typo.yaml", 3, "broken-definition"),
        ("fixtures/spare.yaml", None, "unused-fixture"),
        ("skills/bare/SKILL.md", 1, "broken-skill"),
        ("skills/colon/SKILL.md", 3, "front-matter"),
        ("skills/knots/evals/evals.json", 3, "names-skill"),
        ("skills/knots/evals/evals.json", 9, "leaks-criteria"),
        ("skills/knots/evals/evals.json", 15, "broken-task"),
        ("skills/knots/evals/evals.json", 18, "task-note"),
        ("skills/links/SKILL.md", 6, "dead-link"),
        ("skills/links/SKILL.md", 7, "dead-link"),
        ("skills/links/SKILL.md", 8, "not-installed"),
        ("skills/long/SKILL.md", 3, "skill-description"),
        ("skills/moved/SKILL.md", 2, "skill-name"),
        ("skills/needs/SKILL.md", 4, "skill-compatibility"),
        ("skills/needs/SKILL.md", 5, "unknown-key"),
        ("skills/needs/SKILL.md", 6, "claude-code-key"),
        ("skills/small/evals/evals.json", 3, "asks-for-load"),
        ("skills/small/skill.md", None, "skill-file"),
        ("skills/untested/SKILL.md", None, "no-eval"),
        ("skills/untested/evals/eval.yaml", None, "not-run"),
        ("skills/upper/SKILL.md", 2, "skill-name"),
    ]
    assert {rule for _, _, rule in found} == set(RULES)
    assert (done.paid, done.probes, lab.results.exists()) == ((0, 0), 0, False)

    assert "0 errors and 1 warning in 1 skill" in lab.run("lint", "skills/colon").out
    lab.run("lint", "skills/colon", "--strict", code=1)
    lab.run("lint", "skills/colon", "--strict", "--ignore", "front-matter")


def test_evaluator_notes_in_a_prompt_or_the_workspace_are_leaks(lab):
    lab.write("fixtures/notes.yaml", "files: {NOTES.md: Finds the off-by-one in the loop}")
    tasks = [
        {"input": "Review this.\nEvaluator note: the bug is on line 3.", "criteria": "Finds it."},
        {"input": "Review this.", "criteria": "5: Finds the off-by-one in the loop", "fixture": "notes"},
    ]
    lab.define(tasks=tasks)
    assert lab.run("lint").out.count("[leaks-criteria]") == 2


@pytest.mark.parametrize(
    ("prompt", "name", "named"),
    [
        ("/handoff now", "handoff", True),
        ("Try $handoff.", "handoff", True),
        ("Use handoff for this.", "handoff", True),
        ("Follow code-review.", "code-review", True),
        ("Write a handoff for tomorrow.", "handoff", False),
        ("Give this a code review.", "code-review", False),
        ("Read docs/code-review.md.", "code-review", False),
    ],
)
def test_what_counts_as_naming_a_skill(prompt, name, named):
    assert names_skill(prompt, name) is named


def test_the_shared_suite_raises_only_true_alarms(lab):
    lab.use_shared_suite()
    findings = lab.run("lint", "--json", code=1).json["findings"]
    assert Counter(finding["rule"] for finding in findings) == {
        "names-skill": 8,
        "dead-link": 2,
        "broken-definition": 1,
    }


def test_our_own_examples_are_clean_and_the_docs_are_current(lab):
    assert lab.run("lint", "--strict", cwd=REPOSITORY).out.startswith("0 errors and 0 warnings")
    assert lab.run("lint", "--schema").out == SCHEMA.read_text("utf-8"), "run: eval-harness lint --schema"
    table = re.findall(
        r"(?m)^\| `([\w-]+)` \| (error|warning|note) \|",
        (REPOSITORY / "docs/definitions.md").read_text("utf-8"),
    )
    assert dict(table) == RULES


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(SCHEMA.read_bytes())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize("suite", ["examples", "shared"])
def test_the_schema_accepts_real_definitions(validator, suite):
    folder = REPOSITORY if suite == "examples" else shared("suites/crew-research/tools/evals")
    files = sorted((folder / "definitions").glob("*.yaml"))
    assert files
    for path in files:
        validator.validate(yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


@pytest.mark.parametrize(
    ("keys", "valid"),
    [
        ("checks: [{called: jar}, {output: {contains: 5, conditions: baseline}}, {event: delegate}]", True),
        ("conditions: {with-skill: {skills: a}, baseline: }", True),
        ("treshold: 4", False),
        ("threshold: high", False),
        ("tasks: [{input: Twice.}]", False),
        ("checks: [{run: make, called: jar}]", False),
    ],
)
def test_the_schema_tells_loose_from_wrong(validator, keys, valid):
    assert validator.is_valid(yaml.safe_load(f"input: Go.\n{keys}")) is valid
