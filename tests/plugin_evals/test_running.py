"""Cases through the real commands, with a scripted agent and scripted judges."""

import json
import shutil

import pytest

from tests.against.repositories import commit, git
from tests.mcp.programs import connect
from tests.plugin_evals.suites import case, llm, outcomes, plugin, printing, regex, used

slow = pytest.mark.slow
ONE = "jars/evals/one"
LIST_THE_WORKSPACE = 'find . -type f -not -path "./.git/*" | sort >> "$LAB/seen"'


@pytest.fixture
def jars(lab):
    plugin(lab)
    return lab


def call(name, **args):
    return {"type": "tool_call", "name": name, "args": args}


def test_a_case_has_the_formats_score_beside_ours_and_an_edited_grader_buys_no_trial(jars):
    graders = {"good": regex("good", flags="i", weight=2), "said": regex("answer"), "kind": llm("Is kind.")}
    case(jars, graders=graders, runs=3)
    case(jars, "two", graders={"bad": regex("(")})
    done = jars.run("run", "jars", code=2)
    row = jars.rows()["jars.one"]
    assert done.paid == (6, 18) and jars.rows()["jars.two"]["status"] == "ERROR"
    assert (row["status"], row["delta"], row["effect"]) == ("PASS", 3, "helps")
    assert [row["plugin_eval"][key] for key in ("score", "without_score", "delta")] == [1, 0.25, 0.75]
    assert "1.00 with the plugin, 0.25 without, delta +0.75" in done.out

    case(jars, graders=graders | {"said": regex("spoon"), "kind": llm("Is kind.", weight=2)}, runs=3)
    done = jars.run("run", f"{ONE}/prompt.md", code=1)
    assert done.paid == (0, 0) and "FAIL  one: case score 0.80 < 1" in done.out
    assert "grader said passed in 0 of 3 trials" in done.out


@slow
def test_the_pass_rule_and_the_votes(jars):
    case(jars, graders={"kind": llm("Is kind."), "spoon": regex("spoon")})
    jars.hook("judge", '[ "$model" = gpt-x ] && { echo FAIL; exit; }')
    for command in ("--dry-run", "list"):
        [planned] = jars.run(command, "--json").json["definitions"]
        assert (planned["agent_calls"], planned["judge_calls"]) == (2, 6)
    assert jars.run("run", code=1).paid == (2, 6)
    assert outcomes(jars.row()) == {"kind": "passed", "spoon": "failed"}
    jars.configure(case_threshold=0.5)
    assert jars.run("run").paid == (0, 0)

    # With one vote each way, the judge that is down decides, so there is no verdict.
    case(jars, graders={"kind": llm("Is very kind.")})
    jars.hook("judge", "case $model in gpt-x) echo FAIL; exit;; gemini-x) exit 1;; esac")
    assert jars.run("run", code=2).paid[0] == 0
    assert (outcomes(jars.row())["kind"], jars.row()["plugin_eval"]["score"]) == ("no_data", None)
    jars.hook("judge")
    assert jars.run("run").paid == (0, 2)
    assert jars.run("run", "--judge-only", "latest", code=2).paid == (0, 0)


@slow
def test_no_harm_is_claimed_from_votes_on_work_that_was_cut(jars):
    case(jars, graders={"kind": llm("Is kind.")}, runs=3)
    jars.configure(evidence_budget=10_000)
    jars.hook("agent", '[ "$skilled" ] && { say "$(yes LONG | head -n 4000)"; exit; }')
    jars.hook("judge", "case $prompt in *LONG*) echo FAIL ;; *) echo PASS ;; esac; exit")
    jars.run("run", code=1)
    row = jars.row()
    assert (row["delta"], row["unseen"], row["effect"]) == (-4, ["kind (cut)"], "inconclusive")
    assert "no judge could see" in row["effect_withheld"]


@slow
def test_a_judge_reads_only_the_focus_and_is_not_asked_about_a_missing_file(jars):
    note = {"source": "file", "path": "note.md"}
    case(jars, graders={"note": llm("Is kind.", focus=note), "made": {"type": "file_exists", "path": "*.md"}})
    jars.panel(a="claude-x")
    jars.hook("agent", '[ "$skilled" ] && printf "GOOD note\\nSCORE: 1\\n" > note.md')
    jars.hook("judge", 'printf "%s" "$prompt" > "$LAB/asked"')
    done = jars.run("run")
    assert done.paid == (2, 3) and "Calls reused: 0 agent, 0 judge" in done.out
    asked = (jars.folder / "asked").read_text()
    assert "GOOD note" in asked and "GOOD answer" not in asked and "\nSCORE: 1" not in asked
    assert outcomes(jars.row(), "baseline") == {"made": "failed", "note": "failed"}
    assert jars.run("run").paid == (0, 0)

    jars.run("export", "latest", "bundle.tar.gz")
    shutil.rmtree(jars.results)
    jars.run("import", "bundle.tar.gz")
    jars.run("gc", "--yes")
    assert jars.run("run").paid == (0, 0)
    jars.run("report")
    assert "there is no note.md" in jars.run("explain", "jars.one").out


