"""Trials in the store.

trials/KEY.json                 a finished trial
trials/KEY.timeout-LIMIT.json   one that was cut short after real activity
trials/KEY.turns-LIMIT.json     a conversation that was stopped at its max_turns
ingested/DIGEST.json            a trace recorded elsewhere
retained/DIGEST.json            a stand-in for a trial that is gone; only ever in a scratch store
"""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, Field, GetPydanticSchema

from harness.hashing import digest, digest_bytes
from harness.store.file_changes import FileChange
from harness.store.heirs import find_heirs, heir_key
from harness.store.records import Damaged
from harness.store.secrets import MASK
from harness.store.setups import SetupManifest
from harness.store.store import DIGEST, Digest, Head, Record, Store, Stored, Travel, blob_address
from harness.store.versions import version_address
from harness.trace.observation import Observation, Usage, observe
from harness.trace.tree import Tree
from harness.trace.turns import count_turns, ends_on_question

CUT_SHORT = ("timeout", "flooded", "max_turns")  # the endings of a trial that met a limit of ours
EDITION = 2  # of the way in which trials are made; those of an earlier one are examined for its faults
_WORTH_A_SYNC = 5  # seconds of a call

Number = int | float  # an int stays an int, so that rows keep their bytes
_Amounts = Annotated[tuple[Number | None, Number | None, Number | None], Field(strict=False)]
# A list of three in the file. A tool may report its tokens as floats, which `Usage` alone would refuse.
StoredUsage = Annotated[
    Usage, GetPydanticSchema(lambda _, schema_of: schema_of(_Amounts)), AfterValidator(Usage._make)
]


class Origin(Stored):
    """The definition and condition that asked for a trial first. It is no part of the key."""

    definition: str
    condition: str = ""
    treatment: bool = False


class TrialInputs(Head):
    """What is known of a trial before its call. Both a trial and a failed attempt at one record it."""

    family: str
    number: int
    prompt: str
    skills: list[str]
    steering: list[str]
    stop_on: list[str]
    adapter: str
    tool: Digest
    tool_version: str | None
    model: str | None
    epoch: str = ""
    timeout: Number
    origin: Origin
    setup: Digest | None = None
    edition: int = 1
    conversation: Digest | None = None  # of the user's script, if the task has one

    def had_time(self, timeout: float, former_timeout: float = 0) -> bool:
        """Whether it was given `timeout`, or, by an earlier edition, the default of that time."""
        return self.timeout >= ((self.edition < EDITION and former_timeout) or timeout)


class TraceHead(Head):
    """The head of any record whose body is a trace: a trial, an ingested trace or a stand-in."""

    prompt: str
    ending: str
    sees: list[str]  # "calls" and "skills", where the adapter can see them
    digest: str  # of what the agent did, not of when
    reported_model: str | None
    usage: StoredUsage
    loaded: list[str]
    calls: int
    repeats: int
    missing: list[str]  # sub-agent runs that the trace lacks
    blobs: list[Digest]
    turns: int = 1
    # Only a trial that the harness ran has these.
    number: int = 1
    tool_version: str | None = None
    timeout: Number = 0
    seconds: Number | None = None
    setup: Digest | None = None
    offered: list[str] | None = None  # the skills that the CLI says it has, if it says
    redacted: bool = False
    installed: str | None = None  # the digest of what the fixture's `install` produced
    layout: Digest | None = None  # the blob with the modes and the order of times that the agent left
    retried: int = 0  # the attempts that failed before this one
    masks: dict[str, str] | None = None  # each mask in it, with its secret's fingerprint; None if unrecorded
    ends_on_question: bool = False  # and changed nothing, with no simulated user to answer
    user_calls: int = 0  # of a simulated user
    user_cost_usd: Number | None = None

    def references(self, store: Store) -> Iterator[str]:
        yield from map(blob_address, self.blobs)
        if self.layout:
            yield blob_address(self.layout)
        if self.setup:
            with contextlib.suppress(Damaged):
                yield from SetupManifest.load(store, self.setup).blob_addresses
            yield blob_address(self.setup)


