"""Events for tests, and an agent that prints whichever it is given."""

import json

from harness.trace.tree import Tree


def prompt(text, **more):
    return {"type": "prompt", "text": text, **more}


def message(text="done", **more):
    return {"type": "message", "text": text, **more}


def call(name, args=None, id="c1", **more):
    return {"type": "tool_call", "id": id, "name": name, "args": args or {}, **more}


def delegate(child, **more):
    return {"type": "delegate", "child": child, **more}


def lines(*events):
    return "".join((event if isinstance(event, str) else json.dumps(event)) + "\n" for event in events)


def acts(lab, *events):
    """From now on the agent prints these before its answer. That is no change of the agent's identity."""
    lab.events()
    (lab.folder / "events").write_text(lines(*events))
    lab.hook("agent", 'cat "$LAB/events"')


def checked(lab, checks, name="one", **keys):
    """A definition of one trial and no baseline, with a task for each prompt in `checks`."""
    tasks = [{"input": text, "checks": own} for text, own in checks.items()]
    keys = {"conditions": {"with-skill": {"skills": [name]}}, "trials": 1, "delta_threshold": None} | keys
    return lab.define(name, tasks, **keys)


def outcomes(replayed):
    return [case["outcome"] for case in replayed.json["cases"]]


def random_tree(random, root="", prefix="w", text="Do it."):
    """Call ids repeat across runs, approvals come before or after their calls, and children nest."""
    runs = {}

    def fill(run, depth):
        events = runs[run] = [] if depth else [prompt(text)]
        for number in range(random.randint(1, 5)):
            kind = random.choice(
                ["call", "call", "skill", "usage", "message", "other", *["delegate"] * (depth < 4)]
            )
            if kind == "call":
                name = f"c{number}"
                status = random.choice(["ok", "error", "denied"])
                steps = [call(random.choice("abc"), {"n": random.randint(0, 99)}, name)]
                steps += [
                    {"type": "tool_result", "call": name, "output": run, "status": status}
                ] * random.randint(0, 1)
                if random.random() < 0.3:
                    steps.insert(
                        random.randint(0, 2), {"type": "approval", "calls": [name], "decision": "yes"}
                    )
                events += steps
            elif kind == "delegate":
                events.append(delegate(child := f"{prefix}{len(runs)}", agent=random.choice("xyz")))
                fill(child, depth + 1)
            elif kind == "skill":
                events.append({"type": "skill_load", "skill": random.choice("st")})
            elif kind == "usage":
                events.append(
                    {"type": "usage", "input_tokens": random.randint(0, 9), "cost_usd": random.random()}
                )
            else:
                events.append({"type": kind, "text": f"é\u2028{random.random()}"})
        events.append(message(f"from {run}"))

    fill(root, 0)
    return Tree(root, runs)


def flat(tree, run=None):
    """The stream that a live agent would print, made without the walk under test."""
    run = tree.root if run is None else run
    for seq, event in enumerate(tree.runs[run]):
        yield {**({"run": run} if run else {}), "seq": seq, **event}
        if event["type"] == "delegate":
            yield from flat(tree, event["child"])
