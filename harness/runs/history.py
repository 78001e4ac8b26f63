"""Each definition's results across the runs of a results folder."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from harness.errors import UsageError
from harness.hashing import digest
from harness.runs.folder import RunFolder, all_runs
from harness.scoring.row import Row

MOST_RUNS, MOST_STEPS = 100, 12
_INPUTS = {
    "skill_hash": "skill",
    "def_hash": "definition",
    "judge_hash": "judge template",
    "env_id": "environment",
}
_MEASURED = {"status", "score", "without_score", "task_scores", "tp", "fn", "tn", "fp", "inputs", *_INPUTS}
_FIGURES = (
    *("id", "name", "adapter", "kind", "status", "known_gap", "skipped_for", "score", "without_score"),
    *("delta", "delta_interval", "effect", "effect_withheld", "threshold", "total"),
    *("true_positive_rate", "true_positive_rate_interval", "false_positive_rate"),
)
_BY_AGENT = re.compile(r" \([^/]*\)$|^the call by name ")  # the inputs that say how a skill reaches one agent

Agent = tuple[str, str | None]  # an adapter and a model
Key = tuple[str, str]


@dataclass
class HistoryStep:
    """One result. Runs that only reused or carried it are no further evidence, so they share its step."""

    runs: list[str]
    row: Row  # only its figures
    changed: list[str]  # the inputs that differ from those of the step before
    evidence: str
    repeats: str | None = None  # the run that it was first measured in, if that is none of `runs`


@dataclass
class _Line:
    """What is known of one row's definition so far."""

    steps: list[HistoryStep] = field(default_factory=list)
    first_runs: dict[str, str] = field(default_factory=dict)  # by evidence
    inputs: dict[str, str] = field(default_factory=dict)  # of the last step
    previous: Path | None = None
    previous_status: str | None = None
    peers: dict[Agent, tuple[str, Row]] = field(default_factory=dict)


class History:
    """What the newest runs beside a run say of its rows. They are read one at a time."""

    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._lines = {row.key: _Line() for row in run.rows}
        self._questions = {row.key: _question(row) for row in run.rows}
        self._opened: dict[Path, tuple[RunFolder, _Rows]] = {}
        self.unreadable: list[str] = []
        paths = [other.path for other in all_runs(run.path.parent)]
        paths = [path for path in paths[:-MOST_RUNS] if path.name == run.name] + paths[-MOST_RUNS:]
        is_earlier = True
        for path in paths if any(path.name == run.name for path in paths) else [*paths, run.path]:
            is_earlier &= path.name != run.name
            try:
                self._add(run if path.name == run.name else self._open(path), is_earlier)
            except UsageError:
                self.unreadable.append(path.name)

    def of(self, row: Row) -> list[HistoryStep]:
        """A row's newest steps, oldest first, and always the one of the run that is reported."""
        return self._lines[row.key].steps

    def previous(self, row: Row) -> tuple[RunFolder, Row] | None:
        """The last earlier run that has this definition under the same agent and model, and its row there.

        For a row with a verdict, runs that gave none are passed over. So are those that this one only
        completes, or a retry would hide what the edit before it did.
        """
        if (path := self._lines[row.key].previous) is None:
            return None
        if path not in self._opened:
            self._opened[path] = (folder := self._open(path)), _Rows(folder)
        folder, rows = self._opened[path]
        return (folder, found) if (found := rows.partner(row)) else None

    def peers(self, row: Row) -> dict[Agent, tuple[str, Row]]:
        """For each agent, the newest run and figures of the same skill, tasks and judges. Its own are the row's."""
        return self._lines[row.key].peers | {agent_of(self._run, row): (self._run.name, row)}

    def _open(self, path: Path) -> RunFolder:
        return RunFolder(path, self._run.entries, lenient=True)

    def _add(self, other: RunFolder, is_earlier: bool) -> None:
        theirs = _Rows(other)
        completed = self._completed(other, theirs) if is_earlier else set()
        for row in self._run.rows:
            line, agent = self._lines[row.key], agent_of(self._run, row)
            if (found := theirs.partner(row)) and found.status != "SKIP":
                self._add_step(line, other.name, found)
                if is_earlier and agent_of(other, found) == agent and (found.is_scored or not row.is_scored):
                    hides_no_flip = found.status in (row.status, line.previous_status)
                    if not (row.key in completed and line.previous and hides_no_flip):
                        line.previous, line.previous_status = other.path, found.status
            for peer in theirs.by_id.get(row.id, ()):
                its, question = agent_of(other, peer), self._questions[row.key]
                if its != agent and question and _question(peer) == question:
                    line.peers[its] = other.name, _figures(peer)

    def _completed(self, other: RunFolder, theirs: "_Rows") -> set[Key]:
        """The rows that add scores to an earlier run's, and if this run only completes that, those that it repeats."""
        partners = [(theirs.partner(row), row) for row in self._run.rows]
        pairs = [(found, row) for found, row in partners if found and found.inputs]
        grown = {row.key for found, row in pairs if _adds_scores(found, row)}
        is_narrower = any(self._lines[row.key].steps for found, row in partners if row.inputs and not found)
        if (grown or is_narrower or not other.finished) and all(_asks_the_same(*pair) for pair in pairs):
            return grown | {row.key for found, row in pairs if evidence_of(found) == evidence_of(row)}
        return grown

    def _add_step(self, line: _Line, run: str, row: Row) -> None:
        evidence, steps = evidence_of(row), line.steps
        may_be_reused = row.carried_from or not row.is_legacy
        if steps and may_be_reused and evidence == steps[-1].evidence:
            steps[-1].runs.append(run)
            return
        inputs = _inputs(row)
        repeats = (line.first_runs.get(evidence) or row.carried_from) if may_be_reused else None
        changed = _changed(line.inputs, inputs) if steps else []
        steps.append(HistoryStep([run], _figures(row), changed, evidence, repeats))
        line.first_runs.setdefault(evidence, run)
        line.inputs = inputs
        steps[:-MOST_STEPS] = [step for step in steps[:-MOST_STEPS] if self._run.name in step.runs]


