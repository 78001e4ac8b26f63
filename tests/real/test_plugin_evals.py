"""One suite under the real `claude plugin eval` and under us, against the same scripted model; then under Codex."""

import json
import re
import subprocess

import pytest
import yaml

from tests.plugin_evals.suites import SKILL, front_matter, llm, outcomes, regex, used
from tests.real.clis import CLAUDE_CODE, CODEX, KEY
from tests.real.machine import write
from tests.real.model_server import Say, Use

pytestmark = pytest.mark.slow
REPORT = {"source": "file", "path": "out/report.md"}
TRACKER, FIND = (f"mcp__plugin_jars_tracker__{tool}" for tool in ("create_issue", "find"))
FIRED = used("Skill", input_match=r'"skill"\s*:\s*"(?:[\w-]+:)?jar"')
SESSION = [
    {"type": "user", "message": {"role": "user", "content": "My jar is called Marmaduke."}},
    {"type": "assistant", "message": {"role": "assistant", "content": [{"type": "text", "text": "Noted."}]}},
]


def order(before, after):
    return {"type": "tool_order", "before": before, "after": after}


def exists(path, **keys):
    return {"type": "file_exists", "path": path, **keys}


# A scripted judge passes the work if it holds the word after WANT.
CASES = {
    "answer": (
        {"append_system_prompt": "Speak of PICKLES.", "tags": ["smoke"]},
        {
            "fired": FIRED,
            "careful": regex("BOTH HANDS", flags="i", weight=3),
            "twice": regex(r"(?<word>jar)\b", match="count:2"),
            "once": regex("jar", match="count:1", weight=0.5),
            "no-apology": regex("sorry", match="not_contains"),
            "system-prompt": regex("pickles"),
            "loaded-in-trace": regex('"name":"Skill"', target="trace", arm="with-only"),
            "no-other-skill": used("Skill", input_match="lid", min=0, max=0, arm="both"),
            "judged": llm("WANT hands", weight=2),
            "judged-wrong": llm("WANT spoon"),
            "compared": {"type": "baseline", "baseline_file": "session.jsonl", "criteria": "WANT hands"},
        },
    ),
    "files": (
        {"allowed_tools": ["Write"]},
        {
            "report": exists("out/*.md"),
            "anywhere": exists("**/report.md"),
            "not-at-top": exists("*.md"),
            "seed-is-not-new": exists("seed.txt", exists=False),
            "listed": regex("^out/report\\.md$", target="files", flags="m"),
            "content": regex("^x", target=REPORT),
            "seeded": regex("sweets", target={"source": "file", "path": "seed.txt"}),
            "absent": regex("x", match="not_contains", target={"source": "file", "path": "none.md"}),
            "wrote": used("Write", input_match=r"report\.md", max=1),
            "loaded-first": order("Skill", {"tool": "Write", "input_match": "report"}),
            "wrote-first": order("Write", "Skill"),
            "judged-file": llm("WANT x", focus=REPORT),
            "judged-list": llm("WANT report", focus="files"),
            "judged-trace": llm("WANT Write", focus="trace"),
            "judged-absent": llm("WANT x", focus={"source": "file", "path": "none.md"}),
        },
    ),
    "tracker": (
        {},
        {
            "filed": used(TRACKER, input_match='"title":"Lid"'),
            "answered": regex('"output":"Filed Lid"', target="mock_calls"),
            "refused": regex('"output":"No such sweet: mint.*"isError":true', target="mock_calls"),
            "judged-calls": llm("WANT Lid", focus="mock_calls"),
            "said": regex("Done"),
        },
    ),
    "violation": ({}, {"said": regex("Done")}),
    "folder": ({}, {"read": regex("nine sweets", target="trace"), "not-new": exists("**", exists=False)}),
    "history": ({}, {"remembers": regex("Marmaduke"), "fired": FIRED}),
    "endless": ({"max_turns": 2}, {"steps": used("Read", min=2, max=2), "silent": regex("^$")}),
}
# It judges as the scripted model does, and saves starting Codex for each vote.
SHELL_JUDGE = r"""
[adapters.shell]
command = ["sh", "-c", '''
asked=$(cat)
word=$(printf %s "$asked" | sed -n 's/^WANT //p')
[ -z "$word" ] && echo OK && exit
printf %s "$asked" | sed '1,/^WANT /d' | grep -qw "$word" && echo PASS || echo FAIL
''']
[[judges]]
name = "shell"
tool = "shell"
"""
CONTEXTS = {"files": {"scaffold_script": "seed.sh"}, "history": {"history_file": "session.jsonl"}}


