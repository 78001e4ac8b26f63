"""One trial with nothing cut, as JSON and for the terminal. It is what the page names wherever it cuts."""

import textwrap
from collections.abc import Iterator, Sequence

from harness.analysis.work.evidence import Sources, ballot_text, reply_of, vote_of, what_it_read
from harness.analysis.work.files import ChangedFile, document_text, text_or_diff
from harness.analysis.work.stored import Unavailable, faults_as_unavailable
from harness.analysis.work.trial import work_of
from harness.analysis.work.versions import FileDiff
from harness.documents import is_document
from harness.runs.details import RecordedJudgment, RecordedTrial, RecordedVote
from harness.runs.folder import RunFolder
from harness.scoring.checks import as_written
from harness.scoring.row import Fields, Row
from harness.store.store import Store
from harness.suite.model import Rubric


def as_json(
    run: RunFolder, row: Row, entry: RecordedTrial, sources: Sources, *, with_evidence: bool
) -> Fields:
    work, details, task = work_of(entry, run, sources.store), run.details(row), run.tasks(row).get(entry.task)
    rubric = details.definition.rubric(entry.task) if details and task and with_evidence else None
    return {
        "id": row.id,
        "run": run.name,
        **entry.model_dump(include={"task", "condition", "trial", "score", "result", "cause", "ending"}),
        "checks": [
            check.model_dump() | {"votes": [_vote(vote, sources, with_evidence) for vote in check.votes]}
            for check in entry.checks
        ],
        **(task.model_dump(include={"prompt", "criteria", "expectations", "ideal"}) if task else {}),
        "answer": work.answer,
        "printed": work.printed,
        "notes": list(work.notes),
        "steps": [vars(step) | {"parts": [part._asdict() for part in step.parts]} for step in work.steps],
        "files": [_file(file, sources) for file in work.files],
        "judges": {name: _judge(entry, name, rubric, sources) for name in (*entry.judgments, *entry.silent)},
    }


def _file(file: ChangedFile, sources: Sources) -> Fields:
    store, text = Store(sources.store, "store"), None
    if file.blob and is_document(file.path):
        try:
            with faults_as_unavailable():
                text = document_text(sources, file.path, file.blob)
        except Unavailable as why:
            text = f"[No text: {why}.]"
    elif part := text_or_diff(store, file):
        text = part.text
    return {"path": file.path, "kind": file.kind, "remark": file.remark, "bytes": file.size, "text": text}


def _judge(entry: RecordedTrial, name: str, rubric: Rubric | None, sources: Sources) -> Fields:
    given = entry.judgments.get(name) or entry.undecided.get(name)
    found: Fields = {"score": None, "reason": entry.silent.get(name), "expectations": None}
    if isinstance(given, RecordedJudgment):
        found = given.model_dump(include=set(found))
    if given:
        reply = reply_of(given, sources.store)
        found["reasoning"] = reply.reasoning
        try:
            found |= {"evidence": what_it_read(entry, rubric, reply.shown, sources)} if rubric else {}
        except Unavailable as why:
            found |= {"evidence": None, "no_evidence": str(why)}
    return found


def _vote(vote: RecordedVote, sources: Sources, with_evidence: bool) -> Fields:
    reasoning, ballot = vote_of(vote, sources.store)
    found = vote.model_dump(exclude={"record"}) | {"reasoning": reasoning}
    try:
        return found | ({"evidence": ballot_text(ballot, sources)} if with_evidence and vote.record else {})
    except Unavailable as why:
        return found | {"evidence": None, "no_evidence": str(why)}


def as_lines(whole: Fields) -> Iterator[str]:
    outcome = whole["result"] or (f"score {whole['score']}" if whole["score"] else "no data")
    yield f"{whole['id']}, task {whole['task']}, {whole['condition']} trial {whole['trial']}: {outcome}"
    yield from filter(None, (f"In {whole['run']}.", whole["cause"], *whole["notes"]))
    texts = {"Prompt": "prompt", "Criteria": "criteria", "Ideal answer": "ideal", "It printed": "printed"}
    for title, name in texts.items():
        yield from _section(title, whole.get(name))
    yield from _section("Expectations", "\n".join(whole.get("expectations", ())))
    if whole["steps"]:
        yield from ("", "Steps:", *(line for step in whole["steps"] for line in _step_lines(step)))
    yield from _section("Answer", whole["answer"])
    for file in whole["files"]:
        yield from ("", f"{file['kind']} {file['path']}" + (f" ({file['remark']})" if file["remark"] else ""))
        yield from _quoted(file["text"])
    for check in whole["checks"]:
        yield from ("", f"Check {as_written(check['check'])}: {check['outcome']}", *_quoted(check["detail"]))
        for vote in check["votes"]:
            cast = {True: "PASS", False: "FAIL", None: "no vote"}[vote["passed"]]
            yield from ("", f"Vote of {vote['judge']}: {cast}. {vote['reason']}".rstrip())
            yield from _reply_lines(vote["judge"], vote)
    for name, judge in whole["judges"].items():
        yield from _judge_lines(name, judge)
    if "saved" in whole:
        yield from ("", *([f"Saved {path}" for path in whole["saved"]] or ["It left no file to save."]))


def _step_lines(step: Fields) -> Iterator[str]:
    lead = "  " * (1 + 2 * step["depth"])
    yield lead + " ".join(
        filter(None, (step["kind"], step["name"], step["status"] and f"({step['status']})"))
    )
    for part in step["parts"]:
        yield from ([f"{lead}  {part['label']}:"] if part["label"] else ())
        yield from _quoted(part["text"], lead + "  ")


def _judge_lines(name: str, judge: Fields) -> Iterator[str]:
    yield from ("", f"Judge {name}: {judge['score'] or 'no score'}. {judge['reason'] or ''}".rstrip())
    for number, mark in enumerate(judge["expectations"] or (), 1):
        said = f"{'met' if mark['met'] else 'unmet'}. {mark['evidence']}" if mark else "no mark"
        yield f"  expectation {number}: {said}"
    yield from _reply_lines(name, judge)


def _reply_lines(name: str, judge: Fields) -> Iterator[str]:
    yield from _quoted(judge.get("reasoning"))
    yield from _section(f"What {name} was given to read", judge.get("evidence"))
    if "no_evidence" in judge:
        yield f"What {name} was given to read cannot be shown: {judge['no_evidence']}."


def _section(title: str, text: str | None) -> list[str]:
    return ["", f"{title}:", *_quoted(text)] if text else []


def _quoted(text: str | None, lead: str = "  ") -> list[str]:
    return (
        [textwrap.indent(text.replace("\r\n", "\n").rstrip("\n"), f"{lead}| ", lambda _: True)]
        if text
        else []
    )


def edit_lines(since: str, edits: Sequence[FileDiff]) -> Iterator[str]:
    yield f"Since {since}:" if edits else f"Its skills and steering are as they were in {since}."
    for path, kind, diff in edits:
        yield from ("", f"{kind} {path}", "(not text)" if diff is None else diff or "(the same lines)")
