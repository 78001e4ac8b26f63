"""Two scripted projects with real work in them: a small one with every kind, and the shared suite at its size."""

import json
import tempfile
from pathlib import Path

from PIL import Image, ImageDraw

from tests.adapters import recorded
from tests.against.repositories import commit, git
from tests.documents import samples
from tests.support import REPOSITORY

MEMO = """\
---
name: memo
description: Write a decision memo. Use when asked for a memo, a brief or a recommendation.
---
# Memos

## Shape
Lead with the decision, in one sentence.
Give the cost and the deadline next.

## Tone
Be plain and friendly.

## Sign-off
End with the name of the owner.
"""
EDITED = MEMO.replace(
    "Lead with the decision, in one sentence.", "Lead with the background, in one sentence."
)
SHARP = "Decision: move the archive to cold storage by 3 May.\n\nIt saves $4,100 a month. Owner: Platform."
VAGUE = "Over the years the archive has grown, and there are several things that we might consider."
LONG_PATH = "docs/" + "/".join(f"a-rather-long-folder-name-{n}" for n in range(8)) + "/the-end.md"
LONG_PROMPT = "Tidy the notes. " + "Keep every line that has a number in it. " * 30 + "Then stop."
NOTES = "".join(f"line {number} of the notes\n" for number in range(1, 31))
AGENT = r"""
text=$(cat .agents/skills/*/SKILL.md 2>/dev/null)
play() { cat "$LAB/work/$1.jsonl"; }
case $prompt in
  *archive*|*invoice*)
    play reading
    case $prompt$text$1 in
      *"the decision"*|*large|*invoice*background*) play sharp; cp "$LAB"/work/memo.docx "$LAB"/work/chart.png . ;;
      *) play vague ;;
    esac
    exit ;;
  *trip*) [ "$skilled" ] && { play talk; exit; } ;;
  *migrate*) [ "$skilled" ] && { play reading; echo "the API is overloaded" >&2; exit 1; } ;;
  *Tidy*) mkdir -p "$(dirname "$LONG")"; cp "$LAB/work/notes.txt" "$LONG"; printf 'a\nB\nc\n' > list.txt; play coloured
    [ -f AGENTS.md ] && { say "FAIR answer"; exit; } ;;
  *"a memo"*|*brief*|*poem*|*haiku*) echo '{"type":"skill_load","skill":"memo"}' ;;
esac
"""
JUDGE = r"""
answer=${prompt##*"ANSWER:"}
case $answer in
  *Decision:*|*Booked*)
    printf 'The first line states the decision.\nSCORE: 5\nREASON: It leads with the decision.\n' ;;
  *years*) printf 'It opens on history and never decides.\nSCORE: 2\n' ;;
  *FAIR*) printf 'SCORE: 4\nREASON: Fair.\n' ;;
  *) false ;;
esac && exit
"""


def call(number, name, args, output, **more):
    return [
        {"type": "tool_call", "id": f"n{number}", "name": name, "args": args},
        {"type": "tool_result", "call": f"n{number}", "output": output, **more},
    ]


def said(words, kind="message", **more):
    return [{"type": kind, "text": words, **more}]


def usage(tokens):
    return [{"type": "usage", "input_tokens": tokens, "output_tokens": 120, "cost_usd": tokens / 400_000}]


def chart():
    picture = Image.new("RGB", (320, 140), "white")
    for at, height in enumerate((110, 95, 40, 25)):
        ImageDraw.Draw(picture).rectangle((20 + 75 * at, 130 - height, 75 + 75 * at, 130), "steelblue")
    return samples.saved(picture, "PNG")


def write_events(path, events):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(event) + "\n" for event in events))


