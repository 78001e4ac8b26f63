"""Setting a repository up: its settings, dodo.py and ignore rules, and whatever else `init` was asked for."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from harness.authoring import drafts, workflow
from harness.authoring.doit_tables import parsed, tables_edit, tables_for
from harness.authoring.editing import FileEdit, appended, existing, template
from harness.graph.project import Project
from harness.suite.adapter_config import CLIS
from harness.suite.definitions import Library
from harness.suite.discovery import Skills
from harness.suite.settings import CACHE, Settings, load_settings
from harness.suite.skills import Skill, skill_file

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


def initialize(
    given: Settings,
    skill_names: Sequence[str],
    commands: Iterable[str],
    ci: workflow.WorkflowRequest | None,
    *,
    blanks: bool = True,
) -> tuple[dict[str, str], list[str]]:
    """Add what the project lacks, with `commands` for doit. Returns what was done to each file, and notes.

    Without `blanks`, the skills get no drafts with a TODO in them.
    """
    files: dict[str, str] = {}
    notes: list[str] = []

    def apply(edit: FileEdit) -> None:
        action = edit.apply()
        if files.get(shown := given.shown(edit.path), "kept") == "kept":
            files[shown] = action
        notes.extend(edit.notes)

    # The skills are looked for where the settings that are about to be written will look.
    folder = _layout(given).get("skills")
    library = Library(given._replace(skills=(given.root / folder,)) if folder else given)
    skills = [drafts.find_skill(name, library) for name in skill_names]
    apply(_settings_edit(given, library.skills, skills))
    settings = load_settings(given.root)
    tables = tables_edit(settings.root, tables_for(commands), prefer_toml=_shares_pyproject(settings))
    for edit in (_dodo_edit(settings), tables, _ignore_edit(settings)):
        apply(edit)
    for skill in skills if blanks else ():
        for edit in drafts.draft_edits(skill, settings):
            apply(edit)
    if ci:
        # An adapter from another package needs no table, so only `given` may know it.
        apply(workflow.workflow_edit(settings._replace(adapters=given.adapters | settings.adapters), ci))
    return files, notes


def _layout(settings: Settings) -> dict[str, Any]:
    """The settings of a repository that the bash harness ran in."""
    paths = _BASH_LAYOUT if settings.is_bash_layout else {}
    return {key: path for key, path in paths.items() if key == "results" or (settings.root / path).exists()}


def _shares_pyproject(settings: Settings) -> bool:
    """Whether our tables go in pyproject.toml. A skill's own is in every trial's key, so it is left alone."""
    return (settings.root / "pyproject.toml").is_file() and not skill_file(settings.root)


def _settings_edit(settings: Settings, found: Skills, skills: Sequence[Skill]) -> FileEdit:
    if settings.file:
        unset = settings.adapter != load_settings(settings.root).adapter
        note = f'The settings were kept. To make it the default, set adapter = "{settings.adapter}" in them.'
        return FileEdit(settings.file, None, (note,) if unset else ())
    values, notes = _layout(settings), []
    if elsewhere := [skill.path.parent for skill in skills if found.find(found.label(skill)) is None]:
        usual = [skill.path if skill.shown == "." else skill.path.parent for skill in found.all()]
        values["skills"] = [settings.shown(folder) for folder in dict.fromkeys([*usual, *elsewhere])]
    project = Project(settings)
    installed = [name for name in CLIS if not project.tool(name).absent()]
    if settings.adapter_chosen or settings.adapter in installed:
        values = {"adapter": settings.adapter} | values
    elif len(installed) == 1:
        values = {"adapter": installed[0]} | values
        notes.append(f"The agent is {installed[0]}, the only one installed here.")
    else:
        here = ", ".join(installed) or "no agent CLI"
        notes.append(f"Set adapter in the settings. Installed here: {here}.")
    text = "" if "adapter" in values else f'# adapter = "claude-code"  # or {", ".join(CLIS[1:])}\n'
    text += "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
    text += _HINTS + ("" if "judges" in values else _JUDGES_HINT)
    if _shares_pyproject(settings):
        path = settings.root / "pyproject.toml"
        if parsed(extended := appended(existing(path), f"[tool.eval-harness]\n{text}")):
            return FileEdit(path, extended, notes)
    return FileEdit(settings.root / "eval-harness.toml", text, notes)


def _dodo_edit(settings: Settings) -> FileEdit:
    path = settings.root / "dodo.py"
    if not path.exists():
        return FileEdit(path, template("dodo.py.txt"))
    if b"harness.dodo" in path.read_bytes():
        return FileEdit(path)
    note = (
        "Your dodo.py was kept, and its tasks run by name as before. A plain `doit` now runs the evals, "
        "with the tasks in your default_tasks. A task that has a command's name runs as `doit run NAME`."
    )
    return FileEdit(path, None, (note,))


def _ignore_edit(settings: Settings) -> FileEdit:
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
    return FileEdit(path, appended(text, "\n".join(["# eval-harness", *rules, ""])) if rules else None)
