"""What a judge wrote and read. A judgment's prompt is built again and held to its digest; a vote's is stored."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

from harness.analysis.work.stored import Unavailable, faults_as_unavailable, record_at, trial_of
from harness.graph.project import Project
from harness.runs.details import RecordedReply, RecordedTrial, RecordedVote
from harness.scoring import judging
from harness.scoring.evidence.prompt import judge_evidence
from harness.scoring.replies import reasoning_in
from harness.store.judgments import JudgmentHead, Shown
from harness.store.store import Store
from harness.store.votes import VoteHead
from harness.suite.model import Rubric


class Sources(NamedTuple):
    """What it takes beside a run folder to show its work."""

    store: Path
    template: str
    mask: Callable[[str], str]  # hides today's secrets in the files that the store holds as they were given

    @classmethod
    def of(cls, project: Project, run: Path) -> Self:
        """The store is the project's, unless the run lies beside another."""
        beside = run.parent / "store"
        return cls(beside if beside.is_dir() else project.store.root, project.template, project.redactor.text)


class JudgeReply(NamedTuple):
    reasoning: str = ""
    shown: Shown | None = None  # an earlier release kept no account of what it showed


def reply_of(reply: RecordedReply, store: Path) -> JudgeReply:
    """What the store has of a judgment, which may be nothing."""
    with contextlib.suppress(Unavailable), faults_as_unavailable():
        record = record_at(store, JudgmentHead.kind, reply.record)
        return JudgeReply(reasoning_in(record.part("raw") or ""), record.head.shown)
    return JudgeReply()


def vote_of(vote: RecordedVote, store: Path) -> tuple[str, str | None]:
    """A vote's reasoning and the blob of its ballot, as far as the store has them."""
    with contextlib.suppress(Unavailable), faults_as_unavailable():
        record = record_at(store, VoteHead.kind, vote.record)
        reasoning = reasoning_in(record.part("raw") or "")
        return "" if reasoning.upper() in ("PASS", "FAIL") else reasoning, record.head.ballot
    return "", None


def ballot_text(blob: str | None, sources: Sources) -> str:
    """The very prompt that a vote was cast on. Raises Unavailable."""
    if blob is None:
        raise Unavailable("the store has no account of what this judge was shown")
    with faults_as_unavailable():
        return sources.mask(Store(sources.store, "store").blob(blob).decode("utf-8", "replace"))


def what_it_read(entry: RecordedTrial, rubric: Rubric, shown: Shown | None, sources: Sources) -> str:
    """The very prompt that a judge got. Raises Unavailable rather than give another."""
    if shown is None:
        raise Unavailable("the store has no account of what this judge was shown")
    with faults_as_unavailable():
        trial, sight = trial_of(sources.store, entry), judging.Sight(shown.budget, bool(shown.images))
        for template in dict.fromkeys((sources.template, judging.BUILT_IN)):
            evidence = judge_evidence(trial, rubric, template, sight, sources.mask)
            if evidence.shown.digest == shown.digest:
                return evidence.prompt
    raise Unavailable("the judge template, or the way in which work is shown, has changed since")