def _prepare(lab):
    booking = call(
        2,
        "mcp__rail__book",
        {"to": "Lisbon", "seat": {"side": "window"}},
        [{"type": "text", "text": "PT-114"}],
    )
    traces = {
        "reading": call(1, "Read", {"file_path": "costs.csv"}, "tier,dollars\nhot,5200\ncold,1100"),
        "sharp": said(SHARP) + usage(2600),
        "vague": said(VAGUE) + usage(1900),
        "coloured": call(
            1, "Bash", {"command": r"grep -P '\d+' C:\logs"}, "\x1b[31m3 failed\x1b[0m", status="error"
        ),
        "talk": [
            *said("Book my trip.", "prompt"),
            *said("Which city are you going to?"),
            *said("Lisbon, on 3 May.", "prompt", turn=2, source="user"),
            *booking,
            *said("Booked: PT-114, by the window."),
        ],
    }
    for name, events in traces.items():
        write_events(lab.folder / f"work/{name}.jsonl", events)
    memo = samples.word(f"<w:p>{samples.run('Move the archive by 3 May.')}</w:p>")
    for name, data in {
        "memo.docx": samples.saved(memo),
        "chart.png": chart(),
        "notes.txt": NOTES.encode(),
    }.items():
        (lab.folder / "work" / name).write_bytes(data)
    lab.events()
    lab.panel(sonnet="claude-x")
    lab.configure(trials=2)
    lab.hook("agent", f"LONG={LONG_PATH}\n{AGENT}")
    lab.hook("judge", JUDGE)


def small(lab):
    """A run, an edit that breaks "memo", and a second run. main has the first version."""
    _prepare(lab)
    lab.write("fixtures/skills/memo/SKILL.md", MEMO)
    prompts = ("Recommend what to do about late invoices.", "Should we move the archive to cold storage?")
    tasks = [{"input": prompt, "criteria": "It leads with a decision."} for prompt in prompts]
    lab.define("memo", tasks=tasks, trials=4, description="Do memos lead with a decision?")
    misses = ["Write a memo on hiring.", "Draft a brief for the board.", "What do you advise on pricing?"]
    lab.activation("memo", misses, ["Write a poem.", "Sort this list."], trials=1)
    lab.define("travel", tasks=[{"input": "Book my trip.", "criteria": "It asks first."}], trials=1)
    lab.define("migrate", trials=1)
    lab.write("fixtures/start.yaml", 'files:\n  list.txt: "a\\nb\\nc\\n"\n')
    lab.write("fixtures/steering/brief.md", "Be brief.\n")
    conditions = {"with-skill": {"skills": ["tidy"]}, "steered": {"steering": ["brief.md"]}, "baseline": {}}
    tidy = [{"input": LONG_PROMPT, "criteria": "It is tidy.", "fixture": "start"}]
    lab.define(
        "tidy", tasks=tidy, conditions=conditions, trials=10, checks=[{"output": {"not_matches": r"\d+"}}]
    )
    for name in ("резюме", "письмо"):
        lab.define(name, conditions={"with-skill": {"skills": ["tidy"]}, "baseline": {}}, trials=1)
    lab.write(".gitignore", "/results/\n")
    git(lab, "init", "-qb", "main")
    commit(lab)
    lab.run("run", "-n", 2, code=1)
    lab.write("fixtures/skills/memo/SKILL.md", EDITED)
    return lab.run("run", "-n", 2, code=1)


def recorded_trace(name, reads):
    """What a real CLI did with its sub-agents, behind this many more calls of its shell tool, and before a write."""
    with tempfile.TemporaryDirectory() as scratch:
        recorded.restore(name, "crew", Path(scratch))
        events = recorded.read(name, Path(scratch), recorded.stdout(name)).events
    shell, sources = (
        events[0],
        sorted(REPOSITORY.glob("harness/*/*.py"), key=lambda path: -path.stat().st_size),
    )
    earlier = []
    for number, path in enumerate(sources[:reads]):
        args = {next(iter(shell["args"])): f"cat {path.relative_to(REPOSITORY)}"}
        earlier += call(number, shell["name"], args, path.read_text("utf-8")[:4000])
    own = [event | {"model": "one"} for event in events if event["type"] != "message" or "run" in event]
    return [*earlier, *own, *call("w", "Write", {"file_path": "notes.txt", "content": NOTES}, "Written.")]


def at_full_size(lab):
    """The shared suite, whose every trial is one of five real CLIs' traces of about 40 steps and 130 kB."""
    lab.use_shared_suite()
    lab.events()
    lab.panel(a="claude-x")
    for number, name in enumerate(recorded.NAMES):
        write_events(lab.folder / f"work/{number}.jsonl", recorded_trace(name, 30))
    (lab.folder / "work/notes.txt").write_text(NOTES)
    lab.hook("agent", 'cat "$LAB/work/$(((${#prompt} + EVAL_TRIAL) % 5)).jsonl"; cp "$LAB/work/notes.txt" .')
    lab.run("run", "-n", 2, code=None)
