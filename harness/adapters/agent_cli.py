"""The base class of the built-in CLIs: what they inherit, whose model they call, and when we were in the way."""

import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from harness.adapters.helpers.obstacles import Obstacle
from harness.adapters.helpers.user_state import public_part
from harness.adapters.program import ProgramAdapter
from harness.adapters.protocol import Reply, Request
from harness.hashing import digest
from harness.store.records import Damaged
from harness.store.setups import SetupManifest
from harness.store.trials import Trial
from harness.trace.fields import Record, decoded, text
from harness.trace.skill_loads import has_loaded, names_skill
from harness.trace.tree import Event

_START = re.compile(r'^.*"(?:sub)?type": ?"init".*', re.M)


class AgentCli(ProgramAdapter):
    """A built-in CLI. Variables are named by patterns, as in `CLAUDE_*`."""

    own_variables: tuple[str, ...] = ()  # those that steer it; it inherits only the next two kinds
    login_variables: tuple[str, ...] = ()  # they reach the provider and change no answer
    choice_variables: tuple[str, ...] = ()  # they choose the model or the provider, and so enter the key
    model_flags: tuple[str, ...] = ("--model", "-m")  # with which `args` choose the model
    project_settings: tuple[str, ...] = ()  # the files in which a fixture can choose the model
    obstacle_signs: tuple[str, ...] = ()  # a record with none of these words shows no obstacle

    def inherits(self, name: str) -> bool:
        allowed = (*self.login_variables, *self.choice_variables, *self.model_variables, *self.config.key_env)
        return not matches(name, self.own_variables) or matches(name, allowed)

    def configured_variables(self) -> Record:
        """The variables that the user's own settings or `.env` give it."""
        return {}

    def effective(self, name: str) -> str:
        """A variable as the CLI ends up with it."""
        return self.variable(name) or str(self.configured_variables().get(name) or "")

    def choices(self) -> Record:
        """What chooses the model and the provider, beyond `model_variables` and `user_choices`."""
        names = {*self._inherited, *self.configured_variables()} - self.config.env.keys()
        choosing = (name for name in names if matches(name, self.choice_variables))
        return {name: public_part(self.effective(name)) for name in choosing}

    def identity(self) -> dict[str, Any]:
        choices = {name: value for name, value in self.choices().items() if value}
        return super().identity() | ({"choices": digest(choices)} if choices else {})

    def former_identities(self) -> list[dict[str, Any]]:
        former = super().identity()
        return [] if "key_env" in former else [former]

    def own_model(self) -> str | None:
        """The model that the user's settings choose, as a trace would name it, where that is known."""
        return None

    def is_model(self, answered: str, chosen: str) -> bool:
        """Whether `answered` may be the model `chosen`. Either name may add a provider or a date."""
        return chosen.lower() in answered.lower() or answered.lower() in chosen.lower()

    def other_model(self, answered: str | None, model: str | None) -> str | None:
        return self._not_own(answered) if answered and not self._is_own(answered, model) else None

    def _not_own(self, answered: str) -> str:
        return f"it was answered by {answered}, and your own model is {self._chosen}"

    def _is_own(self, answered: str, model: str | None) -> bool:
        return bool(model) or not self._chosen or self.is_model(answered, self._chosen)

    @cached_property
    def _chosen(self) -> str | None:
        return None if self.passes(*self.model_flags) else self.own_model()

    def passes(self, *flags: str) -> bool:
        """Whether the adapter's own command or `args` have one of these flags, or of these `key=value` keys."""
        wrapped = (word for word in self.config.command[1:] if len(word) > 2)  # `python -m` is not its flag
        words = (*wrapped, *self.config.args)
        return any(re.match(rf"{re.escape(flag)}\s*(=|$)", word) for flag in flags for word in words)

    def obstacle(self, events: Iterable[Event], raw: str) -> Obstacle | None:
        """The first way in which the harness stood in an agent's way, if a trace and its output show one."""
        return None

    def call(self, request: Request) -> Reply:
        reply = super().call(request)
        # An activation trial that shows its load has its answer, whatever else happened in it.
        if reply.error or request.role == "judge" or has_loaded(reply.events, request.stop_on):
            return reply
        if found := self.obstacle(reply.events, reply.raw.decode("utf-8", "replace")):
            error = f"{self.name}: {found.cause}. {found.cure}"
            return replace(reply, error=error, permanent=True, denied=found.denied)
        return reply

    def fault_in_record(self, trial: Trial, model: str | None) -> str | None:
        answered = trial.head.reported_model or ""
        # A gateway, or the CLI itself, may have another name for the model that was asked for.
        other = answered and not (self._is_own(answered, model) or self._is_own(_asked_for(trial), model))
        if other and not self._fixture_chooses(trial):
            return self._not_own(answered)
        decided = any(names_skill(trial.head.loaded, one) for one in getattr(trial.head, "stop_on", ()))
        if decided or not trial.head.calls or not trial.mentions(*self.obstacle_signs):
            return None
        found = self.obstacle(trial.load()[0].events, trial.record.part("raw") or "")
        return found.cause if found else None

    def _fixture_chooses(self, trial: Trial) -> bool:
        """Whether the trial's fixture has settings that name a model, which comes before the user's."""
        store = trial.record.store
        try:
            fixture = SetupManifest.load(store, trial.head.setup or "").fixture
            files = fixture.files if fixture else {}
            return any(
                b'"model"' in store.blob(files[name][0]) for name in self.project_settings if name in files
            )
        except Damaged:
            return False


def _asked_for(trial: Trial) -> str:
    """The model that a stored trial's stream announced at its start, or else the one that answered."""
    start = _START.search(trial.record.part("raw") or "")
    return text(decoded(start and start[0]), "model") or trial.head.reported_model or ""


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern.upper()) for pattern in patterns)
