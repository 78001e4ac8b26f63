"""A stand-in for each built-in agent CLI, found on the lab's PATH under the real program's name.

As an agent, it prints what the real program printed and leaves the files that it left (tests/data/streams).
kiro-cli and agy have no recordings, so theirs are written here, as are all replies to probes and as judges.
"""

import json

from tests.adapters import recorded

# Each adapter's program, and the shell's name for the call's scratch folder, in which the CLI saves its session.
PROGRAMS = {
    "claude-code": ("claude", "$CLAUDE_CODE_TMPDIR"),
    "codex": ("codex", "$CODEX_HOME/../.."),
    "opencode": ("opencode", '$(dirname "$OPENCODE_DB")'),
    "crush": ("crush", "$CRUSH_GLOBAL_DATA/.."),
    "gemini": ("gemini", "$GEMINI_CLI_HOME/.."),
    "kiro-cli": ("kiro-cli", ""),
    "agy": ("agy", ""),
}
SCRIPT = """\
#!/bin/sh
case $* in --version) echo "stand-in 9.8.7"; exit ;; *--help) echo --output-format; exit ;; sandbox*) exit ;; esac
case $(cat) in
  *"Reply with exactly: OK"*) role=probe play=probe ;;
  *SCORE*) role=judge play=judge ;;
  *) role=agent play=crew; [ -f "$LAB/refuse" ] && play=refused ;;
esac
echo $role >> "$LAB/calls"
cd "$LAB/plays/{name}/$play" || exit
[ -d scratch ] && cp -R scratch/. "{scratch}"
cat stdout
"""
SKILL = "skills/jar-safety/SKILL.md"
LOADS = {
    "kiro-cli": [
        {"type": "runStarted"},
        {
            "type": "sessionUpdate",
            "data": {
                "update": {"sessionUpdate": "tool_call", "toolCallId": "t", "title": "Load skill: jar-safety"}
            },
        },
    ],
    "agy": [
        {"event": "init"},
        {
            "event": "step_update",
            "step_type": "view_file",
            "tool_info": {"parameters": {"AbsolutePath": f".agents/{SKILL}"}},
        },
    ],
}
REFUSALS = {
    "kiro-cli": [{"type": "runFinished", "status": "error", "finalText": "401 Unauthorized"}],
    "agy": [{"event": "result", "status": "ERROR", "response": "401 Unauthorized"}],
}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def answer(name, text):
    """The least that this CLI prints for an answer."""
    if name == "crush":
        return text.encode()
    records = {
        "claude-code": [{"type": "result", "is_error": False, "result": text}],
        "codex": [
            {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
            {"type": "turn.completed"},
        ],
        "opencode": [{"type": "text", "part": {"text": text}}],
        "gemini": [
            {"type": "message", "role": "assistant", "content": text},
            {"type": "result", "status": "success"},
        ],
        "kiro-cli": [{"type": "runFinished", "status": "success", "finalText": text}],
        "agy": [{"event": "result", "status": "SUCCESS", "response": text}],
    }
    return lines(records[name])


def install(lab, name):
    """Put this adapter's stand-in on the lab's PATH. It refuses the agent's key while $LAB/refuse exists."""
    program, scratch = PROGRAMS[name]
    (lab.folder / "bin" / program).write_text(SCRIPT.format(name=name, scratch=scratch))
    (lab.folder / "bin" / program).chmod(0o755)
    plays = lab.folder / "plays" / name
    printed = {"probe": answer(name, "OK"), "judge": answer(name, "SCORE: 4\nREASON: It will do.")}
    if name in recorded.NAMES:
        for scenario in ("crew", "refused"):
            printed[scenario] = recorded.stdout(name, scenario)
            recorded.restore(name, scenario, plays / scenario / "scratch")
    else:
        printed["crew"] = lines(LOADS[name]) + answer(name, "Emptied ✓")
        printed["refused"] = lines(REFUSALS[name])
    if name == "crush":  # which prints only its answer, and saves the rest
        printed["crew"] = "Emptied ✓\n".encode()
    for play, output in printed.items():
        (plays / play).mkdir(parents=True, exist_ok=True)
        (plays / play / "stdout").write_bytes(output)
