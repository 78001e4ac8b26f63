"""What the page holds of a project with real work in it, and the commands that show whole what it cuts."""

import html
import json
import re
import shlex
import shutil
from urllib.parse import quote

import pytest

from tests.conversations import talking
from tests.mcp import programs
from tests.plugin_evals import suites
from tests.report import workshop
from tests.report.scenario import attached, data_of, page_of, words_of

pytestmark = pytest.mark.slow


def trial_of(page, name, condition, task=0):
    return next(t for t in data_of(page, name)["trials"] if (t["condition"], t["task"]) == (condition, task))


def opens_on(page, name):
    return re.search(f'id="d-{name}"[^>]* data-first="d-{name}/(.*?)"', page)[1]


def assert_says_what_the_terminal_said(page, printed):
    blocks = re.findall(r"(?m)^[A-Z]+ +([\w-]+): (.*)((?:\n {6}.*)*)", printed, re.ASCII)
    assert len(blocks) >= 2
    for name, reason, notes in blocks:
        words = words_of(page, f"d-{name}")
        for line in (reason, *notes.strip().split("\n")):
            if not re.match(r" *[TF][PN]  ", line):  # each prompt's result, which is the grid
                assert " ".join(line.split()).replace(f" {name}:", ":") in words.replace("→", "->")


def test_it_says_what_the_terminal_says(worked):
    assert "further condition steered: 4.00" in worked.printed
    assert_says_what_the_terminal_said(worked.page, worked.printed)
    assert "with-skill 5.00 baseline 2.00 steered 4.00" in words_of(worked.page, "d-tidy")
    calls = re.search(
        r"Calls made: .*\nThat leaves out \d+ calls whose cost was not reported\.", worked.printed
    )
    assert calls[0].replace("\n", " ") in words_of(worked.page, "cost")
    overall = re.search("Activation overall: .*", worked.printed)[0]
    assert " ".join(overall.split()) in words_of(worked.page, "activation")


def test_a_known_gap_has_the_terminals_notes_in_its_order_and_no_others_on_why_it_fails(lab):
    lab.define(
        tasks=[{"input": "Go.", "checks": [{"output": {"contains": "spoon"}}]}], known_gap="No spoons."
    )
    printed, words = lab.run().out, words_of(page_of(lab), "d-one")
    for said in (printed, words):
        assert (
            said.index("known gap: No spoons.") < said.index("effect ") and "task 0, with-skill" not in said
        )


def test_only_what_changed_since_the_previous_run_is_news(reworked):
    assert "1 worse, 1 unclear WORSE memo PASS → FAIL, score 5.00 → 3.50" in words_of(
        page_of(reworked), "changes"
    )
    reworked.skill("travel", "Use for trips.")
    reworked.define("fresh", trials=1)
    reworked.run("run", code=1)
    changes = words_of(page_of(reworked), "changes")
    assert "1 unclear, 1 new UNCLEAR travel" in changes and "memo" not in changes and "migrate" not in changes
    reworked.write("fixtures/skills/memo/SKILL.md", workshop.MEMO)
    reworked.run("run", "eval:memo")
    assert "1 better BETTER memo FAIL → PASS, score 3.50 → 5.00" in words_of(page_of(reworked), "changes")


def test_against_a_commit_it_leads_with_that(reworked):
    printed = reworked.run("run", "--against", "main", code=1).out
    page = page_of(reworked)
    assert_says_what_the_terminal_said(page, printed)
    assert "since main: 1 worse, 1 unclear WORSE memo 5.00 → 3.50" in words_of(page, "changes")
    pair = re.search('data-pair="(.*?)"', page)[1]
    assert pair == "d-memo/previous/task1/trial1 d-memo/with-skill/task1/trial1"
    assert trial_of(page, "memo", "previous", 1)["answer"] == workshop.SHARP
    edits = json.loads(attached(page, re.search('data-edits="(.*?)"', page)[1]))
    assert "+Lead with the background" in edits["files"][0]["diff"]
    assert edits["files"][0]["diff"] in reworked.run(*shlex.split(edits["whole"])[1:]).out


def test_a_skill_has_its_effect_activation_and_cost_in_one_place(worked):
    words = words_of(worked.page, "s-memo")
    for said in (
        "2.00 → 3.50",
        "Tokens 2,370 +17% 2,020 without the skill",
        "Its description Write a decision memo.",
        "missed 1/1 What do you advise on pricing?",
        "fired on falsely 1/1 Write a poem.",
    ):
        assert said in words


