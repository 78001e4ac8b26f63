"""What a row says of its conditions' components, file by file."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from harness.graph.project import Project
from harness.hashing import short
from harness.suite.mcp.servers import Server
from harness.suite.model import Definition, Steering
from harness.suite.skills import Skill


def folder_labels(definition: Definition) -> dict[Skill, str]:
    """What each skill's and plugin's folder goes by: a skill's name, or the path where two share that."""
    skills = {skill for condition in definition.conditions for skill in condition.skills}
    uses = Counter(name for name, _ in {(skill.name, skill.real_path) for skill in skills})
    plugins = {one.folder for condition in definition.conditions for one in condition.plugins}
    labels = {skill: skill.name if uses[skill.name] == 1 else skill.shown for skill in skills}
    return {folder: f"plugin {folder.shown}" for folder in plugins} | labels


def _steering_labels(definition: Definition) -> dict[Steering, str]:
    files = {file for condition in definition.conditions for file in condition.steering}
    uses = Counter(name for name, _ in {(file.name, file.text) for file in files})
    return {file: file.name if uses[file.name] == 1 else file.path for file in files}


def condition_inputs(definition: Definition) -> list[list[Any]]:
    """Which condition holds which components."""
    folders, steering = folder_labels(definition), _steering_labels(definition)
    return [
        [
            condition.name,
            sorted(folders[skill] for skill in condition.skills),
            [steering[file] for file in condition.steering],
            *(folders[plugin.folder] for plugin in condition.plugins),
        ]
        for condition in definition.conditions
    ]


def server_inputs(servers: Iterable[Server]) -> dict[str, str]:
    """A digest of each MCP server as it is written, and of each of its files."""
    return {
        f"server {server.offered_as}{path and ': '}{path}": value[:12]
        for server in servers
        for path, value in server.digests.items()
    }


def component_inputs(project: Project, definition: Definition) -> dict[str, str]:
    """A digest for each file that a condition installs, and for each other way in which it reaches the agent."""
    labels = folder_labels(definition)
    parts = {f"steering/{label}": short(file.text) for file, label in _steering_labels(definition).items()}
    for condition in definition.conditions:
        adapter = project.endpoint(*condition.agent).tool.adapter
        own = ((skill, skill.digests) for skill in condition.skills)
        for folder, digests in (*own, *adapter.layout(condition).extras.items()):
            for path, value in digests.items():
                parts[f"{labels[folder]}{' ' if path.startswith('(') else '/'}{path}"] = value[:12]
        parts |= {f"{condition.name}'s {name}": x for name, x in server_inputs(condition.servers).items()}
        prompts, unprompted = [task.prompt for task in definition.tasks], definition.kind == "activation"
        sent = [adapter.prompt_for(prompt, condition, unprompted=unprompted) for prompt in prompts]
        if calls := {
            new.removesuffix(old).split()[0] for old, new in zip(prompts, sent, strict=True) if new != old
        }:
            parts[f"the call by name in the prompts of {condition.name}"] = short(sorted(calls))
    return dict(sorted(parts.items()))
