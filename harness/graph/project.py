"""A project, opened: its suite, store, tools and panel. Opening one starts nothing and writes nothing."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from harness.adapters import registry
from harness.adapters.executor import Executor, LocalExecutor
from harness.execution.sandbox import Sandbox
from harness.execution.temp_dirs import TempDirs
from harness.graph.tools import Endpoint, Judge, Tool
from harness.hashing import digest
from harness.scoring import judge_prompt
from harness.scoring.checker import Checker
from harness.scoring.panel import family_of
from harness.store import facts
from harness.store.locks import locked
from harness.store.secrets import Redactor
from harness.store.store import Store
from harness.suite.loading import Suite, load_suite
from harness.suite.model import Fixture
from harness.suite.settings import CACHE, JudgeConfig, Settings
from harness.workspace.fixtures import FixtureError, Fixtures, is_commit


class Project:
    """With `pinning`, a fixture's branch is pinned in the store when it is first resolved."""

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
        self.template = settings.template or judge_prompt.BUILT_IN
        self.temp_dirs = TempDirs(settings.root)
        self.fixtures = Fixtures(settings.root, settings.results / CACHE / "fixtures", self.temp_dirs)
        self.known_commits: dict[str, str] = {}  # by pin key: from a run folder, for a store that has no pin
        self.commits: dict[str, str] = {}  # by pin key: those in use
        self.lost_calls: dict[str, int] = {}  # on a cluster: how many were "lost", and "repeated"
        self._skill_folders, self._pinning, self._refresh = skill_folders, pinning, refresh
        self._tools: dict[tuple[str, bool], Tool] = {}
        self._pinned: dict[Fixture, Fixture | FixtureError] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.temp_dirs.close()
        if self.settings.results.is_dir():
            self.settings.memo.save()

    @cached_property
    def suite(self) -> Suite:
        return load_suite(self.settings, self._skill_folders)

    @cached_property
    def redactor(self) -> Redactor:
        configs = self.settings.adapters.values()
        variables = [*os.environ.items(), *(pair for config in configs for pair in config.env.items())]
        return Redactor(variables, filter(None, (config.api_key_env for config in configs)))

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
        """Assign another before the first use of a tool to have calls made elsewhere."""
        return LocalExecutor(self.store, self.temp_dirs, self.fixtures, self.redactor, self.sandbox)

    def checker(self, *, execute: bool = True) -> Checker:
        return Checker(
            self.store, self.temp_dirs, self.fixtures, self.redactor, execute=execute, sandbox=self.sandbox
        )

    def tool(self, name: str, model: str | None = None) -> Tool:
        """Once any `model` is named, the default in the user's own settings is no part of the tool."""
        config = self.settings.adapters[name]
        if (key := (name, bool(model or config.model))) not in self._tools:
            adapter = registry.create(replace(config, model=config.model or model))
            self._tools[key] = Tool(adapter, self.store, self.executor)
        return self._tools[key]

    def endpoint(self, name: str, model: str | None) -> Endpoint:
        return Endpoint(self.tool(name, model), model or self.settings.adapters[name].model)

    @cached_property
    def agent(self) -> Endpoint:
        return self.endpoint(self.settings.adapter, self.settings.model)

    @cached_property
    def judges(self) -> tuple[Judge, ...]:
        """With no judges set, the agent's own adapter judges alone."""
        settings = self.settings
        taken: Counter[tuple[str, str | None]] = Counter()
        seats = []
        for judge in settings.judges or (JudgeConfig(settings.adapter, settings.adapter, self.agent.model),):
            tool, model = self.endpoint(judge.tool, judge.model)
            family = judge.family or family_of(tool.adapter.config.type, model)
            # The same judge seated twice is asked twice; one reply must not pass for two.
            key = digest([tool.digest, model, taken[tool.digest, model]])
            taken[tool.digest, model] += 1
            seats.append(Judge(judge.name, Endpoint(tool, model), family, key))
        return tuple(seats)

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

    def _commit(self, fixture: Fixture) -> str:
        key = facts.pin_key(fixture.repo, fixture.commit)
        if key not in self.commits:
            pin = facts.find_pin(self.store, key)
            commit = pin.head["commit"] if pin else self.known_commits.get(key)
            if self._refresh or commit is None:
                commit = self.fixtures.resolve(fixture)
            if self._pinning and not (pin and pin.head["commit"] == commit):
                with locked(self.store, key):
                    raced = None if self._refresh else facts.find_pin(self.store, key)
                    commit = (raced or facts.save_pin(self.store, key, commit)).head["commit"]
            self.commits[key] = commit
        return self.commits[key]