class _Rows:
    """A run's rows, to be looked up."""

    def __init__(self, run: RunFolder) -> None:
        self.by_id: dict[str, list[Row]] = {}
        for row in run.rows:
            self.by_id.setdefault(row.id, []).append(row)
        self._by_skill = {(row.kind, row.skill, row.adapter): row for row in reversed(run.rows)}

    def partner(self, row: Row) -> Row | None:
        """The row of the same definition and adapter. An old activation row has only its skill to go by."""
        if found := next((one for one in self.by_id.get(row.id, ()) if one.adapter == row.adapter), None):
            return found
        found = self._by_skill.get((row.kind, row.skill, row.adapter))
        return found if found and (row.synthesised or found.synthesised) else None


def agent_of(run: RunFolder, row: Row) -> Agent:
    return row.adapter, run.meta_of(row).config.model


def evidence_of(row: Row) -> str:
    """A digest of what was measured, which neither carrying a row nor comparing it with a commit changes."""
    fields = (row.without_change() if row.change else row).to_json()
    seconds = [cost.get("seconds") for cost in (fields.get("cost") or {}).values()]  # tell trials apart
    return digest([{name: fields.get(name) for name in _MEASURED}, seconds])


def changed_inputs(before: Row, after: Row) -> list[str]:
    return _changed(_inputs(before), _inputs(after))


def _asks_the_same(before: Row, after: Row) -> bool:
    """Whether two rows rest on the same inputs, but for their number of trials."""
    return before.inputs | {"sample": {}} == after.inputs | {"sample": {}}


def _adds_scores(before: Row, after: Row) -> bool:
    """Whether `after` has all the scores of `before` and more: after a retry, or with more trials."""
    return _asks_the_same(before, after) and _scores(before) < _scores(after)


def _scores(row: Row) -> Counter[object]:
    """Each score with its place, by judge where judges gave it. An activation row has only its counts."""
    found: Counter[object] = Counter({name: getattr(row, name) or 0 for name in ("tp", "fn", "tn", "fp")})
    for cell in row.task_scores:
        for number, (score, by_judge) in enumerate(zip_longest(cell.scores, cell.judge_scores)):
            given = by_judge.items() if by_judge else [("", score)] if score else []
            found.update((cell.task, cell.condition, number, *one) for one in given)
    return found


def _figures(row: Row) -> Row:
    return Row.read({name: value for name, value in row.to_json().items() if name in _FIGURES})


def _question(row: Row) -> str:
    """A digest of the skill, tasks and judges, without what each agent adds. Empty if the row does not say."""
    if not row.inputs:
        return ""
    files = {part: value for part, value in row.inputs.get("skill", {}).items() if not _BY_AGENT.search(part)}
    panel = (row.env_id or "").rpartition(":judges=")[2]
    return digest([files, row.inputs.get("definition"), row.judge_hash, panel])


def _inputs(row: Row) -> dict[str, str]:
    parts = {part: value for group in row.inputs.values() for part, value in group.items()}
    hashes = {word: value for name, word in _INPUTS.items() if (value := getattr(row, name))}
    return {"harness": f"{row.hash_algorithm} {bool(parts)}", **(parts or hashes)}


def _changed(before: dict[str, str], after: dict[str, str]) -> list[str]:
    if before["harness"] != after["harness"]:
        return ["harness"]
    names = {*before, *after} if before["harness"].endswith("True") else before.keys() & after.keys()
    return sorted(name for name in names if before.get(name) != after.get(name))