def test_a_definition_opens_where_explain_points(worked):
    for name, first in {
        "memo": "with-skill/task1/trial1",
        "activation-memo": "with-skill/task3/trial1",
    }.items():
        assert opens_on(worked.page, name) == first
        assert f"task{worked.run('explain', name, '--json').json['weakest_task']}" in first
    assert trial_of(worked.page, "activation-memo", "with-skill", 3)["mark"] == "FP"


def test_it_opens_on_the_weakest_task_and_not_on_the_worst_trial(lab):
    lab.panel(a="claude-x")
    lab.define(tasks=2, trials=3)
    lab.hook(
        "agent",
        'case $prompt$EVAL_TRIAL in *0.1) say "MARK 1" ;; *0.?) say "MARK 5" ;; *) say "MARK 3" ;; esac; exit',
    )
    lab.hook("judge", """echo "SCORE: $(echo "$prompt" | sed -n 's/^MARK //p')"; exit""")
    lab.run(code=1)
    assert opens_on(page_of(lab), "one") == "with-skill/task1/trial1"


def test_a_judge_without_a_reason_line_is_still_heard(worked):
    [judgment] = trial_of(worked.page, "memo", "baseline")["judgments"]
    assert judgment["reason"] == judgment["reasoning"] == "It opens on history and never decides."


def test_what_a_judge_read_is_its_very_prompt_or_nothing(reworked):
    reworked.write("template.txt", "Grade this.\n{{TASK}}\n{{CRITERIA}}\nANSWER:\n{{OUTPUT}}\n")
    reworked.configure(judge_template="template.txt")
    reworked.hook("judge", 'case $prompt in *Booked*) printf %s "$prompt" > "$LAB/read" ;; esac')
    reworked.run("run", "eval:travel", code=1)

    def read():
        page = page_of(reworked)
        return json.loads(attached(page, trial_of(page, "travel", "with-skill")["judgments"][0]["evidence"]))

    given = (reworked.folder / "read").read_text()
    assert read()["text"].rstrip("\n") == given
    whole = reworked.run("explain", "travel", "--trial", 1, "--evidence", "--json").json
    assert whole["judges"]["sonnet"]["evidence"].rstrip("\n") == given
    reworked.write("template.txt", "Grade that.\n{{OUTPUT}}\n")
    assert read() == {
        "unavailable": "the judge template, or the way in which work is shown, has changed since"
    }


def test_a_trial_that_errs_late_shows_its_work(worked):
    trial = trial_of(worked.page, "migrate", "with-skill")
    assert (trial["tone"], [(step["name"], step["title"]) for step in trial["trace"]]) == (
        "nodata",
        [("Read", "costs.csv")],
    )
    assert "again in 1 run" in words_of(worked.page, "d-migrate")  # a failure is never reused
    assert "| hot,5200" in worked.run("explain", "migrate", "--trial", 1).out


def test_the_command_that_a_trial_names_shows_and_saves_it(worked, tmp_path):
    data, trial = data_of(worked.page, "memo"), trial_of(worked.page, "memo", "previous run", 1)
    words = shlex.split(f"{data['explain'][trial['run']]} {trial['flags']}")[1:]
    done = worked.run(*words, "--save", tmp_path / "work")
    for said in (
        "| Decision: move",
        "| cold,1100",
        "| Move the archive by 3 May.",
        "| The first line states",
    ):
        assert said in done.out
    assert done.paid == (0, 0) and (tmp_path / "work/chart.png").read_bytes() == workshop.chart()
    assert "would overwrite" in worked.run(*words, "--save", tmp_path / "work", code=3).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--evidence", "Name it with --trial"),
        ("--trial 9", "no trial 9 of task 1"),
        ("--trial 1 --condition baselin", 'Did you mean "baseline"'),
        ("--trial 1 --diff", "neither --task nor --trial"),
    ],
)
def test_a_trial_that_is_not_there_is_refused(worked, flags, message):
    assert message in worked.run("explain", "memo", *flags.split(), code=3).err


