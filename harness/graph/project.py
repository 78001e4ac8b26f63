"""A project, opened: its suite, store, tools and panel. Opening one starts nothing and writes nothing."""

import contextlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from harness.adapters import registry
from harness.adapters.executor import Executor
from harness.adapters.local_executor import LocalExecutor
from harness.execution.cancellation import Cancellation
from harness.execution.process import seconds_from
from harness.execution.receipts import Receipts
from harness.execution.sandbox import Sandbox
from harness.execution.temp_dirs import TempDirs
from harness.graph.memo import Memo
from harness.graph.tools import Endpoint, Judge, Tool
from harness.scoring import judging
from harness.scoring.checker import Checker
from harness.scoring.panel import model_family
from harness.store import rescue
from harness.store.heirs import RubricHeirs
from harness.store.locks import in_use, locked
from harness.store.secrets import Redactor
from harness.store.store import Record, Store
from harness.store.trials import Trial
from harness.store.versions import find_pin, pin_key, save_pin
from harness.suite.adapter_config import CLIS
from harness.suite.loading import Suite, load_suite
from harness.suite.model import Definition, Fixture, Rubric
from harness.suite.settings import CACHE, Settings
from harness.workspace.fixtures import FixtureError, Fixtures, is_commit

if TYPE_CHECKING:
    from harness.scoring.evidence.prompt import Evidence


class Waits(NamedTuple):
    """The seconds that the environment allows for calls that no definition times."""

    probe_timeout: float
    judge_timeout: float
    backoff: float  # before the first retry


