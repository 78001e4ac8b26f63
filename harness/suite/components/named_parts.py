"""Which of its plugin's agents, commands, hooks and MCP servers a skill's text calls for."""

import json
import re
from dataclasses import dataclass

from harness.suite.plugins import Plugin


@dataclass(frozen=True)
class Parts:
    """Some of a plugin's parts. Agents and commands are the paths of their files, and servers are names."""

    agents: frozenset[str] = frozenset()
    commands: frozenset[str] = frozenset()
    servers: frozenset[str] = frozenset()
    hooks: bool = False

    @classmethod
    def of(cls, plugin: Plugin) -> "Parts":
        agents, commands = frozenset(plugin.agents.values()), frozenset(plugin.commands.values())
        return cls(agents, commands, frozenset(plugin.servers), bool(plugin.hooks))

    @property
    def paths(self) -> frozenset[str]:
        return self.agents | self.commands

    def __bool__(self) -> bool:
        return bool(self.paths or self.servers or self.hooks)

    def __or__(self, other: "Parts") -> "Parts":
        agents, commands = self.agents | other.agents, self.commands | other.commands
        return Parts(agents, commands, self.servers | other.servers, self.hooks or other.hooks)

    def __sub__(self, other: "Parts") -> "Parts":
        agents, commands = self.agents - other.agents, self.commands - other.commands
        return Parts(agents, commands, self.servers - other.servers, self.hooks and not other.hooks)

    def in_words(self, plugin: Plugin) -> str:
        groups = {
            "agent": [name for name, path in plugin.agents.items() if path in self.agents],
            "command": [f"/{name}" for name, path in plugin.commands.items() if path in self.commands],
            "MCP server": sorted(self.servers),
        }
        named = [f"{kind}{'s' * (len(of) > 1)} {', '.join(of)}" for kind, of in groups.items() if of]
        return " and ".join([*named, *(["hooks"] if self.hooks else [])])


def parts_named(text: str, plugin: Plugin, skill: str, *, uses_plugin: bool) -> Parts:
    """The parts that a document of this skill names. `uses_plugin` says that it needs others already."""

    def says(name: str, *patterns: str) -> bool:
        word = rf"(?<![\w-]){re.escape(name)}(?![\w-])"
        full = rf"(?<![\w-]){re.escape(plugin.name)}:NAME"
        return name in text and any(re.search(one.replace("NAME", word), text) for one in (full, *patterns))

    near = r"(?i)\bNAME\b[^\n.]{0,30}\bMCP|\bMCP[^\n.]{0,30}\bNAME\b|\bNAME\W{1,3}(server|tools?)\b"
    # A name like "review" is also a word, so it counts only where the text sets it apart.
    as_agent = (r"[`*\"'@]NAME[`*\"']", r"(?i)NAME (sub-?)?agent|agent(_type)?\W{1,4}NAME")
    agents = [p for name, p in plugin.agents.items() if says(name, *as_agent, *["NAME"] * ("-" in name))]
    if skill in plugin.agents and not says(skill, as_agent[1]):  # it speaks of itself
        agents = [path for path in agents if path != plugin.agents[skill]]
    commands = [
        p
        for name, p in plugin.commands.items()
        if name != skill and says(name, r"(?<![\w./}])/NAME(?![./]\w)")
    ]
    servers = [
        name
        for name in plugin.servers
        if re.search(rf"mcp__(plugin_[\w-]+_)?{re.escape(name)}", text)
        or (name.lower() in text.lower() and re.search(near.replace("NAME", re.escape(name)), text))
        or (len(plugin.servers) == 1 and uses_plugin and "MCP" in text)
    ]
    hooks = bool(plugin.hooks) and _needs_hooks(text, plugin, skill, uses_plugin)
    return Parts(frozenset(agents), frozenset(commands), frozenset(servers), hooks)


def _needs_hooks(text: str, plugin: Plugin, skill: str, uses_plugin: bool) -> bool:
    """Whether the hooks name the skill, or the text speaks of them and not of React's or git's."""
    settings = json.dumps(plugin.hooks)
    if re.search(rf"(?<![\w-]){re.escape(skill)}[/\\\"]", settings):
        return True
    lines = [
        line.lower() for line in text.split("\n") if "ook" in line and re.search(r"(?i)\bhooks?\b", line)
    ]
    events = [re.sub(r"(?<=.)(?=[A-Z])", r"[-_ ]?", event).lower() for event in map(re.escape, plugin.hooks)]
    scripts = map(re.escape, re.findall(r"[\w.-]+\.(?:sh|py|[mc]?js)\b", settings.lower()))
    sign = "|".join(("plugin", *events, *scripts))
    return any(uses_plugin or re.search(rf"\b({sign})", line) for line in lines)
