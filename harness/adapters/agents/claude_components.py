"""How Claude Code is given a condition's components."""

import json
import re
from pathlib import Path

from harness.adapters import ProgramAdapter, Request
from harness.adapters.helpers.user_state import read_settings
from harness.adapters.mcp.serving import mcp_json, write_mcp_json
from harness.suite.components.invocation import Invocation
from harness.suite.components.links import PLUGIN_ROOT
from harness.suite.components.placing import plugins_folder
from harness.suite.front_matter import loose_front_matter
from harness.suite.plugins import MANIFEST, SERVERS
from harness.trace.fields import Record, table, texts

_UNLISTED = re.compile(rb"^(?:user-invocable|paths):", re.M)


class ClaudeComponents(ProgramAdapter):
    """The half of the Claude Code adapter that lays out skills, steering and plugins."""

    default_skills_dir = ".claude/skills"
    # A CLAUDE.md would hide the fixture's AGENTS.md from the steered condition alone.
    instructions_file = ".claude/rules/steering.md"
    hosts_plugins = True
    mcp_tool_names = "mcp__{server}__{tool}"
    invocation = Invocation("/", "front matter")

    def component_args(self, request: Request) -> list[str]:
        """The arguments that load the components, and no server of the user's own."""
        plugins = self._plugins(request)
        args = [word for folder in plugins for word in ("--plugin-dir", str(folder))]
        # The strict flag also drops a plugin's own servers, so they are given under the names that they would have.
        servers = {name: one for folder in plugins for name, one in _servers(folder).items()}
        if path := write_mcp_json(request, servers | mcp_json(request)):
            args += ["--mcp-config", path]
        return [*args, "--strict-mcp-config"]

    def offered(self, request: Request, listed: tuple[str, ...]) -> tuple[str, ...]:
        """The skills that the agent has, given those that it `listed` at start-up."""
        folders = [request.workspace / self.skills_dir / name for name in request.skills]
        for plugin in self._plugins(request):
            folders += (plugin / path for path in texts(read_settings(plugin / MANIFEST), "skills"))
        return listed + tuple(folder.name for folder in folders if _unlisted(folder))

    def _plugins(self, request: Request) -> list[Path]:
        manifests = (request.workspace / plugins_folder(self)).glob(f"*/{MANIFEST}")
        return sorted(manifest.parents[1].absolute() for manifest in manifests)


def _servers(plugin: Path) -> Record:
    root = json.dumps(plugin.as_posix())[1:-1]
    written = json.dumps(table(read_settings(plugin / SERVERS), "mcpServers"))
    servers = json.loads(re.sub(PLUGIN_ROOT, lambda _: root, written))
    for server in (server for server in servers.values() if "command" in server):
        server["env"] = {"CLAUDE_PLUGIN_ROOT": str(plugin), **table(server, "env")}
    return {f"plugin_{plugin.name}_{name}": server for name, server in servers.items()}


def _unlisted(skill: Path) -> bool:
    """Whether the list at start-up omits this skill: only the model may call it, or it waits for files."""
    try:
        return bool(_UNLISTED.search(loose_front_matter((skill / "SKILL.md").read_bytes())))
    except OSError:
        return False
