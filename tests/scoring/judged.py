"""What the tests of judges' evidence share: a lone judge whose prompts are kept, and a scripted trace."""

import json

KEEP = 'printf %s "$prompt" > "$LAB/prompts/$(ls "$LAB/prompts" | wc -l)"'


def watch_the_judge(lab, then=""):
    (lab.folder / "prompts").mkdir(exist_ok=True)
    lab.panel(a="claude-x")
    lab.configure(trials=1)
    lab.hook("judge", f"{KEEP}\n{then}")


def prompts(lab):
    """The judge's prompts so far, oldest first."""
    paths = sorted((lab.folder / "prompts").iterdir(), key=lambda path: int(path.name))
    return [path.read_text(encoding="utf-8") for path in paths]


def replying(lab, reply):
    """A hook with which the judge gives this reply."""
    (lab.folder / "reply").write_text(reply, encoding="utf-8")
    return 'cat "$LAB/reply"; exit'


def said(text):
    return [{"type": "message", "text": text}]


def called(name, args, output="", status="ok"):
    call = json.dumps([name, args])
    return [
        {"type": "tool_call", "id": call, "name": name, "args": args},
        {"type": "tool_result", "call": call, "output": output, "status": status},
    ]


def printing(lab, name, *steps):
    """A hook with which the agent prints these events, with its workspace in the place of @HERE@."""
    (lab.folder / name).write_text("".join(json.dumps(event) + "\n" for step in steps for event in step))
    return f'sed "s|@HERE@|$PWD|g" "$LAB/{name}"; exit'


def alone(lab, **keys):
    """The definition "one", with the skill and no baseline."""
    return lab.define(conditions={"with-skill": {"skills": ["one"]}}, delta_threshold=None, **keys)