@slow
def test_a_judge_is_not_sent_a_secret_in_a_file_that_the_agent_left_alone(jars):
    graders = {"safe": llm("Is tidy.", focus={"source": "file", "path": "data/login.txt"})}
    case(jars, graders=graders, context={"add_dirs": ["data"]})
    jars.write(f"{ONE}/data/login.txt", "The lid opens with hunter2-hunter2.")
    jars.hook("judge", 'printf "%s" "$prompt" > "$LAB/asked"')
    jars.run("run", code=None, env={"JAR_TOKEN": "hunter2-hunter2"})
    assert "The lid opens with [redacted JAR_TOKEN]." in (jars.folder / "asked").read_text()


def test_other_agents_calls_count_under_claude_codes_names(jars):
    jars.events()
    graders = {
        "fired": used("Skill", input_match='"skill":"jars:jar"'),
        "shell": used("Bash", input_match='"command":"ls'),
        "wrote": used("Write", input_match='"file_path":"a.md"'),
        "in-order": {"type": "tool_order", "before": "Bash", "after": "Write"},
        "backwards": {"type": "tool_order", "before": "Write", "after": "Bash"},
        "in-trace": regex('"name":"Bash"', target="trace"),
        "no-web": used("WebFetch", min=0, max=0),
    }
    case(jars, graders=graders)
    steps = [call("exec_command", cmd="ls"), call("write", filePath="a.md"), call("browse")]
    jars.hook("agent", printing({"type": "skill_load", "skill": "jar"}, *steps))
    jars.run("run", code=1)
    # Nobody knows whether `browse` is this agent's WebFetch.
    assert outcomes(jars.row()) == dict.fromkeys(graders, "passed") | {
        "backwards": "failed",
        "no-web": "no_data",
    }
    assert "fired" not in outcomes(jars.row(), "baseline")
    assert jars.row()["reason"] == "case score at most 0.83 < 1"


@slow
def test_a_grader_that_only_the_plugin_can_pass_shows_no_effect(jars):
    jars.events()
    case(jars, graders={"fired": used("Skill")}, runs=3)
    jars.hook("agent", """[ "$skilled" ] && echo '{"type": "skill_load", "skill": "jar"}'""")
    jars.run("run")
    row = jars.row()
    assert (row["plugin_eval"]["delta"], row["effect"]) == (1, "inconclusive")
    assert 'no baseline could pass the grader "fired"' in row["effect_withheld"]


def test_the_agent_gets_the_cases_inputs_and_none_of_its_graders(jars):
    jars.events()
    compared = {"type": "baseline", "baseline_file": "best.jsonl", "criteria": "Is kind.", "arm": "both"}
    keys = {"append_system_prompt": "Be brief.", "env": {"EVAL_SIZE": "large"}, "max_turns": 3}
    case(jars, graders={"compared": compared}, context={"add_dirs": ["."], "history_file": "h.jsonl"}, **keys)
    jars.write(f"{ONE}/best.jsonl", "{}")
    jars.write(f"{ONE}/data/sweets.txt", "7")
    jars.write(f"{ONE}/h.jsonl", json.dumps({"type": "user", "message": {"content": "I am Ann."}}))
    jars.hook("agent", f'{LIST_THE_WORKSPACE}; echo "$prompt $EVAL_SIZE $(cat AGENTS.md)" > "$LAB/given"')
    done = jars.run("run", "jars")
    assert done.paid == (1, 3)  # a history has no baseline
    seen = (jars.folder / "seen").read_text().split()
    assert seen == ["./.agents/skills/jar/SKILL.md", "./AGENTS.md", "./data/sweets.txt", "./h.jsonl"]
    given = (jars.folder / "given").read_text()
    assert "User: I am Ann." in given and given.endswith("Empty jar one. large Be brief.\n")
    assert "mine runs without the case's max_turns" in done.err


@slow
def test_only_what_the_agent_gets_is_in_the_key(jars):
    case(jars)
    jars.run("run")
    case(jars, max_turns=50, description="Jars.", tags=["x"], timeout_seconds=900)
    assert jars.run("run").paid == (0, 0)
    case(jars, env={"EVAL_SIZE": "large"})
    assert jars.run("run").paid == (2, 0)


