"""Text of the bash harness that is not quite JSON, and its activation trials, which have no rows and no ids."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from harness.runs.details import ActivationLine
from harness.scoring.activation import summarise
from harness.scoring.row import Fields, Gates

_BARE_FRACTION = re.compile(r'("\s*:\s*-?)(\.\d)')
_RESULTS = ("TP", "FP", "TN", "FN")
# It pastes the first characters of a prompt into `input` as they are: quotes, backslashes and line ends.
_UNESCAPED = re.compile(
    r'\{"skill": ?"(?P<skill>[^"\n]*)", ?"input": ?"(?P<input>.*)", ?"expect": ?(?P<expect>true|false), ?'
    r'"activated": ?(?P<activated>true|false), ?"result": ?"(?P<result>[TF][PN])"\}\s*',
    re.DOTALL,
)
_LONGEST_LINE = 4096


def loads(text: str) -> Any:
    """The value of JSON, in which the bash harness may have written .80 for 0.80."""
    try:
        return json.loads(text)
    except ValueError:
        return json.loads(_BARE_FRACTION.sub(r"\g<1>0\2", text), strict=False)


def activation_lines(text: str) -> Iterator[ActivationLine]:
    """The lines without an id in an activation.jsonl. Each is the only trial of its task."""
    tasks: Counter[str] = Counter()
    for line in _decided(text):
        if "id" not in line:
            skill, result = str(line.get("skill")), line["result"]
            yield ActivationLine(
                skill=skill,
                input=str(line.get("input") or ""),
                expect=result in ("TP", "FN"),
                activated=result in ("TP", "FP"),
                result=result,
                task=tasks[skill],
                trial=1,
            )
            tasks[skill] += 1


def _decided(text: str) -> Iterator[dict[str, Any]]:
    """Each line that has a result, joined again where a prompt's line end split it. A torn one is passed over."""
    pending = ""
    for part in text.split("\n"):
        joined = pending and not part.startswith('{"skill"') and len(pending) < _LONGEST_LINE
        pending = f"{pending}\n{part}" if joined else part
        if line := _line(part) or (_line(pending) if joined else None):
            yield line
            pending = ""


def _line(text: str) -> dict[str, Any] | None:
    try:
        line = loads(text)
    except (ValueError, RecursionError):
        line = (match := _UNESCAPED.fullmatch(text)) and match.groupdict()
    return line if isinstance(line, dict) and line.get("result") in _RESULTS else None


def activation_rows(lines: Sequence[ActivationLine], summary: dict[str, Any]) -> Iterator[Fields]:
    """A `synthesised` row for each skill. Its id is only the customary one, so it is joined on `skill`."""
    given = summary["gates"] if isinstance(summary.get("gates"), dict) else {}
    usable = [name for name in Gates.model_fields if type(given.get(name)) in (int, float)]
    gates = Gates(**{name: given[name] for name in usable if 0 <= given[name] <= 1})
    for skill in dict.fromkeys(line.skill for line in lines):
        results = [(line.expect, line.result) for line in lines if line.skill == skill]
        verdict, figures = summarise(results, gates)
        name, adapter = f"activation-{skill}", str(summary.get("tool") or "")
        about = {"id": name, "name": name, "adapter": adapter, "kind": "activation", "skill": skill}
        yield {**about, "synthesised": True, **verdict._asdict(), **figures}
