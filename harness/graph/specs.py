"""The two kinds of paid work, and their keys. Definitions that need the same one share one spec."""

from dataclasses import dataclass, field
from typing import Any

from harness.graph.tools import Endpoint, Judge
from harness.hashing import digest, digest_bytes
from harness.store.judgments import find_judgment, judgment_address, judgment_key
from harness.store.store import Record, Store, address
from harness.store.trials import Trial, find_trial
from harness.suite.model import Condition, Fixture, Rubric
from harness.suite.settings import Settings
from harness.workspace.fixtures import fixture_digest


def trial_family(
    settings: Settings,
    agent: Endpoint,
    prompt: str,
    fixture: Fixture | None,
    condition: Condition,
    stop_on: tuple[str, ...],
) -> str:
    """The digest of all that the agent can see. With a trial's index and the tool's version, it is the key.

    What is empty stays out, so a part that is added later changes no key that does not use it.
    """
    named = agent.tool.adapter.shows_steering_names
    parts = {
        "prompt": prompt,
        "fixture": fixture and (fixture.repo or fixture.install or fixture.files) and fixture_digest(fixture),
        "skills": {skill.name: skill.digest for skill in condition.skills},
        "steering": [[name if named else "", text] for name, text in condition.steering],
        "adapter": agent.tool.digest,
        "model": agent.model,
        "epoch": settings.epoch,
        "sandbox": settings.sandbox != "none" and [settings.sandbox, settings.sandbox_network],
        "stop_on": sorted(stop_on),
    }
    return digest({name: part for name, part in parts.items() if part})


def trial_key(family: str, number: int, version: str) -> str:
    return digest_bytes(f"trial:{family}:{number}:{version}".encode())


@dataclass(eq=False, slots=True)
class TrialSpec:
    store: Store
    name: str  # of its doit task, after the first definition that needs it
    keys: tuple[str, ...]  # one for each tool version that counts; a new trial goes under the first
    family: str
    number: int
    prompt: str
    fixture: Fixture | None
    condition: Condition
    stop_on: tuple[str, ...]
    timeout: float  # the longest among the definitions that share it
    origin: dict[str, Any]  # who asked for it first; no part of the key
    found: Trial | None = None
    made: bool = False  # by this run
    cause: str | None = None  # why this run has none
    judgments: "dict[tuple[str, str], JudgmentSpec]" = field(default_factory=dict)

    @classmethod
    def stored(cls, trial: Trial, definition: str) -> "TrialSpec":
        """A trial that exists already, for judgments to refer to."""
        origin = {"definition": definition}
        return cls(
            trial.record.store, trial.key, (trial.key,), "", 0, "", None, Condition(""), (), 0, origin, trial
        )

    def find(self) -> Trial | None:
        if self.found is None:
            self.found = find_trial(self.store, self.keys, self.timeout)
        return self.found

    @property
    def key(self) -> str:
        return self.found.key if self.found else self.keys[0]

    @property
    def target(self) -> str:
        trial = self.find()
        return self.store.path(trial.record.address if trial else address("trials", self.key))


@dataclass(eq=False, slots=True)
class JudgmentSpec:
    name: str
    trial: TrialSpec
    rubric: Rubric
    rubric_digest: str
    seat: Judge
    found: Record | None = None
    made: bool = False
    cause: str | None = None

    def find(self) -> Record | None:
        if self.found is None and (trial := self.trial.found):
            self.found = find_judgment(self.trial.store, self.key, trial)
        return self.found

    @property
    def key(self) -> str:
        return judgment_key(self.trial.key, self.rubric_digest, self.seat.digest)

    @property
    def target(self) -> str:
        store, trial = self.trial.store, self.trial.found
        return store.path(self.found.address if self.found else judgment_address(store, self.key, trial))


Spec = TrialSpec | JudgmentSpec
