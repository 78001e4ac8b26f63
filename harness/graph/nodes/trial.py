"""A trial: one call of the agent, on one task in one condition. Its key is all that the agent can see."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from harness.adapters.jobs import Job
from harness.adapters.local_executor import LocalExecutor
from harness.adapters.mcp.serving import missing_sdk
from harness.adapters.outcome import is_work
from harness.graph.conversations import player_of, script_digest
from harness.graph.nodes.cell import Cell
from harness.graph.nodes.node import RAW_EXCERPT, Answer, Cause, Failure, Node
from harness.store.failures import TrialFailure, find_failures, hung_twice
from harness.store.store import Record, address
from harness.store.trials import (
    EDITION,
    LiveTrial,
    Trial,
    TrialHead,
    TrialInputs,
    find_trial,
    save_trial,
    trial_key,
)

_HUNG = Cause("failed", "it hung silently twice, and waits for a longer timeout or --retry-errors")


class TrialNode(Node):
    """The trial of a cell with this index. One that an earlier run recorded has no cell, and is never made."""

    kind = "trial"
    role = "agent"
    head = TrialHead
    cell: Cell
    number = 0
    timeout = 0.0  # the longest among the definitions that share it
    least_timeout = 0.0  # a trial that an earlier release cut short counts if it was given this long
    max_turns = 0  # the highest among the definitions that share it

    @classmethod
    def of_cell(cls, cell: Cell, number: int, name: str) -> Self:
        node = cls(cell.project, name, cell.origin.definition)
        node.cell, node.number, node.endpoint, node.prompt = cell, number, cell.agent, cell.prompt
        return node

    @property
    def trial(self) -> Trial | None:
        return Trial(self.record) if self.is_stored() and self.record else None

    @cached_property
    def _keys(self) -> list[str]:
        """A key for each version of the tool that counts. A new trial goes under the first."""
        return self._keys_of([self.cell.family], self.cell.versions)

    def _keys_of(self, families: Sequence[str], versions: Sequence[str]) -> list[str]:
        return [trial_key(family, self.number, version) for family in families for version in versions]

    @property
    def key(self) -> str:
        return self.record.head.key if self.record else self._keys[0]

    def find(self) -> Record[Any] | None:
        store, self.passed_over = self.project.store, None
        # Where several versions of the tool count, those who share a store must all choose the same trial.
        finished = (store.find(TrialHead, key) for key in self._keys[: None if store.remote else 1])
        if records := [record for record in finished if record]:
            return min(records, key=lambda record: (record.head.date, record.address))
        trial = find_trial(
            store, self.possible_keys(), self.timeout, self.least_timeout, self._counts, self.max_turns
        )
        return trial.record if trial else None

    def possible_keys(self) -> list[str]:
        return [*self._keys, *self._keys_of(self.cell.former_families, self.cell.versions)]

    def _counts(self, trial: LiveTrial) -> bool:
        """Whether a trial is today's, or free of an earlier release's faults. A fault goes to `passed_over`."""
        tool, model = self.endpoint
        if trial.head.tool == tool.digest:
            return True
        tool.claim_former_records()
        fault = tool.adapter.fault_in_record(trial, model)
        self.passed_over = fault or self.passed_over
        return not fault

    def stored_under(self, versions: Sequence[str]) -> bool:
        """Whether it would be stored if the tool had one of these versions."""
        keys = self._keys_of([self.cell.family, *self.cell.former_families], versions)
        return bool(find_trial(self.project.store, keys, self.timeout, self.least_timeout))

    @property
    def user_calls(self) -> int:
        conversation = self.cell.task.conversation if hasattr(self, "cell") else None
        return self.max_turns - len(conversation.turns) if conversation and conversation.user else 0

    def address(self) -> str:
        return address(self.head.kind, self.key)

    def lack(self) -> str | None:
        is_made_here = isinstance(self.project.executor, LocalExecutor)
        return missing_sdk() if is_made_here and self.cell.has_servers else None

    def held_back(self) -> Cause | None:
        store = self.project.store
        if not (failures := find_failures(store, key := self.key)) and self.cell.former_families:
            key = self._keys_of(self.cell.former_families, self.cell.versions)[0]
        elif failures and isinstance(last := failures[-1].head, TrialFailure) and last.denied:
            return Cause("failed", last.cause)
        return _HUNG if hung_twice(store, key, self.timeout, self.least_timeout) else None

    def job(self) -> Job:
        self._inputs = self._describe()  # this files the setup, so a full disk is met before paying
        job, task = self.cell.job(self.number, self.timeout), self.cell.task
        conversation = task.conversation and task.conversation._replace(max_turns=self.max_turns)
        return job._replace(conversation=conversation, player=player_of(self.project, task))

    def save(self, answer: Answer) -> Record[Any]:
        reply, exchange = answer.result.reply, answer.result.exchange
        raw = reply.raw[:RAW_EXCERPT] if reply.ending == "flooded" else reply.raw
        return save_trial(
            self.project.store,
            self._inputs,
            answer.observation,
            answer.result.changes,
            ending=reply.ending,
            seconds=answer.result.seconds,
            sees=self.endpoint.tool.adapter.capabilities - {"cost", *reply.blind},
            offered=reply.offered,
            raw=raw.decode("utf-8", "surrogateescape"),
            installed=answer.result.installed,
            layout=answer.result.layout,
            masks=answer.result.masks,
            retried=len(find_failures(self.project.store, self.key)),
            earlier_changes=exchange.earlier_changes,
            user_calls=[call.to_json() for call in exchange.user_calls],
            worked=any(map(is_work, answer.result.changes)),
        ).record

    def failure_head(self, failure: Failure) -> TrialFailure:
        denied = bool(failure.result and failure.result.reply.denied)
        return TrialFailure(
            **dict(self._inputs), cause=failure.cause.detail, hung=failure.hung, denied=denied
        )

    def _describe(self) -> TrialInputs:
        cell, (tool, model) = self.cell, self.endpoint
        return TrialInputs(
            key=self.key,
            family=cell.family,
            number=self.number,
            prompt=self.project.redactor.text(cell.prompt),
            skills=sorted(cell.condition.skill_names),
            steering=[file.name for file in cell.condition.steering],
            stop_on=list(cell.stop_on),
            adapter=tool.name,
            tool=tool.digest,
            tool_version=tool.installed,
            model=model,
            epoch=self.project.settings.epoch,
            timeout=self.timeout,
            origin=cell.origin,
            setup=cell.saved_setup,
            edition=EDITION,
            **({"conversation": script} if (script := script_digest(cell.task)) else {}),
        )
