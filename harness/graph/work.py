"""The two paid actions. Each locks its key, looks again, and only then calls."""

from collections.abc import Callable
from typing import Any

from harness.adapters.executor import Job
from harness.errors import StoreError
from harness.execution.process import stopping
from harness.graph.calls import Answered, Caller, Failed, seconds_from
from harness.graph.specs import JudgmentSpec, Spec, TrialSpec
from harness.scoring.judge_prompt import judge_prompt
from harness.scoring.replies import parse_reply
from harness.store import facts, trials
from harness.store.judgments import save_judgment
from harness.store.locks import locked
from harness.store.records import Damaged
from harness.store.secrets import MASK
from harness.workspace.setup import Setup

HUNG = "it hung silently twice, and waits for a longer timeout or --retry-errors"
_RAW_EXCERPT = 256 * 1024  # of a failure or a flood


class Worker:
    def __init__(
        self, caller: Caller, *, retry_errors: bool = False, paying: Callable[[], None] = lambda: None
    ) -> None:
        self.caller, self.project, self.store = caller, caller.project, caller.project.store
        self._retry_errors, self._paying = retry_errors, paying
        self._judge_timeout = seconds_from("EVAL_JUDGE_TIMEOUT", 300)
        self._setups: dict[str, tuple[Setup, str]] = {}

    def make(self, spec: Spec) -> None:
        """Afterwards `spec` is found or has a cause. A failure is data, so it stops nothing that follows."""
        if spec.find() or spec.cause:
            return
        try:
            spec.cause = self._trial(spec) if isinstance(spec, TrialSpec) else self._judgment(spec)
        except StoreError as error:
            spec.cause = self.store.failure = self.store.failure or str(error)
        except Damaged as error:
            spec.cause = str(error)

    def _trial(self, spec: TrialSpec) -> str | None:
        agent, store, group = self.project.agent, self.store, spec.origin["definition"]
        if not self._retry_errors and trials.hung_twice(store, spec.key, spec.timeout):
            return HUNG
        with locked(store, spec.key, stopping):
            if spec.find():
                return None
            if refusal := self.caller.refusal(agent, "agent", group):
                return refusal
            self._paying()
            setup, setup_digest = self._setup(spec)
            skills = spec.condition.skill_names
            job = Job(
                "agent", spec.prompt, agent.model, spec.timeout, spec.number, skills, spec.stop_on, setup
            )
            result = self.caller.call(
                agent, job, group, failed_before=lambda: bool(trials.failures(store, spec.key))
            )
            head = self._head(spec) | {"setup": setup_digest}
            if isinstance(result, Failed):
                return self._failure(head, result)
            observation, (reply, changes, seconds) = result
            head |= {
                "ending": reply.ending,
                "seconds": seconds,
                "sees": sorted(agent.tool.adapter.capabilities - {"cost", *reply.blind}),
                "offered": reply.offered,
            }
            raw = (reply.raw[:_RAW_EXCERPT] if reply.ending == "flooded" else reply.raw).decode(
                "utf-8", "surrogateescape"
            )
            if MASK in raw or any(MASK in (change.preview or "") for change in changes):
                head["redacted"] = True
            same = raw.rstrip("\n") == observation.answer
            spec.found = trials.save_trial(store, head, observation, changes, None if same else raw)
            spec.made = True
        return None

    def _setup(self, spec: TrialSpec) -> tuple[Setup, str]:
        if spec.family not in self._setups:
            tool = self.project.agent.tool
            facts.save_tool_version(self.store, tool.digest, tool.installed or "")
            setup = Setup.of(tool.adapter, spec.condition, spec.fixture)
            self._setups[spec.family] = setup, setup.save(self.store)
        return self._setups[spec.family]

    def _head(self, spec: TrialSpec) -> dict[str, Any]:
        tool, model = self.project.agent
        return {
            "key": spec.key,
            "family": spec.family,
            "number": spec.number,
            "prompt": self.project.redactor.text(spec.prompt),
            "skills": sorted(spec.condition.skill_names),
            "steering": [file.name for file in spec.condition.steering],
            "stop_on": list(spec.stop_on),
            "adapter": tool.name,
            "tool": tool.digest,
            "tool_version": tool.installed,
            "model": model,
            "epoch": self.project.settings.epoch,
            "timeout": spec.timeout,
            "origin": spec.origin,
        }

    def _judgment(self, spec: JudgmentSpec) -> str | None:
        if (trial := spec.trial.find()) is None:
            return "there is no trial to judge"
        store, (tool, model), group = self.store, spec.seat.endpoint, spec.trial.origin["definition"]
        if refusal := tool.absent() and self.caller.refusal(spec.seat.endpoint, "judge", group):
            return refusal
        expectations = len(spec.rubric.expectations)

        def unreadable(answered: Answered) -> str | None:
            if answered.done.reply.ending != "finished":
                return f"its reply was cut short ({answered.done.reply.ending})"
            return None if parse_reply(answered.observation.answer) else "its reply ends in no valid SCORE"

        with locked(store, key := spec.key, stopping):
            if spec.find():
                return None
            if refusal := self.caller.refusal(spec.seat.endpoint, "judge", group):
                return refusal
            self._paying()
            prompt = judge_prompt(self.project.template, spec.rubric, *trial.load(), trial.cut_short)
            result = self.caller.call(
                spec.seat.endpoint,
                Job("judge", prompt, model, self._judge_timeout),
                group,
                failed_before=lambda: bool(trials.failures(store, key)),
                reject=unreadable,
            )
            head: dict[str, Any] = {"judge": spec.seat.name, "adapter": tool.name, "model": model}
            if isinstance(result, Failed):
                return self._failure({"key": key, "trial": trial.key, **head}, result)
            observation = result.observation
            grade = parse_reply(observation.answer, expectations)
            assert grade
            head |= grade._asdict() | {"usage": list(observation.usage), "seconds": result.done.seconds}
            head["reported_model"] = observation.model
            spec.found, spec.made = save_judgment(store, key, trial, head, observation.answer), True
        return None

    def _failure(self, head: dict[str, Any], failed: Failed) -> str:
        if failed.done:
            raw = failed.done.reply.raw[-_RAW_EXCERPT:].decode("utf-8", "surrogateescape")
            trials.save_failure(self.store, {**head, "cause": failed.cause, "hung": failed.hung}, raw)
        return failed.cause[:1000]