def write_suite(top):
    files = {
        ".claude-plugin/plugin.json": '{"name": "jars"}',
        ".mcp.json": '{"mcpServers": {"tracker": {"command": "false"}}}',
        "skills/jar/SKILL.md": SKILL,
        "evals/files/seed.sh": "echo sweets > seed.txt\n",
        "evals/folder/shelf/count.txt": "nine sweets",
        "evals/tracker/mocks/tracker/find.md": front_matter(
            {"error": True, "expect": {"id": 7, "in": {"jar": "string"}}}, "{{file:fixtures/{input.id}.txt}}"
        ),
        "evals/tracker/mocks/tracker/fixtures/7.txt": "No such sweet: mint",
    }
    settings = {name: {"context": context} for name, context in CONTEXTS.items()}
    for name, (keys, graders) in CASES.items():
        prompt = f"Do the task CASE-{name}."
        if name == "folder":  # this one is all in case.yaml
            listed = [{"name": called, **one} for called, one in graders.items()]
            context, execution = {"add_dirs": ["shelf"]}, {"prompt": prompt}
            settings[name] = {"runs": 1, "context": context, "execution": execution, "graders": listed}
            continue
        files[f"evals/{name}/prompt.md"] = front_matter({"runs": 1, **keys}, prompt)
        files |= {f"evals/{name}/graders/{called}.md": front_matter(one) for called, one in graders.items()}
    for name, keys in settings.items():
        files[f"evals/{name}/case.yaml"] = yaml.safe_dump({"schema_version": "1.1", "name": name, **keys})
    for name in ("answer", "history"):
        files[f"evals/{name}/session.jsonl"] = "".join(f"{json.dumps(line)}\n" for line in SESSION)
    for name in ("tracker", "violation"):
        mock = front_matter({"expect": {"title": "string"}}, "Filed {{input.title}}")
        files[f"evals/{name}/mocks/tracker/create_issue.md"] = mock
    write(top, files)


def scripted(cli, skill, call, shelf="shelf"):
    """The model of both runners: it uses the skill where it has it, and judges by a word."""

    def step(turn):
        asked = "\n".join(turn.said)
        if wanted := re.search(r"WANT (\w+)", asked):
            return Say("PASS" if re.search(rf"\b{wanted[1]}\b", asked[wanted.end() :]) else "FAIL")
        if not (case := re.search(r"CASE-(\w+)", asked)):
            return Say("OK")
        has_skill = bool(re.search("jars:jar|jar/SKILL.md", turn.text))
        answer = "Done: the jar is an empty jar" + " in both hands" * has_skill
        answer += "".join(f", {word.lower()}" for word in re.findall("PICKLES", turn.text)[:1])
        steps = [cli.load(skill)] * has_skill + {
            "files": [cli.save("out/report.md")],
            "tracker": [
                call(TRACKER, {"title": "Lid"}),
                call(FIND, {"id": "7", "in": {"jar": "big", "shelf": 2}}),
            ]
            * has_skill,
            "violation": [call(TRACKER, {"title": 7})] * has_skill,
            "folder": [cli.view(f"{shelf}/count.txt")],
        }.get(case[1], [])
        if case[1] == "endless" and cli is CLAUDE_CODE:
            return cli.view("nothing.txt")
        steps.append(Say(answer + (", Marmaduke" if "Marmaduke" in turn.text else "")))
        return steps[min(len(turn.results), len(steps) - 1)]

    return step


