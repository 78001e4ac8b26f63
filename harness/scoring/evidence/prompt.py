"""The one function that builds a judge's evidence, whichever command asks and wherever the trace came from."""

import contextlib
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from harness.adapters.protocol import Image
from harness.documents import readers_version
from harness.hashing import digest
from harness.scoring.evidence.files import FileReader
from harness.scoring.evidence.installed import Installed
from harness.scoring.evidence.pieces import Piece, fit
from harness.scoring.evidence.steps import USER_SAID, steps
from harness.scoring.judging import EDITION, Sight
from harness.scoring.replies import QUOTED, fenced, neutralise
from harness.store.judgments import Shown
from harness.store.records import Damaged
from harness.store.setups import SetupManifest
from harness.store.trials import Trial
from harness.suite.model import Rubric

_SLOT = re.compile(r"\{\{(TASK|CRITERIA|IDEAL_SECTION|BEHAVIORAL_SECTION|OUTPUT)\}\}")
_CUT_SHORT = "The agent was cut short before it finished. Grade what it had done by then.\n\n"
_CALLS = "THE AGENT'S TOOL CALLS"
_STEPS = "WHAT THE AGENT SAID AND DID BEFORE ITS ANSWER (the user saw what it said, so that counts too)"
_CONVERSATION = (
    "THE CONVERSATION THAT FOLLOWED THE TASK, UP TO THE AGENT'S LAST ANSWER (grade the agent on all of it)"
)
_CANNOT_TELL = (
    "Work that is wrong or was not done gets a low score. Only if the score turns on something "
    "that you were not shown, give UNKNOWN in its place."
)
_REFUSED = "the judge's model takes no pictures"
_DOCUMENTS = "A document is shown as its text, with formatting in {braces}, and not as it looks on the page."
_DISARMED = f'The agent did not write "{QUOTED.strip()}". It was put in, mostly in the place of a colon.'
_LEAST_ROOM = 1000  # characters, where the template and the criteria leave less
_NAMED_IN_PROMPT, _NAMED_IN_RECORD = 10, 100

Sections = Mapping[str, Sequence[Piece]]  # "task", "inputs", "steps", "changes" and "answer"


class Evidence(NamedTuple):
    prompt: str
    images: tuple[Image, ...]
    shown: Shown  # what a judgment keeps of it
    shown_without_images: Shown  # and what it keeps if the judge's model refused them
    texts: dict[str, str]  # of each section
    behaviour: str  # the part of the prompt that says what the agent did beside answering


