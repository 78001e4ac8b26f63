"""A condition's components together, as one agent is given them."""

from dataclasses import replace

from harness.files import prefixes
from harness.suite.components.kinds import (
    AllSteering,
    Component,
    HostedPlugin,
    Installation,
    PluginWithoutServers,
    WholeSkill,
    merged,
    plugin_settings,
)
from harness.suite.components.placing import Host, agents_folder, plugins_folder
from harness.suite.model import Condition, Fixture
from harness.wording import first_few


def components_of(condition: Condition) -> tuple[Component, ...]:
    bundled = {skill for plugin in condition.plugins for skill in plugin.skills}
    skills = (WholeSkill(one, condition.plugin_servers) for one in condition.skills if one not in bundled)
    plugins = (one if condition.plugin_servers else PluginWithoutServers(one) for one in condition.plugins)
    return (*skills, *plugins, AllSteering(condition.steering))


def lay_out(condition: Condition, host: Host) -> Installation:
    """Its components as one installation, with one manifest for each plugin that the agent is to load."""
    layout = merged(component.install(host) for component in components_of(condition))
    by_name: dict[str, HostedPlugin] = {}
    for one in layout.hosted:
        known = by_name.get(one.plugin.name, one)
        skills = tuple(dict.fromkeys((*known.skills, *one.skills)))
        by_name[one.plugin.name] = HostedPlugin(
            one.plugin, skills, known.parts | one.parts, known.whole or one.whole
        )
    for name, hosted in by_name.items():
        root = f"{plugins_folder(host)}/{name}"
        layout.files |= {f"{root}/{path}": file for path, file in plugin_settings(hosted).items()}
    layout.linked = {path: file for path, file in layout.linked.items() if path not in layout.files}
    return layout


def around(layout: Installation, fixture: Fixture | None, host: Host) -> Installation:
    """The layout without the linked files that could replace some of a task's input in this condition alone."""
    if not fixture or not layout.linked:
        return layout
    folders = {folder for path in fixture.files for folder in prefixes(path)}

    def is_taken(path: str) -> bool:
        if path in folders or not fixture.files.keys().isdisjoint(prefixes(path)):
            return True
        if fixture.repo:  # it is cloned there, and nobody knows yet what it holds
            return path.startswith("project/")
        return bool(fixture.install) and not path.startswith(f"{agents_folder(host)}/")

    if not (taken := sorted(filter(is_taken, layout.linked))):
        return layout
    lost = [path for path in taken if fixture.files.get(path) != layout.linked[path]]
    obstacles = [f"the linked {first_few(lost)} would replace the task's own files"] if lost else []
    linked = {path: file for path, file in layout.linked.items() if path not in taken}
    return replace(layout, linked=linked, obstacles=[*layout.obstacles, *obstacles])
