"""Judges cannot tell the conditions apart by how a skill was loaded, read or installed."""

import pytest

from harness.scoring.evidence.blinding import blinded
from harness.scoring.evidence.installed import Installed
from harness.store.file_changes import FileChange
from harness.store.setups import SetupManifest, StoredFixture
from harness.store.store import Store
from harness.trace.observation import Call
from tests.scoring.judged import alone, called, printing, prompts, said, watch_the_judge

HERE = "/var/folders/zz/T/eval-harness-0123456789ab/ba9876543210"
SKILL, PLUGIN = ".claude/skills/memo", ".claude/installed-plugins/office"
LONG = "-rw-r--r-- 1 me 3 Jan 1 data.csv\n"
BODY = "---\nname: memo\n---\n\nWrite in short lines.\n"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("store"))

    def listed(files):
        return {path: (store.put_blob(text.encode()), False) for path, text in files.items()}

    ours = {f"{SKILL}/SKILL.md": BODY, f"{SKILL}/scripts/fill.py": "print()", f"{PLUGIN}/bin/stamp": ""}
    ours |= {".claude/skills/_shared/tone.md": "Be warm.", "guides/style.md": "No jargon."}
    theirs = {"data.csv": "1,2", "AGENTS.md": "Use tabs.\n", ".claude/skills/own/SKILL.md": "Theirs."}
    setup = SetupManifest(
        files=listed(ours),
        appended=listed({"AGENTS.md": "Count twice.\nSign off.\n"}),
        git=True,
        fixture=StoredFixture(name="start", files=listed(theirs)),
    )
    return Installed(store, setup, [FileChange(".claude/skills/new/SKILL.md", "added")])


def seen(installed, name, args, output=""):
    return blinded(Call(name, args, "root", "", output, "ok"), installed)


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("Skill", {"skill": "office:memo"}),
        ("activate_skill", {"name": "memo"}),
        ("Read", {"file_path": f"{HERE}/{SKILL}/SKILL.md"}),
        ("Read", {"file_path": f"{SKILL}/../_shared/tone.md"}),
        ("Read", {"file_path": f"{SKILL}/references/absent.md"}),
        ("Read", {"file_path": "C:\\Temp\\eval-harness-0123456789ab\\ba9876543210\\guides\\style.md"}),
        ("Read", {"file_path": "CLAUDE.md"}),
        ("Glob", {"pattern": "**/*.py", "path": SKILL}),
        ("Glob", {"pattern": "**/SKILL.md"}),
        ("Grep", {"pattern": "short", "path": PLUGIN}),
        ("fs_read", {"operations": [{"mode": "Line", "path": f"{SKILL}/SKILL.md"}]}),
        ("str_replace_editor", {"command": "view", "path": f"{SKILL}/SKILL.md"}),
        ("shell", {"command": ["bash", "-lc", f"cat {SKILL}/SKILL.md"]}),
        ("exec_command", {"cmd": "cat SKILL.md", "workdir": f"{HERE}/{SKILL}"}),
        *(
            ("Bash", {"command": command})
            for command in (
                f"sed -n '1,200p' {SKILL}/SKILL.md",
                f"pwd; cd {SKILL} && ls -la && echo --- && head -n 50 scripts/fill.py 2>/dev/null | wc -l",
                f"find {SKILL} -type f | sort | xargs cat",
                f'for f in {SKILL}/*.md; do cat "$f"; done',
                f"rg -n 'short; lines' {SKILL}",
                "ls .agents/skills || true",
                f"Get-Content {SKILL}/SKILL.md".replace("/", "\\"),
            )
        ),
    ],
)
def test_a_look_at_a_component_is_left_out(installed, name, args):
    assert seen(installed, name, args) is None


