"""What the agent said and called on the way to its answer, in order."""

import json
import re
from collections.abc import Iterator

from harness.scoring.evidence.blinding import blinded
from harness.scoring.evidence.installed import Installed
from harness.scoring.evidence.pieces import Piece
from harness.trace.observation import ROOT, Call, Observation
from harness.trace.tree import Event
from harness.trace.turns import begins_later_turn

TOOL_OUTPUT = "tool output"
USER_SAID = "THE USER, beginning turn"
_WORDS = r"(?:[^.!?\n]|\.(?=\w)){0,200}?"  # within one sentence
_INTENT = r"I['’]ll|I will|I['’]m|I am|I need to|I should|let me|let['’]s"
_TURNING_TO = (
    r"(?:us|invok|activat)(?:e|ing)|(?:load|follow|read|consult|check|look|apply|open|review)(?:ing)?"
)
_IS_APT = "applies|fits|covers|matches|is available|for this"
# The agent's own plan to turn to a skill. A finding about someone's skills is work.
_SENTENCE_ON_SKILL = re.compile(
    rf"(?im)(?:\A|(?<=[.!?\n]))(?:{_WORDS}\b(?:{_INTENT})\b{_WORDS}|[ \t]*(?:now |first,? )?(?=\w+ing\b))"
    rf"\b(?:{_TURNING_TO})\b{_WORDS}\bskills?\b.*?(?:[.!?](?!\w)|$)"
    rf"|(?:\A|(?<=[.!?\n])){_WORDS}\bskills? (?:{_IS_APT})\b.*?(?:[.!?](?!\w)|$)"
)


def steps(observation: Observation, installed: Installed, *, with_calls: bool) -> Iterator[Piece]:
    """Every message but the answer and, if they are wanted, the calls, with the user's later messages.

    The first prompt event may hold a skill's text or its invocation, so the task comes from the definition.
    """
    walked = list(observation.tree.walk())
    places = [at for at, (_, event) in enumerate(walked) if event["type"] == "tool_call"]
    calls = {
        at: None if _is_load(call, walked[at + 1 : at + 3]) else blinded(call, installed)
        for at, call in zip(places, observation.calls, strict=True)
    }
    outputs = "\n".join(call.output for call in calls.values() if call) if observation.crew else ""
    root = observation.tree.root
    said = [at for at, (run, event) in enumerate(walked) if event["type"] == "message" and run == root]
    later = {at for at, (run, event) in enumerate(walked) if run == root and begins_later_turn(event)}
    answer = said[-1] if said and said[-1] > max(later, default=-1) else None
    for at, (run, event) in enumerate(walked):
        if at in later:
            yield Piece("words", "the user's messages", f"{USER_SAID} {event['turn']}: ", event["text"])
        elif with_calls and (call := calls.get(at)):
            yield from _call(call)
        elif event["type"] == "message" and at != answer:
            text = installed.anonymous(event["text"])
            if (
                at + 1 in calls and calls[at + 1] is None
            ):  # "I will use the memo skill." is part of loading it
                text = _SENTENCE_ON_SKILL.sub("", text).strip()
            if text.strip() and run == root:
                yield Piece("words", "the agent's messages", "It said: ", text)
            elif text.strip() and with_calls and text not in outputs:
                by = installed.without_plugins(observation.agents[run])
                yield Piece("tool", TOOL_OUTPUT, f"[sub-agent {by}] It said: ", text)


def _is_load(call: Call, following: list[tuple[str, Event]]) -> bool:
    """Whether a tool of any name was given just the name of a skill, and loaded it."""
    given = list(call.args.values()) if isinstance(call.args, dict) else [call.args]
    return any(event["type"] == "skill_load" and event["skill"] in given for _, event in following)


def _call(call: Call) -> Iterator[Piece]:
    by = "" if call.by == ROOT else f"[sub-agent {call.by}] "
    yield Piece("tool", TOOL_OUTPUT, f"{by}{call.name} ", json.dumps(call.args, ensure_ascii=False))
    if call.status:
        yield Piece("tool", TOOL_OUTPUT, f"  -> {call.status}{': ' if call.output else ''}", call.output)
