"""A plugin with cases in the format of `claude plugin eval`, and an agent that follows each case's hook."""

import json

import yaml

SKILL = "---\nname: jar\ndescription: Use when a jar is to be emptied.\n---\nHold the jar with both hands.\n"


def front_matter(keys, body=""):
    return f"---\n{yaml.safe_dump(keys, sort_keys=False) if keys else ''}---\n{body}\n"


def plugin(lab, top="jars", **manifest):
    lab.write(f"{top}/.claude-plugin/plugin.json", json.dumps({"name": "jars", **manifest}))
    lab.write(f"{top}/skills/jar/SKILL.md", SKILL)


def case(lab, name="one", /, graders=None, prompt=None, top="jars/evals", context=None, **keys):
    """A case of one run. By default it passes on the lab's answer with the skill."""
    lab.write(f"{top}/{name}/prompt.md", front_matter({"runs": 1} | keys, prompt or f"Empty jar {name}."))
    for called, grader in (graders or {"good": regex("GOOD")}).items():
        lab.write(f"{top}/{name}/graders/{called}.md", front_matter(grader))
    if context:
        written = {"schema_version": "1.1", "name": name, "context": context}
        lab.write(f"{top}/{name}/case.yaml", yaml.safe_dump(written, sort_keys=False))


def regex(pattern, **keys):
    return {"type": "regex", "pattern": pattern, **keys}


def used(tool, **keys):
    return {"type": "tool_used", "tool": tool, **keys}


def llm(criteria, **keys):
    return {"type": "llm", "criteria": criteria, **keys}


def outcomes(row, condition="with-plugin"):
    """Each grader's outcome in a row of one run."""
    counts = {one["name"]: one["trials"].get(condition) for one in row["plugin_eval"]["graders"]}
    return {name: max(own, key=own.get) for name, own in counts.items() if own}


def printing(*events):
    """A hook that prints these events."""
    return "cat <<'END'\n" + "".join(f"{json.dumps(event)}\n" for event in events) + "END\n"
