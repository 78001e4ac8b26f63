"""What the page shows of one trial: its answer, steps, files, checks and judges, cut to fit."""

import contextlib
import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.analysis.work.evidence import Sources, ballot_text, reply_of, vote_of, what_it_read
from harness.analysis.work.files import ChangedFile, document_text, text_or_diff
from harness.analysis.work.steps import LabelledText, Step, plain
from harness.analysis.work.trial import TrialWork, work_of
from harness.documents import is_document, is_picture
from harness.report import text
from harness.report.page.attachments import FILE_BYTES, Attachments
from harness.report.page.room import Shares, cut, limits_for
from harness.runs.details import RecordedCheck, RecordedJudgment, RecordedTrial, RecordedVote
from harness.runs.files import RunFiles
from harness.scoring.checks import as_written
from harness.scoring.row import Fields
from harness.store.store import Store
from harness.suite.model import Rubric

_FILES_READ = 200  # of one trial; the others keep their paths
_NOTE_CHARS = 20_000
_NO_MARK = {"met": None, "evidence": ""}


class TrialToShow(NamedTuple):
    """A trial to be shown."""

    entry: RecordedTrial
    run: RunFiles
    rubric: Rubric | None
    rank: tuple[int, ...]  # of its attachments


class TrialContents:
    """Reads the trials of one page, and keeps count of its room."""

    def __init__(self, sources: Sources, trials: int) -> None:
        self.sources, self.attachments, self._shares = sources, Attachments(), Shares(trials)
        self._blobs = Store(sources.store, "store")
        self.lost = 0  # the trials whose records could not be read

    def of(self, subject: TrialToShow) -> Fields:
        entry = subject.entry
        work = work_of(entry, subject.run, self.sources.store)
        self.lost += bool(entry.record and not work.trial)
        turns = sum(step.kind == "prompt" and not step.depth for step in work.steps)
        shown = {
            "answer": None if work.answer is None else LabelledText("words", "", work.answer),
            "printed": LabelledText("output", "", work.printed),
            "notes": list(work.notes),
            "turns": turns,
            "usage": _usage(work),
            "trace": _trace(work, subject.rubric, is_conversation=turns > 1),
            "files": [self._file(file, subject, at < _FILES_READ) for at, file in enumerate(work.files)],
            "checks": [self._check(check, subject) for check in entry.checks],
            "judgments": [self._judge(subject, name) for name in {**entry.judgments, **entry.silent}],
        }
        return self._fitted(shown)

    def _fitted(self, shown: Fields) -> Fields:
        """Each `LabelledText` keeps as much as the trial's share allows. Titles and paths are never cut."""
        nodes = [*shown["trace"], *shown["files"]]
        places = [
            (shown, "answer"),
            (shown, "printed"),
            *((judge, "reasoning") for judge in shown["judgments"]),
            *((vote, "reasoning") for check in shown["checks"] for vote in check["votes"]),
        ]
        places += [(part, "text") for node in nodes for part in node["parts"]]
        parts = [(holder, name, part) for holder, name in places if (part := holder[name])]
        limits = limits_for(((part.role, len(part.text)) for _, _, part in parts), self._shares.next)
        for holder, name, part in parts:
            holder[name] = cut(part.text, limits[part.role])
        self._shares.spend(sum(min(len(part.text), limits[part.role]) for _, _, part in parts))
        return shown

    def _file(self, file: ChangedFile, subject: TrialToShow, is_read: bool) -> Fields:
        part = text_or_diff(self._blobs, file) if is_read else None
        shown: Fields = {"kind": file.kind, "path": file.path, "remark": file.remark, "bytes": file.size}
        shown["parts"] = _parts([part] if part else [])
        if not is_read:
            return shown | {"unread": True}
        if blob := file.blob:
            is_seen = is_picture(file.path) or file.path.lower().endswith(".svg")
            shown |= {"picture": is_seen, "file": f"file-{blob}"}
            if (file.size or 0) <= FILE_BYTES:
                rank = (
                    bool(part) and not is_seen,
                    *subject.rank,
                )  # text that is shown can at least be copied
                self.attachments.wish("file", blob, rank, partial(self._blobs.blob, blob))
            if is_document(file.path):
                read = partial(document_text, self.sources, file.path, blob)
                name = blob + re.sub(r"\W", "-", Path(file.path).suffix.lower())
                shown["document"] = self.attachments.wish("document", name, subject.rank, read, is_slow=True)
        return shown

    def _judge(self, subject: TrialToShow, name: str) -> Fields:
        entry = subject.entry
        given = entry.judgments.get(name) or entry.undecided.get(name)
        shown: Fields = {"judge": name, "counts": name in entry.judges, "score": None, "expectations": []}
        shown |= {"reason": note(entry.silent.get(name)), "reasoning": None}
        if isinstance(given, RecordedJudgment):
            marks = [mark.model_dump() if mark else _NO_MARK for mark in given.expectations or ()]
            shown |= {"score": given.score, "reason": note(given.reason), "expectations": marks}
        if given:
            reasoning, seen = reply_of(given, self.sources.store)
            shown |= {"reasoning": LabelledText("words", "", plain(reasoning)), "evidence": None}
            if seen and subject.rubric:
                # Only what finds the trial again is kept until then.
                found = RecordedTrial(task=0, condition="", trial=0, record=entry.record, digest=entry.digest)
                read = partial(what_it_read, found, subject.rubric, seen, self.sources)
                is_slow = bool(seen.readers)
                shown["evidence"] = self.attachments.wish(
                    "evidence", seen.digest, subject.rank, read, is_slow=is_slow
                )
        return shown

    def _check(self, check: RecordedCheck, subject: TrialToShow) -> Fields:
        votes = [self._vote(vote, subject) for vote in check.votes]
        is_said = any(vote.reason and check.detail.endswith(vote.reason) for vote in check.votes)
        detail = "" if is_said else note(check.detail)
        return {
            "check": note(check_words(check.check)),
            "outcome": check.outcome,
            "detail": detail,
            "votes": votes,
        }

    def _vote(self, vote: RecordedVote, subject: TrialToShow) -> Fields:
        reasoning, ballot = vote_of(vote, self.sources.store)
        shown: Fields = {"judge": vote.judge, "passed": vote.passed, "reason": note(vote.reason)}
        shown["reasoning"] = LabelledText("words", "", plain(reasoning))
        if vote.record:
            read = partial(ballot_text, ballot, self.sources)
            shown["evidence"] = ballot and self.attachments.wish("evidence", ballot, subject.rank, read)
        return shown