def test_the_matrix_holds_only_runs_of_the_same_skill(reworked):
    reworked.run("run", "eval:memo", "eval:tidy", "--trials", 2, "--matrix", "mine:small,mine:large", code=1)
    page = page_of(reworked)
    assert "memo +1.50 helps FAIL 2.00 → 3.50 +0.00 not needed FAIL 5.00 → 5.00 +1.50 helps" in words_of(
        page, "matrix"
    )
    assert re.findall('<td class="(gain.|spare)"', page) == ["gain1", "spare", "gain1", *["gain3"] * 3]
    assert "What changed" not in words_of(page, "overview")  # another model's row is no earlier result
    reworked.write("fixtures/skills/memo/SKILL.md", workshop.MEMO)
    reworked.run("run", "eval:memo", "eval:tidy", "--trials", 2, "--model", "small")
    same = "+3.00 helps PASS 2.00 → 5.00"  # the first run had this version too
    assert f"memo {same} no result {same}" in words_of(page_of(reworked), "matrix")


def without_pictures(lab):
    """A trial with a picture that no judge could see supports no finding."""
    lab.hook("agent", workshop.AGENT.replace('cp "$LAB"', ': "$LAB"'))
    lab.configure(epoch="without pictures")


def test_audit_findings_stand_by_their_tasks(reworked):
    without_pictures(reworked)
    reworked.run("run", "eval:memo", "--model", "large", code=1)
    page, findings = (
        page_of(reworked),
        reworked.run("audit", "eval:memo", "--model", "large", "--json").json["findings"],
    )
    view = page.partition('id="d-memo"')[2].partition("</nav>")[0]
    tasks = [html.unescape(part) for part in re.split('data-task="."', view)[1:]]
    assert [finding["task"] for finding in findings if finding["kind"] == "baseline_passes"] == [0, 1]
    for finding in findings:
        assert finding["message"] in (
            html.unescape(view) if finding["task"] is None else tasks[finding["task"]]
        )


def test_several_findings_of_a_task_are_folded_and_an_evals_number_is_no_name(lab):
    lab.panel(a="claude-x")
    lab.skill("one")
    evals = [{"id": 1, "prompt": "Go.", "expectations": ["It is short.", "It is kind.", "It is true."]}]
    lab.write("fixtures/skills/one/evals/evals.json", json.dumps({"evals": evals}))
    lab.hook("judge", "printf 'EXPECTATION %s: UNMET - no\\n' 1 2 3")
    lab.run("run", "fixtures/skills/one", code=None)
    page, [name] = page_of(lab), lab.rows()
    assert re.search(r'<details class="fold finding"><summary>.* 3 findings</summary>', page)
    assert data_of(page, name)["tasks"]["0"]["name"] is None


def test_an_ablation_is_drawn_on_the_skills_text_while_that_is_unchanged(reworked):
    reworked.write("fixtures/skills/memo/SKILL.md", workshop.MEMO)
    without_pictures(reworked)
    reworked.run("run", "eval:memo")
    reworked.run("ablate", "fixtures/skills/memo", "--yes", "-n", 2)
    words = words_of(page_of(reworked), "s-memo")
    assert re.search(r"## Shape Lead with the decision.* deadline next\. NEEDED \+3\.00 \[", words)
    assert "## Tone Be plain and friendly. NOT SHOWN" in words and "description: Write a decision" in words
    assert "other tasks" not in words
    definition = reworked.root / "definitions/memo.yaml"
    definition.write_text(definition.read_text().replace("input: ", "input: Now ", 1))
    reworked.run("run", "eval:memo", code=None)
    assert "measured on other tasks than this run has in memo" in words_of(page_of(reworked), "s-memo")
    reworked.write("fixtures/skills/memo/SKILL.md", workshop.EDITED)
    words = words_of(page_of(reworked), "s-memo")
    assert "has changed since" in words and "Shape NEEDED" in words and "Lead with" not in words


def test_a_case_has_its_graders_and_its_own_score(lab):
    lab.events()
    suites.plugin(lab)
    suites.case(lab, graders={"good": suites.regex("GOOD", weight=3), "polite": suites.regex("please")})
    printed = lab.run("run", "jars", code=1).out
    page = page_of(lab)
    [name] = lab.rows()
    words = words_of(page, f"d-{quote(name, safe=':')}")
    assert (
        "good regex 3 1 of 1 0 of 1 polite regex 1 0 of 1 0 of 1 Case score from 0 to 1; 1 passes 0.75 0.00"
        in words
    )
    assert re.search("case score, .*", printed)[0] in words
    checks = trial_of(page, name, "with-plugin")["checks"]
    assert [(one["check"], one["outcome"]) for one in checks] == [
        ("grader good", "passed"),
        ("grader polite", "failed"),
    ]


