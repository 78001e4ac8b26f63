"""Where a skill's files go in a workspace, and what an agent must be able to tell for that."""

import posixpath
import re
from collections.abc import Mapping
from typing import Protocol

from harness.files import File, Files, encode
from harness.suite.components.links import DOCUMENTS, PLUGIN_ROOT
from harness.suite.front_matter import WITH_ANY_OPENING, find_front_matter

# What some agent would obey from its start, whether or not it loads the skill.
_READ_UNASKED = (
    r"(\.claude/)?CLAUDE(\.local)?\.md|(AGENTS|GEMINI|CRUSH)\.md|\.mcp\.json|\.?(opencode|crush)\.jsonc?"
    r"|\.(claude|gemini|kiro)/(settings[./]|rules/|steering/).*|\.codex/config\.toml"
)
# Claude Code obeys these keys, and the others pass over a skill that has no name or description.
_NOT_A_SKILL = b"---\ndisable-model-invocation: true\nuser-invocable: false\n---\n"


class Host(Protocol):
    """An adapter, as far as components ask it."""

    name: str
    hosts_plugins: bool
    shows_steering_names: bool

    @property
    def skills_dir(self) -> str: ...

    def skill_files(self, skills: Mapping[str, Files]) -> Files: ...

    def steering_files(self, steering: Mapping[str, str]) -> dict[str, str]: ...


def agents_folder(host: Host) -> str:
    """The folder at the top of a workspace that is the agent's, and no part of the task."""
    return host.skills_dir.partition("/")[0]


def plugins_folder(host: Host) -> str:
    return f"{agents_folder(host)}/installed-plugins"


def misplaced(path: str) -> str | None:
    """Why a linked file cannot be installed at this path of a workspace, if it cannot."""
    if path.startswith("../"):
        return "would lie outside the workspace"
    return f"would be obeyed unasked as {path}" if re.fullmatch(_READ_UNASKED, path) else None


def as_plain_file(path: str, file: File) -> File:
    """The file, changed so that no agent offers it as a skill if it is a SKILL.md."""
    if posixpath.basename(path).lower() != "skill.md":
        return file
    text = file.data.decode(errors="surrogateescape")
    front = find_front_matter(text, WITH_ANY_OPENING)
    body = text[front.body if front else 0 :].encode(errors="surrogateescape")
    return file._replace(data=_NOT_A_SKILL + body)


def with_root(path: str, file: File, root: str) -> File:
    """A document with the plugin's folder in the place of ${CLAUDE_PLUGIN_ROOT}, as Claude Code shows it."""
    if not path.endswith(DOCUMENTS):
        return file
    return file._replace(data=re.sub(encode(PLUGIN_ROOT), lambda _: encode(root), file.data))