class TrialHead(TrialInputs, TraceHead):
    kind = "trials"
    travels = "when referred to"

    seconds: Number

    @property
    def variant(self) -> str:
        return {"timeout": f"timeout-{self.timeout:g}", "max_turns": f"turns-{self.turns}"}.get(
            self.ending, ""
        )

    def had_room(self, timeout: float, former_timeout: float, max_turns: int) -> bool:
        """Whether the limit that cut it short was no lower than today's."""
        return (
            self.turns >= max_turns if self.ending == "max_turns" else self.had_time(timeout, former_timeout)
        )

    def references(self, store: Store) -> Iterator[str]:
        yield from super().references(store)
        yield from filter(None, [version_address(store, self.tool, self.tool_version or "")])
        if self.edition < EDITION:
            yield from (heir.address for heir in find_heirs(store, heir_key(self.tool, self.model)))

    def fits(self, variant: str) -> bool:
        version = self.tool_version
        keyed = version is not None and self.key == trial_key(self.family, self.number, version)
        return keyed and variant == self.variant

    def vet(self, record: Record[Any]) -> None:
        if digest([record.part("body"), self.ending]) != self.digest:
            raise Damaged(f"{record.store.shown(record.address)} has a trace that does not match its digest")
        trial = Trial(record)
        states = (trial.changes_after(turn) for turn in range(1, self.turns + 1))
        blobs = (blob for changes in states for change in changes for blob in change.blobs)
        if not all(re.fullmatch(DIGEST, blob) for blob in blobs):
            raise ValueError("a blob's name is wrong")
        if self.setup and os.path.exists(record.store.path(blob_address(self.setup))):
            SetupManifest.load(record.store, self.setup).vet()


class IngestedHead(TraceHead):
    kind = "ingested"

    source: str  # the format that it was read from


class StandInHead(TraceHead):
    kind = "retained"

    blank: bool  # the run kept no answer


class Trial:
    """A stored trace. Its head holds what planning and verdicts need, so the trace is seldom parsed."""

    def __init__(self, record: Record[TraceHead]) -> None:
        self.record, self.head = record, record.head

    @property
    def key(self) -> str:
        return self.head.key

    @property
    def digest(self) -> str:
        """The digest of what the agent did. A judgment counts only while this matches."""
        return self.head.digest

    @property
    def cut_short(self) -> bool:
        return self.head.ending in CUT_SHORT

    def sees(self, sight: str) -> bool:
        return sight in self.head.sees

    def mentions(self, *words: str) -> bool:
        """Whether the record holds one of these ASCII words. Finding out parses nothing."""
        return any(map(self.record.data().__contains__, map(str.encode, words)))

    def load(self) -> tuple[Observation, list[FileChange]]:
        body = self.record.part("body")
        return observe(Tree(body["root"], body["runs"])), [FileChange(**change) for change in body["changes"]]

    def changes_after(self, turn: int) -> list[FileChange]:
        """What the agent had changed by the end of a turn, or of the last one if there were fewer."""
        body = self.record.part("body")
        states = [*body.get("earlier_changes", ()), body["changes"]]
        return [FileChange(**change) for change in states[min(turn, len(states)) - 1]]


class LiveTrial(Trial):
    """A trial that the harness ran, and so neither an ingested trace nor a stand-in."""

    head: TrialHead


def trial_key(family: str, number: int, version: str) -> str:
    return digest_bytes(f"trial:{family}:{number}:{version}".encode())


def find_trial(
    store: Store,
    keys: Sequence[str],
    timeout: float,
    former_timeout: float = 0,
    counts: Callable[[LiveTrial], bool] = lambda _: True,
    max_turns: int = 0,
) -> LiveTrial | None:
    """The trial that `counts`, under the first of `keys` that has one.

    A finished trial outlives any change of a limit; one cut short counts until its limit grows.
    """
    for key in keys:
        if (record := store.find(TrialHead, key)) and counts(trial := LiveTrial(record)):
            return trial
    for key in keys:
        cut = map(LiveTrial, store.variants(TrialHead, key))
        if enough := [
            one for one in cut if one.head.had_room(timeout, former_timeout, max_turns) and counts(one)
        ]:
            return max(enough, key=lambda one: (one.head.timeout, one.head.turns))
    return None


