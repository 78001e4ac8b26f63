"""What the writer is asked for a better description, and how its reply is read."""

import json
import re
from collections.abc import Mapping, Sequence

from harness.authoring.briefing import skill_excerpt
from harness.experiments.tuning.prompts import Prompt
from harness.experiments.tuning.search import Attempt, best_of
from harness.graph.nodes.writing import Unreadable
from harness.graph.tools import Endpoint
from harness.suite.skills import Skill
from harness.wording import one_line

MOST_CHARACTERS = 1024  # of a description, by the Agent Skills specification
_PROMPTS_SHOWN = 20  # of each kind of mistake
_MARKER = r"(?m)^[-*_`#> \t]*(?:DESCRIPTION|Description)[*_`]*:(?:[*_`]+(?=\s))?"
_BOLD_LINE = r"(?m)^\*\*(DESCRIPTION: .*)\*\*[ \t\r]*$"
_TAG = r"<[A-Za-z/][^<>]*>"
_TASK = """\
An AI agent chooses among its skills by their names and descriptions alone. It reads the rest of a skill only \
after choosing it. Rewrite one skill's description, so that the agent loads the skill for the requests that it \
is meant for, and for no others."""
_RULES = f"""\
The new description will be tested on other requests than these. So work out what the mistakes have in common, \
and describe the kinds of need that the skill serves and those that it does not. Do not list or quote the \
requests. Keep what already works, and claim nothing that the skill cannot do.

Write plain text on one line, with no angle brackets. Aim for under 600 characters; over {MOST_CHARACTERS} is refused. \
You may think first. End your reply with one line that begins with "DESCRIPTION:" and goes on with the new \
description."""


def background(skill: Skill, writer: Endpoint, neighbours: Mapping[str, str]) -> str:
    """All that the writer is told before any trial. `neighbours` are the other skills' descriptions, by name."""
    parts = [_TASK, skill_excerpt(skill, writer)]
    if neighbours:
        lines = (f"- {name}: {_short(text)}" for name, text in sorted(neighbours.items()))
        parts.append(
            "\n".join(["These skills are installed beside it, and must keep their own requests:", *lines])
        )
    return "\n\n".join(parts)


def question(opening: str, attempts: Sequence[Attempt]) -> str:
    """The writer's prompt: its `opening`, which `background` gives, and what these attempts got wrong."""
    best = best_of(attempts)
    parts = [opening, f"The best description so far:\n{one_line(best.description)}"]
    headings = {
        True: "Under it, the agent did NOT load the skill for these requests, and should have:",
        False: "Under it, the agent loaded the skill for these requests, and should NOT have:",
    }
    for should_load, heading in headings.items():
        if wrong := [prompt for prompt in best.wrong if prompt.should_load == should_load]:
            parts.append("\n".join([heading, *(_mistake(one, best) for one in wrong[:_PROMPTS_SHOWN])]))
    if others := [f"- {one_line(attempt.description)}" for attempt in attempts if attempt is not best]:
        parts.append("\n".join(["These were tried and did no better, so try something else:", *others]))
    return "\n\n".join([*parts, _RULES])


def _mistake(prompt: Prompt, attempt: Attempt) -> str:
    marks = [mark for mark in attempt.marks[prompt] if mark is not None]
    text = json.dumps(_short(prompt.text), ensure_ascii=False)
    owner = f"; it belongs to {prompt.neighbour}" if prompt.neighbour else ""
    return f"- {text} (wrong in {marks.count(False)} of {len(marks)} trials{owner})"


def _short(text: str) -> str:
    """The text on one line. A long one keeps both ends, since a request often follows pasted material."""
    text, half = one_line(text), MOST_CHARACTERS // 2
    return f"{text[:half]} [...] {text[-half:]}" if len(text) > MOST_CHARACTERS else text


def description_in(reply: str, original: str) -> str:
    """The description that a reply ends in. Raises Unreadable."""
    _, *marked = re.split(_MARKER, re.sub(_BOLD_LINE, r"\1", reply))
    if not marked:
        raise Unreadable('its reply ends in no line "DESCRIPTION: ..."')
    text = re.sub(r"\n```\s*\Z", "", marked[-1]).strip()
    if len(text.splitlines()) > 1:
        raise Unreadable("its description is not one line at the end of the reply")
    if wrapped := re.fullmatch(r'"([^"]*)"|`([^`]*)`', text):
        text = "".join(filter(None, wrapped.groups()))
    if len(text := one_line(text)) > MOST_CHARACTERS:
        raise Unreadable(f"its description has {len(text)} characters, and the limit is {MOST_CHARACTERS}")
    if not re.search(r"\w", text):
        raise Unreadable("its description is empty")
    # Some agents end the front matter at any three hyphens, and some refuse a tag.
    if bad := re.search("---|[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufeff\ufffe\uffff]", text):
        raise Unreadable(f"its description has {bad[0]!a}, which would break the front matter")
    if tags := [tag for tag in re.findall(_TAG, text) if tag not in original]:
        raise Unreadable(f"its description has the tag {tags[0][:40]}")
    return text