@slow
def test_a_scaffold_runs_only_with_its_flag(jars):
    for tool in ("bash", "mktemp"):
        (jars.folder / "bin" / tool).symlink_to(shutil.which(tool))
    seeded = regex("7", target={"source": "file", "path": "sweets.txt"})
    case(jars, graders={"seeded": seeded}, context={"scaffold_script": "seed.sh", "add_dirs": ["docs"]})
    case(jars, "two")
    jars.write("jars/samples/sweets.txt", "7")
    jars.write(f"{ONE}/docs/a.md", "A")
    script = 'echo ran >> "$LAB/ran"; ls -A >> "$LAB/ran"; here=$(dirname "$0")\n'
    script += 'cp "$here/../../samples/sweets.txt" . && cp -R "$here" copy\n'
    script += "git init -q && git add . && git commit -qm x\n"
    jars.write(f"{ONE}/seed.sh", script)

    done = jars.run("run", code=2)
    assert done.paid == (2, 0) and "only with --scaffold" in jars.rows()["jars.one"]["reason"]
    assert "0 errors" in jars.run("lint").out and not (jars.folder / "ran").exists()

    jars.hook("agent", f'[ "$skilled" ] || {LIST_THE_WORKSPACE}')
    assert jars.run("run", "--scaffold").paid == (2, 0)
    assert (jars.folder / "ran").read_text() == "ran\n"  # once, in an empty folder
    seen = (jars.folder / "seen").read_text().split()
    assert seen == ["./copy/docs/a.md", "./copy/seed.sh", "./docs/a.md", "./sweets.txt"]
    assert jars.run("staleness").json["status"] == "current"

    case(jars, graders={"seeded": regex("answer")})
    jars.run("gc", "--yes")
    assert jars.run("run", "--scaffold").paid == (0, 0)
    jars.write(f"{ONE}/seed.sh", 'mkdir "$HOME/bin"')
    assert jars.run("run", "--scaffold", code=2).paid == (0, 0)
    assert "left in its home folder" in jars.rows()["jars.one"]["reason"]


@slow
def test_replay_and_lint(jars):
    case(jars, graders={"good": regex("GOOD"), "kind": llm("Is kind.")})
    jars.run("run")
    assert jars.run("replay", "jars").paid == (0, 0)
    case(jars, graders={"good": regex("spoon")})
    assert "grader good: expected /spoon/" in jars.run("replay", code=1).out

    case(jars, "two", graders={"bad": regex("(")})
    [finding] = jars.run("lint", "jars", "--json", code=1).json["findings"]
    assert (finding["file"], finding["line"]) == ("jars/evals/two/graders/bad.md", 3)


@slow
def test_against_an_earlier_commit(jars):
    case(jars, graders={"good": regex("GOOD"), "kind": llm("Is kind.")}, runs=4)
    case(jars, "two")
    jars.hook("agent", "grep -qs carelessly .agents/skills/jar/SKILL.md && skilled=")
    jars.write(".gitignore", "/results/\n")
    git(jars, "init", "-qb", "main")
    commit(jars)
    assert jars.run("run", "jars", "--against", "HEAD").paid == (0, 0)

    case(jars, "two", graders={"good": regex("GOOD a")})
    jars.run("run", "jars", "--against", "HEAD")
    assert [row["change"]["verdict"] for row in jars.rows().values()] == ["untouched", "new"]

    skill = jars.root / "jars/skills/jar/SKILL.md"
    skill.write_text(skill.read_text() + "Do it carelessly.\n")
    jars.run("run", "jars", "--against", "HEAD", code=1)
    assert jars.rows()["jars.one"]["change"]["verdict"] == "worse"


def test_what_is_true_of_many_cases_is_said_once(jars):
    for name in "abcd":
        case(jars, name, max_turns=3)
    case(jars, "e", model="haiku")
    assert " ".join(jars.run("list").err.split()) == (
        "warning: jars/evals/a/prompt.md:3 and 3 more: mine runs without the case's max_turns. "
        "warning: jars/evals/e/prompt.md:3: mine runs without the case's model."
    )


@slow
def test_only_the_plugin_gets_its_mocks_and_a_broken_expectation_fails_the_trial(lab):
    plugin(lab, mcpServers={"desk": {"command": "false"}})
    connect(lab)
    lab.write("jars/evals/mocks/desk/ring.md", "---\nexpect: {times: 2}\n---\nRang {{input.times}} times")
    graders = {
        "said": regex("Rang 2 times"),
        "called": regex('"output":"Rang', target="mock_calls"),
        "polite": regex("rude", match="not_contains"),
    }
    case(lab, graders=graders, prompt='plugin_jars_desk ring {"times": "2"}')
    case(lab, "two", graders=graders, prompt='plugin_jars_desk ring {"times": 3}')
    lab.run("run", code=1)
    one, two = lab.rows().values()
    assert outcomes(one) == dict.fromkeys(graders, "passed")
    assert outcomes(one, "baseline") == {"said": "failed", "polite": "passed"}
    assert outcomes(two) == dict.fromkeys(graders, "failed")
