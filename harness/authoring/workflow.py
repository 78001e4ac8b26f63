"""The GitHub Actions workflow, fitted to a project's folders and agents."""

import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from importlib import metadata
from typing import NamedTuple

from harness.adapters.protocol import Adapter
from harness.authoring.editing import FileEdit, template
from harness.errors import UsageError
from harness.graph.project import Project
from harness.graph.tools import Tool
from harness.suite.model import Definition
from harness.suite.settings import Settings
from harness.suite.skills import shown_path

_INSTALL_STEP = "      - name: Install {}\n        run: {}\n\n"
_USER_NAMESPACES = "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
_REMOTE_SECRETS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "GOOGLE_SERVICE_ACCOUNT_KEY",
    "AZURE_STORAGE_ACCOUNT_KEY",
)


class WorkflowRequest(NamedTuple):
    """What the user asked of the workflow."""

    source: str | None  # where CI installs eval-harness from
    adapter: str | None  # the agent, which settings that were kept may not name


def installed_source() -> str | None:
    """Where this copy came from, if that was a repository."""
    try:
        return source_from(metadata.distribution("eval-harness").read_text("direct_url.json"))
    except metadata.PackageNotFoundError:
        return None


def source_from(direct_url: str | None) -> str | None:
    origin = json.loads(direct_url or "{}")
    if not (vcs := origin.get("vcs_info")):
        return None
    url = re.sub(r"^(https?://)[^/]*@", r"\1", origin["url"])  # no login, since the workflow gets committed
    folder = f"#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else ""
    return f"{vcs['vcs']}+{url}@{vcs['commit_id']}{folder}"


def checked_source(source: str) -> str:
    """--source as pip takes it. A bare name is refused: in an index it may be anyone's package."""
    if not re.fullmatch(r"([a-z+]+://|\.{0,2}/)[^\n\r{}]+|\.", source):
        wanted = "a URL such as git+https://HOST/PATH, or a path from ./"
        raise UsageError(f'--source must be {wanted}, not "{source}".')
    if re.match(r"[a-z+]*https?://[^/]*@", source):
        raise UsageError("--source holds a login, and the workflow gets committed. Give the URL without it.")
    is_archive = source.endswith((".whl", ".tar.gz", ".zip"))
    return f"git+{source}" if re.match(r"(https?|ssh)://", source) and not is_archive else source


def workflow_edit(settings: Settings, request: WorkflowRequest) -> FileEdit:
    root, (source, asked) = settings.root, request
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    path = top / ".github/workflows/evals.yml"
    if path.exists():
        note = "The workflow was kept. To fit it to new settings or flags, delete it first."
        return FileEdit(path, None, [note])
    project, agent = Project(settings), asked or settings.adapter
    names = dict.fromkeys([agent, *settings.other_tools])
    tools = [project.tool(name) for name in names]
    secrets = sorted({name for tool in tools for name in _secrets(tool.adapter)})
    extras = {"remote", *(tool.adapter.extra for tool in tools if tool.adapter.extra)}
    if _has_servers(project):
        extras.add("mcp")
    install, notes = _install_steps(tools)
    if not (asked or settings.adapter_chosen):
        another = "For another, delete it and run: eval-harness init --ci --adapter NAME"
        notes.append(f"The workflow is for {agent}, the default agent. {another}")
    if not source:
        url = "the git URL (git+https://...) of eval-harness"
        notes.append(f"Set the repository variable EVAL_HARNESS_SOURCE to {url}.")
    elif re.match(r"([a-z]+\+)?file:|/", source):
        cure = "Set the repository variable EVAL_HARNESS_SOURCE to a git+https URL, or to a path from ./."
        notes.append(f"Warning: the workflow installs from {source}, which only this machine has. {cure}")
    if settings.remote.startswith("file:"):
        notes.append(
            "Warning: the remote is a folder, which CI may lack. The variable EVAL_REMOTE replaces it."
        )
    if settings.sandbox != "none":
        install += _INSTALL_STEP.format("bubblewrap", "sudo apt-get install -y bubblewrap")
    if settings.sandbox != "none" or any(tool.adapter.config.type == "codex" for tool in tools):
        install += f"      - name: Let sandboxes start\n        run: {_USER_NAMESPACES}\n\n"
    if secrets:
        notes.append(f"Add the repository secrets that you use: {', '.join(secrets)}.")
    results, from_top = settings.shown(settings.results), shown_path(settings.results, top)
    fallback = " || '{}'".format(source.replace("'", "''")) if source else ""
    passed = dict.fromkeys([*secrets, *_REMOTE_SECRETS])
    slots = {
        "SOURCE": json.dumps("${{ vars.EVAL_HARNESS_SOURCE" + fallback + " }}"),
        "EXTRAS": f"[{','.join(sorted(extras))}]",
        "FOLDER": json.dumps(shown_path(root, top)),
        "AGENTS": install,
        "ADAPTER": f"--adapter {shlex.quote(agent)}" if agent != settings.adapter else "",
        "SECRETS": "".join(f"          {name}: ${{{{ secrets.{name} }}}}\n" for name in passed),
        "STORE": json.dumps(posixpath.join(from_top, "store")),
        "RESULTS": from_top,
        "JUNIT": shlex.quote(f"{results}/junit.xml"),
        "SUMMARY": shlex.quote(f"{results}/summary.md"),
        "LATEST": shlex.quote(f"{results}/latest"),
    }
    text = re.sub(r"%([A-Z]+)%", lambda slot: slots[slot[1]], template("evals.yml.txt"))
    return FileEdit(path, text, notes)


def _has_servers(project: Project) -> bool:
    definitions = (one for one in project.suite.entries if isinstance(one, Definition))
    return any(one.has_servers(task) for one in definitions for task in one.tasks)


def _secrets(adapter: Adapter) -> Sequence[str]:
    return [adapter.config.api_key_env] if adapter.config.api_key_env else adapter.secret_variables


def _install_steps(tools: list[Tool]) -> tuple[str, list[str]]:
    """The steps that install these agents, each at the version that is here, and what is left to the user."""
    steps, packages, notes = "", {}, []
    for tool in tools:
        kind, package = tool.adapter.config.type, tool.adapter.npm_package
        if package:
            version = re.search(r"\d+\.\d+\.\d+", tool.installed or "")
            packages[kind] = f"{package}@{version[0] if version else 'latest'}"
            if not version:
                risk = "each of its releases buys every trial again"
                notes.append(f"Pin the version of {kind} in the workflow, or {risk}.")
        elif tool.adapter.program:
            notes.append(f"Add a step to the workflow that installs {kind} and logs it in.")
    if requirements := sorted({tool.adapter.python_package for tool in tools if tool.adapter.python_package}):
        steps += _INSTALL_STEP.format("the adapters", f"python -m pip install {shlex.join(requirements)}")
    if packages:
        steps += "      # A trial's key holds the agent's version, so a new version buys every trial again.\n"
        steps += _INSTALL_STEP.format("the agents", f"npm install --global {' '.join(packages.values())}")
    return steps, notes