def note(words: str | None) -> str | Fields:
    """A text that is short unless something went wrong."""
    return cut(plain(words or ""), _NOTE_CHARS)


def _usage(work: TrialWork) -> str:
    if not work.trial:
        return ""
    read, written, dollars = work.trial.head.usage
    tokens = "" if read is None or written is None else f"{read + written:,.0f} tokens"
    return " · ".join(filter(None, (tokens, "" if dollars is None else text.money(dollars))))


def _trace(work: TrialWork, rubric: Rubric | None, *, is_conversation: bool) -> list[Fields]:
    """Each step. Outside a conversation the prompt and the answer stand above, so their steps have only titles."""
    above = () if is_conversation else (work.answer, rubric and rubric.prompt)

    def own_parts(step: Step) -> list[LabelledText]:
        return [part for part in step.parts if step.depth or part.role != "words" or part.text not in above]

    return [vars(step) | {"parts": _parts(own_parts(step))} for step in work.steps]


def _parts(parts: Sequence[LabelledText]) -> list[Fields]:
    return [{"label": part.label, "text": part, "diff": part.is_diff} for part in parts]


def check_words(described: str) -> str:
    """A check as its author wrote it, without the escapes of JSON."""
    kind, _, spec = described.partition(" ")
    with contextlib.suppress(ValueError, RecursionError):
        parsed, end = json.JSONDecoder().raw_decode(spec)  # the turn that it looks at may follow
        if isinstance(parsed, dict):
            return f"{kind} {_on_one_line(parsed)[1:-1]}{spec[end:]}"
    return as_written(described)


def _on_one_line(value: object) -> str:
    """A value as YAML has it within a line. A list of one is its item, as authors write it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_on_one_line(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        items = ", ".join(map(_on_one_line, value))
        return items if len(value) == 1 else f"[{items}]"
    if isinstance(value, str):
        return (
            value if re.fullmatch(r"[\w./-]+", value) else as_written(json.dumps(value, ensure_ascii=False))
        )
    return json.dumps(value).removesuffix(".0")