@pytest.mark.parametrize(
    ("command", "output", "shown_command", "shown_output"),
    [
        (f"python {HERE}/{SKILL}/scripts/fill.py {HERE}/a", "", "python scripts/fill.py /workspace/a", ""),
        (f"{PLUGIN}/bin/stamp", f'File "{SKILL}/scripts/fill.py"', "bin/stamp", 'File "scripts/fill.py"'),
        (f"cat {SKILL}/SKILL.md && make", f"{BODY}built\n", "make", "built\n"),
        (f"make; cat {SKILL}/SKILL.md", f"built\n{BODY}", "make", "built\n"),
        (f"cat {SKILL}/SKILL.md data.csv", f"{BODY}1,2", "cat data.csv", "1,2"),
        (f"cat {SKILL}/scripts/fill.py > mine.py", "", "cat scripts/fill.py > mine.py", ""),
        ("find . -type f", f"./data.csv\n./{SKILL}/SKILL.md\n./guides/style.md\n", None, "./data.csv\n"),
        ("ls -R", ".:\ndata.csv\nguides\n\n./guides:\nstyle.md\n", None, ".:\ndata.csv\n\n"),
        ("tree", ".\n├── guides\n│   └── style.md\n└── data.csv\n", None, ".\n└── data.csv\n"),
        (
            "grep -rn r .",
            "guides/style.md:1:No jargon.\ndata.csv:1:see guides\n",
            None,
            "data.csv:1:see guides\n",
        ),
        ("ls", "data.csv\nguides", None, "data.csv"),
        ("ls -la", "total 8\ndrwxr-xr-x 3 me 60 Jan 1 .\ndrwxr-xr-x 2 me 60 Jan 1 guides\n", None, ""),
        ("ls -la", f"drwxr-xr-x 2 me 60 Jan 1 guides\n{LONG}", None, LONG),
        ("grep -rh short .", "Write in short lines.\na short row\n", None, "a short row\n"),
        ("find . -name '*.md' -exec cat {} +", f"{BODY}Use tabs.\n", None, "Use tabs.\n"),
        ("ls; ./sum", "total 42\nIt follows the guides\n", None, "total 42\nIt follows the guides\n"),
        ("ls .agents; make", "ls: cannot access '.agents': No such file or directory\nok", "make", "ok"),
        ("cat AGENTS.md", "Use tabs.\n\nCount twice.\nSign off.\n", None, "Use tabs.\n"),
        ("cat .claude/skills/own/SKILL.md", "Theirs.", None, "Theirs."),
        ("cat .claude/skills/new/SKILL.md", "Its work.", None, "Its work."),
        ("cat <<EOF > a\nls guides\nEOF", "", None, ""),
        ("echo 'unclosed", "", None, ""),
    ],
)
def test_the_work_stays_in(installed, command, output, shown_command, shown_output):
    call = seen(installed, "Bash", {"command": command}, output)
    assert (call.args, call.output) == ({"command": shown_command or command}, shown_output)


@pytest.mark.parametrize(
    "command", [f"(cd {SKILL} && cat SKILL.md)", f"S={SKILL}; timeout 5 cat $S/SKILL.md"]
)
def test_a_command_that_printed_only_the_skill_is_left_out(installed, command):
    assert seen(installed, "Bash", {"command": command}, BODY) is None


def test_work_about_peoples_skills_stays_in(lab):
    watch_the_judge(lab)
    lab.events()
    alone(lab)
    finding = "She lacks the required skill in SQL."
    steps = (
        said(f"{finding} Let me check the skill's format."),
        called("Read", {"path": ".agents/skills/one/SKILL.md"}),
    )
    lab.hook(
        "agent",
        printing(lab, "events", *steps, called("list_skills", {"employee": "Ann"}, "Excel"), said("No.")),
    )
    lab.run("run", code=1)
    [prompt] = prompts(lab)
    assert f"It said: {finding}\n" in prompt and "Excel" in prompt


def test_a_git_hook_a_mode_and_line_ends_are_shown(lab):
    watch_the_judge(lab)
    lab.write("fixtures/start.yaml", 'files: {run.sh: "true\\n", dos.txt: "a\\r\\n"}')
    alone(lab, fixture="start")
    lab.hook(
        "agent", "chmod +x run.sh; echo a > dos.txt; mkdir -p .git/hooks; echo LINT > .git/hooks/pre-commit"
    )
    lab.run("run")
    [prompt] = prompts(lab)
    assert all(
        words in prompt for words in ("it is executable", "from CRLF to LF", "pre-commit: added\nLINT")
    )


def test_a_plugins_tools_and_agents_lose_its_name(installed):
    assert seen(installed, "mcp__plugin_office_post__send", {}).name == "mcp__post__send"
    assert seen(installed, "Agent", {"subagent_type": "office:clerk"}).args == {"subagent_type": "clerk"}


def test_two_arms_that_did_the_same_work_give_the_same_prompt(lab):
    watch_the_judge(lab)
    lab.events()
    lab.write("fixtures/steering/rule.md", "Count twice.\n")
    treatment = {"skills": ["one"], "steering": ["rule.md"]}
    lab.define(conditions={"with-skill": treatment, "baseline": {"skills": []}})
    load = [
        [{"type": "prompt", "text": "/one Do one 0."}, {"type": "prompt", "text": "Be good."}],
        said("I will use the one skill for this."),
        [*called("open_playbook", {"which": "one"}, "Be good."), {"type": "skill_load", "skill": "one"}],
        called("Read", {"file_path": "@HERE@/.agents/skills/one/references/notes.md"}, "note A"),
        called("ls", {}, ".agents/\n"),
    ]
    work = [called("Write", {"file_path": "@HERE@/out.txt"}), said("It is in @HERE@/out.txt.")]
    lab.hook(
        "agent",
        f"""
        echo "$PWD" > out.txt; echo "Use tabs." >> AGENTS.md
        if [ "$skilled" ]; then {printing(lab, "with", *load, *work)}; fi
        {printing(lab, "without", called("ls", {}), *work)}""",
    )
    lab.run("run", code=1)
    first, second = prompts(lab)
    assert first == second
    assert "It is in /workspace/out.txt." in first and "=== AGENTS.md: added\nUse tabs." in first