class Project:
    """One command's view of a project. With `pinning`, a fixture's branch is pinned when it is first resolved."""

    def __init__(
        self,
        settings: Settings,
        skill_folders: Sequence[Path] = (),
        *,
        pinning: bool = False,
        refresh: bool = False,
    ) -> None:
        self.settings = settings
        self.store = Store(settings.results / "store", settings.shown(settings.results / "store"))
        self.template = settings.template or judging.BUILT_IN
        self.cancellation = Cancellation()
        self.temp_dirs = TempDirs(settings.root)
        self.receipts = Receipts(self.temp_dirs)
        self.fixtures = Fixtures(settings.root, settings.results / CACHE / "fixtures", self.temp_dirs)
        self.memo = Memo(settings.results / CACHE / "judgments.json")
        self.rubric_heirs = RubricHeirs(self.store, claiming=pinning)
        self.known_commits: dict[str, str] = {}  # by pin key: from a run folder, for a store that has no pin
        self.commits: dict[str, str] = {}  # by pin key: those in use
        self.refresh_judgments = False  # whether a judgment of other evidence than today's is made again
        self.lost_calls: dict[str, int] = {}  # on a cluster: how many were "lost", and "repeated"
        self.evidence = lru_cache(maxsize=4)(self._evidence)  # a panel's judges ask one after another
        self._skill_folders, self._pinning, self._refresh = skill_folders, pinning, refresh
        self._tools: dict[tuple[str, str | None], Tool] = {}
        self._pinned: dict[Fixture, Fixture | FixtureError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.temp_dirs.close()

    @contextlib.contextmanager
    def working(self, warn: Callable[[str], None]) -> Iterator[None]:
        """Hold the project for work that starts programs or writes to the store, and tidy up after earlier runs."""
        with self, self.cancellation.active(), in_use(self.store):
            self.temp_dirs.clear_leftovers()
            try:
                rescue.file_kept(self.store.root)
            except OSError as error:
                self.store.failure = str(self.store.unwritable(error))
                warn(f"results of an earlier run still wait in the temporary folder: {self.store.failure}")
            try:
                yield
            except BaseException:  # such as Ctrl-C in a program that uses the API
                self.cancellation.cancel()
                raise
            self.memo.save()

    @cached_property
    def waits(self) -> Waits:
        return Waits(
            seconds_from("EVAL_PROBE_TIMEOUT", 30),
            seconds_from("EVAL_JUDGE_TIMEOUT", 300),
            seconds_from("EVAL_RETRY_BACKOFF", 1),
        )

    @cached_property
    def suite(self) -> Suite:
        return load_suite(self.settings, self._skill_folders)

    @cached_property
    def redactor(self) -> Redactor:
        own = (pair for config in self.settings.adapters.values() for pair in config.env.items())
        return Redactor([*os.environ.items(), *own], registry.secret_variables(self.settings))

    @cached_property
    def sandbox(self) -> Sandbox | None:
        settings = self.settings
        if settings.sandbox == "none":
            return None
        folders = settings.root, settings.definitions, settings.fixtures, settings.steering, settings.results
        # A repository around the project holds the criteria once more, in its history.
        histories = [folder / ".git" for folder in settings.root.parents if (folder / ".git").is_dir()]
        hidden = [*folders, *histories, *settings.skills, *self._skill_folders]
        return Sandbox(settings.sandbox_network, hidden, self.temp_dirs)

    @cached_property
    def executor(self) -> Executor:
        """Where calls are made: on this machine, unless another is assigned before the first use of a tool."""
        return LocalExecutor(
            self.store, self.temp_dirs, self.fixtures, self.redactor, self.sandbox, self.receipts
        )

    def checker(self, *, execute: bool = True, retry_failed: bool = False) -> Checker:
        parts = self.store, self.temp_dirs, self.fixtures, self.redactor
        types = {name: config.type for name, config in self.settings.adapters.items()}
        return Checker(
            *parts, execute=execute, retry_failed=retry_failed, sandbox=self.sandbox, adapter_types=types
        )

    def tool(self, name: str, model: str | None = None) -> Tool:
        """The adapter of this name. Once any `model` is named, the user's default model is no part of it."""
        config = self.settings.adapters[name]
        if (key := (name, model or config.model)) not in self._tools:
            self._tools[key] = Tool(
                registry.create(config, model), self.store, self.executor, claiming=self._pinning
            )
        return self._tools[key]

    def endpoint(self, name: str, model: str | None) -> Endpoint:
        return Endpoint(self.tool(name, model), model or self.settings.adapters[name].model)

    @cached_property
    def agent(self) -> Endpoint:
        """The agent that the settings and flags choose, which is the one that conditions are given."""
        return self.endpoint(self.settings.adapter, self.settings.model)

    @cached_property
    def judges(self) -> tuple[Judge, ...]:
        """The panel. With no judges set, the agent's own adapter judges alone."""
        if not self.settings.judges:
            return (self._own_judge(),)
        taken: Counter[tuple[str, str | None]] = Counter()
        judges = []
        for config in self.settings.judges:
            tool, model = endpoint = self.endpoint(config.tool, config.model)
            family = config.family or model_family(model, tool.adapter.family)
            judges.append(Judge.of(config.name, endpoint, family, taken[tool.digest, model]))
            taken[tool.digest, model] += 1
        return tuple(judges)

    @cached_property
    def writer(self) -> Endpoint:
        """The model that drafts cases and descriptions, and plays a simulated user."""
        chosen = self.settings.writer
        return self.endpoint(chosen.tool, chosen.model) if chosen else self.judges[0].endpoint

    def _own_judge(self) -> Judge:
        """The agent's adapter as a judge. It keeps its model under `--model`, if it has one without that flag."""
        name, model = self.settings.adapter, self.settings.settings_model
        config = self.settings.adapters[name]
        own = self.endpoint(name, model) if model or config.model or config.type in CLIS else self.agent
        judge, former = (
            Judge.of(name, one, model_family(one.model, one.tool.adapter.family), 0)
            for one in (own, self.agent)
        )
        if own == self.agent:
            return judge
        return judge._replace(former_digests=(*judge.former_digests, former.digest, *former.former_digests))

    def sight(self, judge: Judge) -> judging.Sight:
        adapter, budget = judge.endpoint.tool.adapter, self.settings.evidence_budget
        return judging.Sight(min(budget, adapter.most_prompt_chars or budget), adapter.sees_images)

    def _evidence(self, trial: Record[Any], rubric: Rubric, sight: judging.Sight) -> "Evidence":
        from harness.scoring.evidence.prompt import judge_evidence

        return judge_evidence(Trial(trial), rubric, self.template, sight, self.redactor.text)

    def judges_for(self, definition: Definition) -> tuple[Judge, ...]:
        """The panel, or nobody for a definition that has only checks."""
        return self.judges if any(task.judged or task.voted for task in definition.tasks) else ()

    def families_for(self, definition: Definition) -> dict[str, str]:
        """The model family of each of the definition's judges."""
        return {judge.name: judge.family for judge in self.judges_for(definition)}

    def pinned(self, fixture: Fixture) -> Fixture:
        """The fixture with a commit in place of its branch. Raises FixtureError."""
        if not fixture.repo or is_commit(fixture.commit):
            return fixture
        if fixture not in self._pinned:
            try:
                self._pinned[fixture] = replace(fixture, commit=self._commit(fixture))
            except FixtureError as error:
                self._pinned[fixture] = FixtureError(self.redactor.text(str(error)))
        if isinstance(found := self._pinned[fixture], FixtureError):
            raise found
        return found

    def pinned_offline(self, fixture: Fixture) -> Fixture | None:
        """The fixture at its pinned commit, or None if only its repository could say which that is."""
        unpinned = fixture.repo and not is_commit(fixture.commit)
        if unpinned and not find_pin(self.store, pin_key(fixture.repo, fixture.commit)):
            return None
        return self.pinned(fixture)

    def _commit(self, fixture: Fixture) -> str:
        key = pin_key(fixture.repo, fixture.commit)
        if key not in self.commits:
            pin = find_pin(self.store, key)
            commit = pin.head.commit if pin else self.known_commits.get(key)
            if self._refresh or commit is None:
                commit = self.fixtures.resolve(fixture)
            if self._pinning and not (pin and pin.head.commit == commit):
                with locked(self.store, key, self.cancellation):
                    raced = None if self._refresh else find_pin(self.store, key)
                    commit = (raced or save_pin(self.store, key, commit)).head.commit
            self.commits[key] = commit
        return self.commits[key]
