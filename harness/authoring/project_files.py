"""dodo.py, the settings and the ignore rules."""

import json
import tomllib
from collections.abc import Sequence
from typing import Any

from harness.authoring.steps import Step, appended, existing, template
from harness.graph.project import Project
from harness.suite.adapter_config import CLIS
from harness.suite.definitions import Library
from harness.suite.settings import CACHE, Settings, load_settings
from harness.suite.skills import Skill

_BASH_LAYOUT = {
    **{name: f"tools/evals/{name}" for name in ("definitions", "fixtures", "steering", "results")},
    "skills": "atomics/skills",
    "judges": "tools/evals/judges/default.yaml",
    "judge_template": "tools/evals/harness/judge-template.txt",
}
_HINTS = """\
# model = "MODEL"
# trials = 3
# tool_version = "minor"  # keep stored trials across the agent's patch releases
"""
_JUDGES_HINT = """\
# Without judges the agent judges itself. Three, from two or more model families, make a full panel.
# judges = [{ tool = "claude-code" }, { tool = "codex" }, { tool = "gemini" }]
"""


def _layout(settings: Settings) -> dict[str, Any]:
    """The settings of a repository that the bash harness ran in."""
    if not settings.is_bash_layout:
        return {}
    return {
        key: path for key, path in _BASH_LAYOUT.items() if key == "results" or (settings.root / path).exists()
    }


def as_laid_out(settings: Settings) -> Settings:
    """With the skills where the settings that are about to be written will look for them."""
    folder = _layout(settings).get("skills")
    return settings._replace(skills=(settings.root / folder,)) if folder else settings


def shares_pyproject(settings: Settings) -> bool:
    """A skill's own pyproject.toml is in every trial's key, so it is left as it is."""
    return (settings.root / "pyproject.toml").is_file() and not (settings.root / "SKILL.md").is_file()


def settings_step(settings: Settings, laid_out: Settings, skills: Sequence[Skill]) -> Step:
    if settings.file:
        unset = settings.adapter != load_settings(settings.root).adapter
        note = f'The settings were kept. To make it the default, set adapter = "{settings.adapter}" in them.'
        return Step(settings.file, None, (note,) if unset else ())
    values, notes = _layout(settings), []
    found = Library(laid_out).skills
    if elsewhere := [skill.path.parent for skill in skills if found.find(skill.name) is None]:
        folders = dict.fromkeys(
            [*(skill.path if skill.shown == "." else skill.path.parent for skill in found.all()), *elsewhere]
        )
        values["skills"] = [settings.shown(folder) for folder in folders]
    project = Project(settings)
    installed = [name for name in CLIS if not project.tool(name).absent()]
    if settings.adapter_chosen or settings.adapter in installed:
        values = {"adapter": settings.adapter} | values
    elif len(installed) == 1:
        values = {"adapter": installed[0]} | values
        notes.append(f"The agent is {installed[0]}, the only one installed here.")
    else:
        notes.append(
            f"Set adapter in the settings. Installed here: {', '.join(installed) or 'no agent CLI'}."
        )
    text = "" if "adapter" in values else f'# adapter = "claude-code"  # or {", ".join(CLIS[1:])}\n'
    text += "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    text += _HINTS + ("" if "judges" in values else _JUDGES_HINT)
    if shares_pyproject(settings):
        path = settings.root / "pyproject.toml"
        if parsed(extended := appended(existing(path), f"[tool.eval-harness]\n{text}")):
            return Step(path, extended, tuple(notes))
    return Step(settings.root / "eval-harness.toml", text, tuple(notes))


def parsed(toml: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(toml)
    except tomllib.TOMLDecodeError:
        return None


def dodo_step(settings: Settings) -> Step:
    path = settings.root / "dodo.py"
    if not path.exists():
        return Step(path, template("dodo.py.txt"))
    if b"harness.dodo" in path.read_bytes():
        return Step(path)
    note = (
        "Your dodo.py was kept, and its tasks run by name as before. A plain `doit` now runs the evals, "
        "with the tasks in your default_tasks. A task that has a command's name runs as `doit run NAME`."
    )
    return Step(path, None, (note,))


def ignore_step(settings: Settings) -> Step:
    path, results = settings.root / ".gitignore", settings.shown(settings.results)
    text = existing(path)
    present = {line.strip().removeprefix("\ufeff").rstrip("*").strip("/") for line in text.splitlines()}
    wanted = ["__pycache__/"]
    if not results.startswith("..") and present.isdisjoint((results, f"{results}/store")):
        # Run folders from before the store may be under version control, and stay so.
        older = any(settings.results.glob("*/scores.jsonl")) and not (settings.results / "store").exists()
        own = [f"/{results}/store/", f"/{results}/{CACHE}/"] if older else [f"/{results}/"]
        wanted = [*own, *wanted]
    rules = [rule for rule in wanted if rule.strip("/") not in present]
    return Step(path, appended(text, "\n".join(["# eval-harness", *rules, ""])) if rules else None)
