"""The bash harness's activation folders, which have a line for each trial but no rows and no ids."""

import re
from collections import defaultdict

from harness.runs.folder import Row, RunFolder, loads
from harness.scoring.activation import Gates, summarise

_RESULTS = ("TP", "FP", "TN", "FN")
# It pastes the first characters of a prompt into `input` as they are: quotes, backslashes and line ends.
_UNESCAPED = re.compile(
    r'\{"skill": ?"(?P<skill>[^"\n]*)", ?"input": ?"(?P<input>.*)", ?"expect": ?(?P<expect>true|false), ?'
    r'"activated": ?(?P<activated>true|false), ?"result": ?"(?P<result>[TF][PN])"\}\s*',
    re.DOTALL,
)
_LONGEST_LINE = 4096


def activation_lines(run: RunFolder) -> list[Row]:
    """The decided trials in activation.jsonl, of either harness. A torn line is passed over."""
    found, pending = [], ""
    for text in run.text("activation.jsonl").split("\n"):
        joined = pending and not text.startswith('{"skill"') and len(pending) < _LONGEST_LINE
        pending = f"{pending}\n{text}" if joined else text
        if line := _line(text) or (_line(pending) if joined else None):
            found.append(line)
            pending = ""
    return found


def _line(text: str) -> Row | None:
    try:
        line = loads(text)
    except (ValueError, RecursionError):
        if not (match := _UNESCAPED.fullmatch(text)):
            return None
        line = match.groupdict() | {name: match[name] == "true" for name in ("expect", "activated")}
    return line if isinstance(line, dict) and line.get("result") in _RESULTS else None


def summary_of(run: RunFolder) -> Row:
    """A killed run has none."""
    return run.document("summary.json")


def rows_of(run: RunFolder) -> list[Row]:
    """The run's rows, and one for each skill whose activation trials have none.

    Those are marked `synthesised`. Their id is only the customary one, so they are joined on `skill`.
    """
    by_skill: dict[str, list[Row]] = defaultdict(list)
    for line in activation_lines(run):
        if "id" not in line:
            by_skill[str(line.get("skill"))].append(line)
    summary = summary_of(run) if by_skill else {}
    adapter = str(summary.get("tool") or run.meta.get("tool") or "unknown")
    return [*run.rows, *(_row(skill, lines, adapter, _gates(summary)) for skill, lines in by_skill.items())]


def _gates(summary: Row) -> Gates:
    given = summary["gates"] if isinstance(summary.get("gates"), dict) else {}
    usable = {name: value for name, value in given.items() if type(value) in (int, float) and 0 <= value <= 1}
    return Gates(**{name: usable[name] for name in Gates._fields if name in usable})


def _row(skill: str, lines: list[Row], adapter: str, gates: Gates) -> Row:
    verdict, figures = summarise([(line["result"] in ("TP", "FN"), line["result"]) for line in lines], gates)
    name = f"activation-{skill}"
    return {
        "id": name,
        "name": name,
        "adapter": adapter,
        "kind": "activation",
        "skill": skill,
        "synthesised": True,
        **verdict._asdict(),
        **figures,
    }