def our_rows(machine, more_settings=""):
    cli = machine.cli
    settings = f'adapter = "{cli.name}"\nmodel = "{cli.model}"\n[adapters.{cli.name}]\nargs = {json.dumps(cli.args)}\n'
    write(machine.project, {"eval-harness.toml": settings + more_settings})
    done = machine.harness("run", "jars", "--scaffold", "-n", "2")
    assert done.returncode == 1, done.stdout + done.stderr
    asked = len(machine.model.turns)
    machine.harness("run", "jars", "--scaffold")
    assert len(machine.model.turns) == asked
    return {row["name"]: row for row in machine.rows()}


def their_cases(machine):
    env = machine.env | {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": machine.model.url}
    flags = (
        f"--trust-plugin --no-publish --scaffold --model {machine.cli.model} -j 2 --json --allow-tools Write"
    )
    argv = [machine.programs / "claude", "plugin", "eval", ".", *flags.split()]
    options = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL, "timeout": 600}
    done = subprocess.run(argv, cwd=machine.project / "jars", env=env, **options)
    assert done.returncode == 1 and done.stdout, done.stderr
    return {case["name"]: case for case in json.loads(done.stdout)["cases"]}


def test_each_grader_gives_what_claude_plugin_eval_gives(machine_with):
    machine = machine_with(CLAUDE_CODE)
    write_suite(top := machine.project / "jars")
    # That runner leaves a folder of add_dirs where it is, and we copy it into the workspace.
    machine.model.script = scripted(CLAUDE_CODE, "jars:jar", Use, top / "evals/folder/shelf")
    theirs = their_cases(machine)
    machine.model.script = scripted(CLAUDE_CODE, "jars:jar", Use)
    ours = our_rows(machine)

    assert theirs.keys() == ours.keys() == CASES.keys()
    seen = set()
    for name, case in theirs.items():
        figures = ours[name]["plugin_eval"]
        for arm, condition, score in (
            ("with", "with-plugin", "score"),
            ("without", "baseline", "without_score"),
        ):
            if not (runs := case["arms"].get(arm)):
                assert figures[score] is None and ours[name]["baseline"] is None, name
                continue
            assert figures[score] == pytest.approx(runs[0]["score"]), (name, arm, ours[name])
            graded = {one["name"]: "passed" if one["passed"] else "failed" for one in runs[0]["graders"]}
            if not runs[0].get("aborted"):
                assert outcomes(ours[name], condition) == graded, (name, arm)
                seen |= {(CASES[name][1][grader]["type"], outcome) for grader, outcome in graded.items()}
        scored = {one["name"]: one.get("scored", True) for one in case["arms"]["with"][0]["graders"]}
        assert scored.items() <= {one["name"]: one["scored"] for one in figures["graders"]}.items(), name
        assert (ours[name]["status"] == "PASS") == (case["aggregates"]["score"] >= 1), name
    assert len(seen) == 12  # each of the six types has passed and has failed
    assert theirs["violation"]["arms"]["with"][0]["aborted"]
    assert ours["endless"]["plugin_eval"]["at_max_turns"] == 2


def test_the_same_cases_run_under_codex(machine_with):
    def call(tool, arguments):
        return Use("exec", f"text(await tools.{tool}({json.dumps(arguments)}))")

    machine = machine_with(CODEX)
    machine.model.script = scripted(CODEX, "jar", call)
    write_suite(machine.project / "jars")
    rows = our_rows(machine, SHELL_JUDGE)

    others = {
        "answer": {"once": "failed", "judged-wrong": "failed"},
        "files": dict.fromkeys(("not-at-top", "absent", "wrote-first", "judged-absent"), "failed"),
        "violation": {"said": "failed"},
        "endless": {"steps": "no_data", "silent": "failed"},  # Codex has no Read, and no limit of steps
    }
    for name, (_, graders) in CASES.items():
        assert outcomes(rows[name]) == dict.fromkeys(graders, "passed") | others.get(name, {}), rows[name]
    assert rows["answer"]["plugin_eval"]["delta"] == pytest.approx(6 / 11.5)
    assert "runs without the case's max_turns" in " ".join(rows["endless"]["warnings"])
