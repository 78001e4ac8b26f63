"""What a case tests: its plugins, or the skill in whose folder it lies."""

import os
import posixpath
from functools import cached_property
from pathlib import Path

from harness.files import Files, is_inside, prefixes
from harness.suite.components.finding import skills_in
from harness.suite.components.kinds import WholePlugin
from harness.suite.definitions import Library
from harness.suite.model import Agent, Condition
from harness.suite.plugin_evals.finding import NO_CASES, PROMPT, SETTINGS, is_case
from harness.suite.plugin_evals.reading import WrittenCase
from harness.suite.plugins import Plugin, plugin_at
from harness.suite.skills import folders_up_from, skill_file

WITH = "with-plugin"


class PluginWithoutCases(WholePlugin):
    """A whole plugin, less its cases and their mocks, whatever their folder is called."""

    @cached_property
    def _rest(self) -> Files:
        files = super()._rest
        marked = {posixpath.dirname(path) for path in files if posixpath.basename(path) in (PROMPT, SETTINGS)}
        cases = {folder for folder in marked if is_case(self.folder.path / folder)}
        beside = {f"{above}/{name}" for case in cases for above in prefixes(case) for name in NO_CASES}
        return {path: file for path, file in files.items() if (cases | beside).isdisjoint(prefixes(path))}


def enclosing_plugin(case: Path) -> Plugin | None:
    """The nearest plugin around a case, within its repository. Raises InputError for a malformed manifest."""
    above = folders_up_from(case.parent)
    marked = [folder for folder in above if os.path.isdir(folder / ".claude-plugin")]
    found = next(filter(None, (plugin_at(folder, marked) for folder in above if marked)), None)
    # A marketplace may list several plugins in one folder, and nothing says which the case is about.
    return (
        Plugin(found.path, {}) if found and found.listed_only and (found.path / "skills").is_dir() else found
    )


class Treatments:
    """Makes the condition that cases test. A plugin is one object, however many cases name it."""

    def __init__(self, library: Library) -> None:
        self._library = library
        self._whole: dict[Path, WholePlugin] = {}

    def of(self, case: WrittenCase, enclosing: Plugin | None, top: Path, agent: Agent) -> Condition:
        """`top` is the folder that holds the case's suite, or else its plugin's."""
        folders = (
            [top] if case.keys.plugins is None else [self._named(case, n, top) for n in case.keys.plugins]
        )
        plugins, skills = [], []
        for folder in folders:
            plugin = (
                enclosing if enclosing and enclosing.path == folder else plugin_at(folder, folder.parents)
            )
            if not plugin and skill_file(folder):
                skills.append(self._library.skills.at(folder))
            elif plugin or (folder / "skills").is_dir():
                plugins.append(self._as_whole(plugin or Plugin(folder, {})))
            elif not case.keys.plugins:
                cause = "no plugin or skill lies around this case. Name its folder, as in plugins: [../..]"
                raise case.remark("plugins", cause)
            else:
                raise case.remark("plugins", f"plugins: {self._library.settings.shown(folder)} is no plugin.")
        held = (*skills, *(skill for plugin in plugins for skill in plugin.skills))
        for skill in (skill for skill in held if case.folder.is_relative_to(skill.path)):
            inner = case.folder.relative_to(skill.path).as_posix()
            if any(path.startswith(f"{inner}/") for path in skill.files):
                cause = f"the agent would get this case as a part of {skill.name}. Move it into evals/."
                raise case.remark("name", cause)
        # The prompt is sent as it is written, so no skill is called by name for it.
        return Condition(
            WITH, held, agent=agent, plugins=tuple(plugins), incidental=held, plugin_servers=False
        )

    def _named(self, case: WrittenCase, name: str, top: Path) -> Path:
        folder = Path(os.path.normpath(case.folder / name))
        if not folder.is_dir():
            raise case.remark("plugins", f'plugins: there is no folder "{name}", seen from the case\'s.')
        repository = next((one for one in top.parents if os.path.exists(one / ".git")), top)
        if not any(is_inside(folder, one) for one in (repository, self._library.settings.root)):
            raise case.remark("plugins", f'plugins: "{name}" lies outside the project.')
        return folder

    def _as_whole(self, plugin: Plugin) -> WholePlugin:
        if plugin.path not in self._whole:
            skills, top = self._library.skills, plugin.path
            real = Plugin(top.resolve(), plugin.manifest, listed_only=plugin.listed_only)
            held = map(skills.at, skills_in(plugin, top))
            self._whole[top] = PluginWithoutCases(real, skills.at(top), held)
        return self._whole[plugin.path]
