"""The GitHub Actions workflow, fitted to a project's folders and agents."""

import json
import posixpath
import re
import shlex
from importlib import metadata

from harness.authoring.steps import Step, template
from harness.errors import UsageError
from harness.graph.project import Project
from harness.suite.adapter_config import CLIS
from harness.suite.settings import Settings
from harness.suite.skills import shown_path

_NPM = {
    "claude-code": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "opencode": "opencode-ai",
    "gemini": "@google/gemini-cli",
}
_SECRETS = {
    "claude-code": ("ANTHROPIC_API_KEY",),
    "codex": ("CODEX_API_KEY",),
    "opencode": ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"),
    "crush": ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"),
    "gemini": ("GEMINI_API_KEY",),
    "openai": ("OPENAI_API_KEY",),
}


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
    url = re.sub(
        r"(?<=^https://)[^/]*@|(?<=^http://)[^/]*@", "", origin["url"]
    )  # the workflow gets committed
    folder = f"#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else ""
    return f"{vcs['vcs']}+{url}@{vcs['commit_id']}{folder}"


def checked_source(source: str) -> str:
    """pip would look a bare name up in an index, where it may be anyone's package."""
    if not re.fullmatch(r"([a-z+]+://|\.{0,2}/)[^\n\r{}]+|\.", source):
        raise UsageError(
            f'--source must be a URL such as git+https://HOST/PATH, or a path from ./, not "{source}".'
        )
    if re.match(r"[a-z+]*https?://[^/]*@", source):
        raise UsageError("--source holds a login, and the workflow gets committed. Give the URL without it.")
    is_repository = re.fullmatch(r"(https?|ssh)://.*", source) and not source.endswith(
        (".whl", ".tar.gz", ".zip")
    )
    return f"git+{source}" if is_repository else source


def step(settings: Settings, source: str | None, adapter: str | None = None) -> Step:
    """`adapter` is the agent that the user asked for, which settings that were kept may not name."""
    root = settings.root
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    path = top / ".github/workflows/evals.yml"
    if path.exists():
        return Step(
            path, None, ("The workflow was kept. To fit it to new settings or flags, delete it first.",)
        )
    flag = f" --adapter {shlex.quote(adapter)}" if adapter and adapter != settings.adapter else ""
    chosen = adapter or settings.adapter_chosen
    settings = settings._replace(adapter=adapter or settings.adapter)
    names = list(dict.fromkeys([settings.adapter, *(judge.tool for judge in settings.judges)]))
    configs = [settings.adapters[name] for name in names]
    secrets = sorted(
        {name for c in configs for name in ((c.api_key_env,) if c.api_key_env else _SECRETS.get(c.type, ()))}
    )
    install, notes = _agents(settings, names)
    if not chosen:
        notes.append(
            f"The workflow is for {settings.adapter}, the default agent. For another, delete it and run: "
            "eval-harness init --ci --adapter NAME"
        )
    if not source:
        notes.append(
            "Set the repository variable EVAL_HARNESS_SOURCE to the git URL (git+https://...) of eval-harness."
        )
    if secrets:
        notes.append(f"Add the repository secrets that you use: {', '.join(secrets)}.")
    results, from_top = settings.shown(settings.results), shown_path(settings.results, top)
    fallback = " || '{}'".format(source.replace("'", "''")) if source else ""
    slots = {
        "SOURCE": json.dumps("${{ vars.EVAL_HARNESS_SOURCE" + fallback + " }}"),
        "EXTRAS": "[local]" if any(config.type == "local" for config in configs) else "",
        "FOLDER": json.dumps(shown_path(root, top)),
        "AGENTS": install,
        "ADAPTER": flag,
        "SECRETS": "".join(["        env:\n", *(f"          {n}: ${{{{ secrets.{n} }}}}\n" for n in secrets)])
        if secrets
        else "",
        "STORE": json.dumps(posixpath.join(from_top, "store")),
        "RESULTS": from_top,
        "JUNIT": shlex.quote(f"{results}/junit.xml"),
        "LATEST": shlex.quote(f"{results}/latest"),
    }
    return Step(
        path, re.sub(r"%([A-Z]+)%", lambda slot: slots[slot[1]], template("evals.yml.txt")), tuple(notes)
    )


def _agents(settings: Settings, names: list[str]) -> tuple[str, list[str]]:
    """The step that installs them, each at the version that is installed here, and what is left to the user."""
    project, packages, notes = Project(settings), {}, []
    for name in names:
        kind = settings.adapters[name].type
        if kind in _NPM:
            version = re.search(r"\d+\.\d+\.\d+", project.tool(name).installed or "")
            packages[kind] = f"{_NPM[kind]}@{version[0] if version else 'latest'}"
            if not version:
                notes.append(
                    f"Pin the version of {kind} in the workflow, or each of its releases buys every trial again."
                )
        elif kind in CLIS:
            notes.append(f"Add a step to the workflow that installs {kind} and logs it in.")
    if not packages:
        return "", notes
    return (
        "      # A trial's key holds the agent's version, so a new version buys every trial again.\n"
        f"      - name: Install the agents\n        run: npm install --global {' '.join(packages.values())}\n\n"
    ), notes