def judge_evidence(
    trial: Trial, rubric: Rubric, template: str, sight: Sight, mask: Callable[[str], str]
) -> Evidence:
    """All that a judge is given for a trial. Raises MachineFault if a document could not be opened here."""
    store, setup = trial.record.store, None
    with contextlib.suppress(Damaged):
        setup = SetupManifest.load(store, trial.head.setup) if trial.head.setup else None
    observation, changes = trial.load()
    installed = Installed(store, setup, changes)
    files = FileReader(store, setup, installed, mask, sees_images=sight.images)
    changed = list(files.changes(changes))  # first, since only so many pictures and documents are opened
    inputs = list(files.inputs(rubric.prompt))
    if trial.head.setup and setup is None:
        inputs = [Piece("input", "any input files", "[... not shown ...]", lacks="missing from the store")]
    whole = {
        "task": [Piece("words", "the task", "", rubric.prompt)],
        "inputs": inputs,
        "steps": list(steps(observation, installed, with_calls=rubric.show_calls)),
        "changes": changed,
        "answer": [Piece("words", "the answer", "", installed.anonymous(observation.answer))],
    }
    room = sight.budget
    while True:  # the template, the fences and the notes take room too
        sections = _fitted(whole, room)
        texts = {name: _text(pieces) for name, pieces in sections.items()}
        behaviour = _behaviour(sections, texts, trial.cut_short)
        prompt = _filled(template, rubric, texts, behaviour, _notes(sections, texts, bool(files.documents)))
        if len(prompt) <= sight.budget or room <= _LEAST_ROOM:
            break
        used = min(room, sum(map(len, texts.values())))
        room = max(_LEAST_ROOM, used - (len(prompt) - sight.budget) - sight.budget // 200)
    shown = Shown(
        digest=digest([prompt, list(files.images)]),
        edition=EDITION,
        budget=sight.budget,
        chars=len(prompt) if sections == whole else None,
        images=sight.images if files.met_pictures else None,
        readers=readers_version() if files.documents or files.images else None,
        **_unseen(sections),
    )
    refused = {
        name: [piece._replace(lacks=_REFUSED) if piece.attached else piece for piece in pieces]
        for name, pieces in sections.items()
    }
    without_images = shown.model_copy(update=_unseen(refused))
    return Evidence(prompt, tuple(files.images.values()), shown, without_images, texts, behaviour)


def _fitted(sections: Sections, room: int) -> Sections:
    shown = iter(fit([piece for pieces in sections.values() for piece in pieces], room))
    return {name: [piece for _ in pieces if (piece := next(shown))] for name, pieces in sections.items()}


def _text(pieces: Sequence[Piece]) -> str:
    return neutralise("\n".join(piece.heading + neutralise(piece.body) for piece in pieces))


def _behaviour(sections: Sections, texts: Mapping[str, str], cut_short: bool) -> str:
    spoke = any(piece.kind == "words" for piece in sections["steps"])
    conversed = any(piece.heading.startswith(USER_SAID) for piece in sections["steps"])
    parts = {
        _CONVERSATION if conversed else _STEPS if spoke else _CALLS: texts["steps"],
        "FILES THAT THE AGENT CHANGED": texts["changes"],
    }
    sections_shown = "".join(f"{heading}:\n{fenced(text)}\n\n" for heading, text in parts.items() if text)
    return (_CUT_SHORT if cut_short else "") + sections_shown


def _lacking(sections: Sections) -> dict[str, bool]:
    """Each "NAME (why)" that is not shown whole, and whether it is the agent's work. That comes first."""
    lacking = {}
    for section, pieces in sections.items():
        for piece in (piece for piece in pieces if piece.lacks):
            is_work = piece.kind in ("words", "change") and section != "task"
            why = "cut" if piece.kind == "tool" else piece.lacks
            name = f"input {piece.name}" if piece.heading.startswith("===") and not is_work else piece.name
            lacking[f"{name} ({why})"] = is_work
    return dict(sorted(lacking.items(), key=lambda entry: not entry[1]))


def _unseen(sections: Sections) -> dict[str, Any]:
    """The two fields of `Shown` that name what is lacking."""
    lacking = _lacking(sections)
    return {
        field: _at_most([name for name in lacking if lacking[name] == is_work], _NAMED_IN_RECORD)
        for field, is_work in (("unseen", True), ("unseen_context", False))
    }


def _at_most(names: list[str], most: int) -> list[str]:
    return names if len(names) <= most else [*names[:most], f"{len(names) - most} more (not shown whole)"]


def _notes(sections: Sections, texts: Mapping[str, str], has_documents: bool) -> str:
    """What the judge must know of the evidence itself."""
    notes = [_DOCUMENTS, _CANNOT_TELL] if has_documents else [_CANNOT_TELL]
    if lacking := _at_most(list(_lacking(sections)), _NAMED_IN_PROMPT):
        left_out = fenced(neutralise("\n".join(lacking)))
        notes.insert(0, f"LEFT OUT OF WHAT YOU SEE, THROUGH NO FAULT OF THE AGENT:\n{left_out}")
    if any(QUOTED in text for text in texts.values()):
        notes.append(_DISARMED)
    return "\n\n".join(notes)


def _criteria(rubric: Rubric) -> str:
    if not rubric.expectations:
        return rubric.criteria
    listed = "\n".join(f"{number}. {text}" for number, text in enumerate(rubric.expectations, 1))
    return (
        f"{rubric.criteria}\n\nThe agent's work is expected to meet each of these:\n{listed}\n\n"
        "Before your final lines, give one line for each, in this form:\n"
        "EXPECTATION <number>: <MET or UNMET> - <the evidence>"
    ).lstrip()


def _filled(template: str, rubric: Rubric, texts: Mapping[str, str], behaviour: str, notes: str) -> str:
    inputs = texts["inputs"] and f"\n\nTHE FILES THAT THE TASK CAME WITH:\n{fenced(texts['inputs'])}"
    slots = {
        "TASK": fenced(texts["task"]) + inputs,
        "CRITERIA": _criteria(rubric),
        "IDEAL_SECTION": f"AN IDEAL ANSWER:\n{rubric.ideal}\n\n" if rubric.ideal else "",
        "BEHAVIORAL_SECTION": behaviour,
        "OUTPUT": fenced(texts["answer"]),
    }
    # The judge needs these even where a template has no place for them.
    for name, heading in (("TASK", "THE TASK THAT THE AGENT WAS GIVEN"), ("CRITERIA", "CRITERIA")):
        if "{{" + name + "}}" not in template:
            slots["OUTPUT"] += f"\n\n{heading}:\n{slots[name]}"
    for name in ("IDEAL_SECTION", "BEHAVIORAL_SECTION"):
        if "{{" + name + "}}" not in template and slots[name]:
            slots["OUTPUT"] += "\n\n" + slots[name].rstrip("\n")
    slots["OUTPUT"] += f"\n\n{notes}"
    return _SLOT.sub(lambda match: slots[match[1]], template)