def test_each_vote_on_a_grader_has_its_reasoning_and_its_very_ballot(lab):
    suites.plugin(lab)
    suites.case(lab, graders={"kind": suites.llm("Is kind."), "digits": suites.regex(r"\d+")})
    lab.hook(
        "judge",
        r"""
        case $prompt in *GOOD*) printf %s "$prompt" > "$LAB/read" ;; esac
        case $model in
          gpt-x) printf 'I looked for a greeting.\nSCORE: 1\nREASON: It is curt.\n'; exit ;;
          gemini-x) exit 1 ;;
        esac
        """,
    )
    lab.run("run", "jars", code=1)
    lab.run("export", "latest", "bundle.tar.gz")
    shutil.rmtree(lab.results)
    lab.run("import", "bundle.tar.gz")
    lab.run("gc", "--yes")
    page, [name], given = page_of(lab), lab.rows(), (lab.folder / "read").read_text()
    votes = trial_of(page, name, "with-plugin")["checks"][-1]["votes"]
    assert [(vote["judge"], vote["passed"]) for vote in votes] == [("a", True), ("b", False), ("c", None)]
    assert (votes[1]["reason"], votes[1]["reasoning"]) == ("It is curt.", "I looked for a greeting.")
    assert json.loads(attached(page, votes[1]["evidence"]))["text"].rstrip("\n") == given
    assert "evidence" not in votes[2] and votes[2]["reason"].startswith("judge exited with 1")
    rules = dict(data_of(page, name)["tasks"]["0"]["graders"])
    assert "criteria: Is kind." in rules["kind"] and r"pattern: \d+" in rules["digits"]
    printed = lab.run("explain", name, "--trial", 1, "--evidence").out
    assert "Vote of b: FAIL. It is curt.\n  | I looked for a greeting." in printed
    assert printed.count("| Is kind.") == 2  # in the ballot of each vote that was cast


@pytest.mark.parametrize("output", ["events", "text"])
def test_each_call_of_a_mock_is_one_step_whether_or_not_the_agent_tells_of_it(lab, output):
    programs.connect(lab).adapter(output=output)
    mock = {"whoami": "ann", "file": {"expect": {"size": "integer"}, "result": "Filed."}}
    calls = programs.task("tracker whoami {}", 'tracker file {"size": "big"}')
    lab.define(tasks=[calls], mcp={"tracker": {"mock": mock}})
    lab.run(code=None)
    steps = trial_of(page_of(lab), "one", "with-skill")["trace"]
    first, second = (step for step in steps if step["kind"] not in ("prompt", "message"))
    assert (first["name"], first["status"], first["parts"][0]["text"]) == (
        "mcp__tracker__whoami",
        "ok",
        "ann",
    )
    assert (second["title"], second["status"]) == ("big", "called wrongly")
    assert "integer" in {part["label"]: part["text"] for part in second["parts"]}["what the mock expected"]


def test_a_failed_check_has_its_backslashes_as_written_wherever_it_is_named(lab):
    lab.events()
    lab.hook("agent", suites.printing(*workshop.call(1, "Read", {"path": r"C:\logs"}, "")))
    order = [{"tool": "Read", "args": {"path": {"matches": r"\d"}}}, {"tool": "Write"}]
    checks = {"pattern": {"output": {"matches": r"\d+"}}, "order": {"order": order}}
    for name, check in checks.items():
        lab.define(name, tasks=[{"input": "Count.", "checks": [check]}], trials=1)
    printed, page = lab.run(code=1).out, page_of(lab)
    for name in checks:
        [check] = trial_of(page, name, "with-skill")["checks"]
        explained = lab.run("explain", name).out + lab.run("explain", name, "--trial", 1).out
        for words in (printed, explained, words_of(page, f"d-{name}"), check["check"] + check["detail"]):
            assert r"\d" in words and r"\\" not in words


def test_a_held_conversation_keeps_its_turns_and_what_its_judge_read(lab):
    talking.trip(lab, user="You want Lisbon.")
    lab.run()
    page = page_of(lab)
    trial = trial_of(page, "one", "with-skill")
    said = [(step["kind"], step["name"], step["parts"][0]["text"]) for step in trial["trace"]]
    assert trial["turns"] == 2 and said == [
        ("prompt", "", "Book my trip."),
        ("message", "", "Which city?"),
        ("prompt", "simulated", "Lisbon, please."),
        ("message", "", "GOOD: booked Lisbon."),
    ]
    read = json.loads(attached(page, trial["judgments"][0]["evidence"]))["text"]
    assert read.rstrip("\n") + "\n" in talking.logged(lab, "judged")
