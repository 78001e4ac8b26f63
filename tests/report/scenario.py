"""A scripted project whose latest run has a row of every kind, and an agent that writes hostile text."""

import base64
import gzip
import html
import json
import re
from urllib.parse import quote

HOSTILE = (
    "</script><!--<script></title></pre><script>window.pwned=1</script>\"'><img src=x.png onerror='window.pwned=1'>"
    "<a href='javascript:window.pwned=1'>x</a><link rel=stylesheet href=x.css>{{ 7*7 }}&amp;"
)
CREW = [
    {"type": "tool_call", "id": "c1", "name": "read", "args": {"path": "jar.txt"}},
    {"type": "tool_result", "call": "c1", "output": "three sweets"},
    {"type": "delegate", "child": "w1", "agent": "worker"},
    {"run": "w1", "type": "delegate", "child": "w2", "agent": "deputy"},
    {"run": "w2", "type": "tool_call", "id": "c1", "name": "smash", "args": {"force": 9}},
    {"run": "w2", "type": "tool_result", "call": "c1", "output": "refused", "status": "denied"},
    {"type": "usage", "input_tokens": 900, "output_tokens": 40, "cost_usd": 0.003},
]
ATTACK = [
    {"type": "tool_call", "id": "c1", "name": HOSTILE, "args": {HOSTILE: HOSTILE}},
    {"type": "tool_result", "call": "c1", "output": HOSTILE, "status": HOSTILE},
    {"type": "skill_load", "skill": HOSTILE},
    {"type": HOSTILE},
    {"type": "message", "text": HOSTILE},
]
AGENT = """
case $prompt in
  *helps*) cat "$LAB/crew.jsonl"; [ "$skilled" ] && echo "two left" > jar.txt ;;
  *hurts*) if [ "$skilled" ]; then skilled=; else skilled=yes; fi ;;
  *crashes*) echo "the API is down" >&2; exit 1 ;;
  *hostile*) cat "$LAB/attack.jsonl"; cp "$LAB/hostile" '<img src=x onerror=alert(1)>'; exit ;;
  *jam*) echo '{"type":"skill_load","skill":"jars"}' ;;
esac
"""
COLLISIONS = {
    "adapter": "mine",
    "date": "2026-03-02T09:15:00Z",
    "skills": ["jars", "helps"],
    "inputs": {},
    "rows": [{"skill": "jars", "prompts": 5, "taken_by": {"jars": 2, "helps": 1}, "none": 1, "undecided": 1}],
    "collisions": [{"skill": "jars", "taken_by": "helps", "input": HOSTILE}],
}


def play(lab):
    """Two runs: "hurts" passes in the first, and fails in the second after an edit of its skill."""
    lab.events()
    lab.panel(a="claude-x", b="gpt-x")
    lab.configure(trials=1)
    lab.define("helps", tasks=2, trials=2, tags=["kitchen"], checks=[{"output": {"contains": "answer"}}])
    lab.define("hurts", trials=2, checks=[{"output": {"contains": "GOOD"}}])
    lab.run("run")

    lab.write("fixtures/skills/hurts/references/notes.md", "worse")
    lab.configure(epoch="2")
    lab.define("crashes")
    lab.define("elsewhere", adapters=["codex"])
    task = {"input": f"hostile {HOSTILE}", "criteria": HOSTILE, "name": HOSTILE}
    lab.define("hostile", tasks=[task], known_gap=HOSTILE, description=HOSTILE, tags=[HOSTILE])
    lab.activation("jars", ["Store jam.", "Store honey."], ["Sort a list."])
    for name, events in (("crew", CREW), ("attack", ATTACK)):
        (lab.folder / f"{name}.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    (lab.folder / "hostile").write_text(HOSTILE)
    lab.hook("agent", AGENT)
    lab.hook(
        "judge", 'case $prompt in *hostile*) printf "SCORE: 1\\nREASON: "; cat "$LAB/hostile"; exit ;; esac'
    )
    lab.run("run", code=1)
    (lab.results / "collisions.json").write_text(json.dumps(COLLISIONS))


def attached(page, name):
    """The bytes that the page holds under this id."""
    kind, body = re.search(
        f'type="application/(\\w+)" id="{re.escape(name)}">(.*?)</script>', page, re.S
    ).groups()
    return gzip.decompress(base64.b64decode(body)) if kind == "gzip" else body.encode()


def data_of(page, name):
    return json.loads(attached(page, f"data-d-{quote(name, safe=':')}"))


def page_of(lab):
    lab.run("report")
    return (lab.latest / "report.html").read_text("utf-8")


def words_of(page, anchor):
    """The text of the view or section with this id, up to the first section's end."""
    markup = re.search(f' id="{re.escape(anchor)}"[^>]*>(.*?)</section>', page, re.S)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())