def save_trial(
    store: Store,
    inputs: TrialInputs,
    observation: Observation,
    changes: Sequence[FileChange],
    *,
    ending: str,
    seconds: float,
    sees: Iterable[str],
    offered: Sequence[str] | None,
    raw: str,
    installed: str | None = None,
    layout: str | None = None,
    retried: int = 0,
    masks: Mapping[str, str] | None = None,
    earlier_changes: Sequence[Sequence[FileChange]] = (),
    user_calls: Sequence[Mapping[str, Any]] = (),
    worked: bool = True,
) -> LiveTrial:
    """File a trial. `raw` is the tool's output, which is kept unless it is just the answer.

    `earlier_changes` are as they stood after each turn but the last. `worked` is whether it changed anything.
    """
    fields: dict[str, Any] = dict(inputs, ending=ending, seconds=seconds, sees=sorted(sees))
    fields["offered"] = None if offered is None else list(offered)
    optional: dict[str, object] = {
        "installed": installed,
        "layout": layout,
        "retried": retried,
        "user_calls": len(user_calls),
    }
    optional["user_cost_usd"] = sum(call["cost_usd"] or 0 for call in user_calls)
    optional["ends_on_question"] = not (worked or user_calls) and ends_on_question(observation.answer)
    fields |= {name: value for name, value in optional.items() if value}
    if masks is not None:
        fields |= {"masks": dict(masks), "redacted": bool(masks)}
    elif MASK in raw or any(MASK in (change.preview or "") for change in changes):
        fields["redacted"] = True
    head, body = _assemble(TrialHead, fields, observation, changes, earlier_changes, user_calls)
    kept = None if raw.rstrip("\n") == observation.answer else raw
    return LiveTrial(store.write(head, head.variant, body=body, raw=kept, durable=seconds > _WORTH_A_SYNC))


def save_ingested(
    store: Store, key: str, prompt: str, observation: Observation, *, sees: list[str], source: str
) -> Trial:
    fields = {"key": key, "prompt": prompt, "ending": "finished", "sees": sees, "source": source}
    head, body = _assemble(IngestedHead, fields, observation)
    return Trial(store.write(head, body=body))


def save_stand_in(scratch: Store, key: str, observation: Observation, ending: str, **known: Any) -> Trial:
    """`known` are further fields of its head, such as its `setup`."""
    blank = not observation.answer.strip()
    fields = {"key": key, "prompt": observation.prompt, "ending": ending, "blank": blank}
    head, body = _assemble(StandInHead, {**fields, "sees": [], **known}, observation)
    return Trial(scratch.write(head, body=body))


T = TypeVar("T", bound=TraceHead)


def _assemble(
    kind: type[T],
    fields: dict[str, Any],
    observation: Observation,
    changes: Sequence[FileChange] = (),
    earlier_changes: Sequence[Sequence[FileChange]] = (),
    user_calls: Sequence[Mapping[str, Any]] = (),
) -> tuple[T, dict[str, Any]]:
    """The head and the body of a trace's record. `fields` are those that the trace does not give."""
    body: dict[str, Any] = {
        "root": observation.tree.root,
        "runs": observation.tree.runs,
        "changes": _listed(changes),
    }
    if earlier_changes:
        body["earlier_changes"] = list(map(_listed, earlier_changes))
    if user_calls:
        body["user_calls"] = list(user_calls)
    if (turns := count_turns(observation.tree)) > 1:
        fields = fields | {"turns": turns}
    distinct = {digest([call.run, call.name, call.args]) for call in observation.calls}
    head = kind(
        **fields,
        digest=digest([body, fields["ending"]]),
        reported_model=observation.model,
        usage=observation.usage,
        loaded=list(dict.fromkeys(observation.skills)),
        calls=len(observation.calls),
        repeats=len(observation.calls) - len(distinct),
        missing=list(observation.missing),
        blobs=sorted(
            {blob for state in (*earlier_changes, changes) for change in state for blob in change.blobs}
        ),
    )
    return head, body


def _listed(changes: Sequence[FileChange]) -> list[dict[str, Any]]:
    defaults = FileChange._field_defaults
    return [
        {name: value for name, value in change._asdict().items() if value != defaults.get(name)}
        for change in changes
    ]


class OfTrial(Head):
    """The head of a record that belongs to a trial. It is kept, freed and carried with that trial."""

    travels: ClassVar[Travel] = "with its trial"

    trial: str  # the trial's key
