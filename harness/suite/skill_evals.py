"""Definitions from the evals and trigger files that skills already have."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.files import decode, is_inside, read_bytes
from harness.suite.attachments import Attacher, Unattachable
from harness.suite.definitions import Library, adapter_names
from harness.suite.eval_files import FOLDERS, MAIN, eval_files_in, holds_only_triggers, is_named_so
from harness.suite.eval_shapes import NoTasks, read_shapes
from harness.suite.model import Broken, Check, Condition, Definition, Entry, Fixture, Kind, Task
from harness.suite.settings import Settings
from harness.suite.skills import Skill

_KINDS: tuple[Kind, ...] = ("eval", "activation")


def skill_entries(library: Library, named: Sequence[Path]) -> list[Entry]:
    """A skill that is `named` takes the place of another of its name."""
    settings, skills = library.settings, library.skills
    known = {os.path.realpath(skill.path): skill for skill in skills.all()}
    chosen = dict.fromkeys(known.get(os.path.realpath(path)) or skills.at(path) for path in named)
    taken = {skill.name for skill in chosen}
    every = [*(skill for skill in known.values() if skill.name not in taken), *chosen]
    files = {skill: [path for f in FOLDERS for path in eval_files_in(skill.path / f)] for skill in every}
    if os.path.realpath(settings.root) not in known and (top := settings.root / "evals").is_dir():
        for skill in every:
            files[skill] += eval_files_in(top / skill.name)
        for path in eval_files_in(top):
            if owner := _owner(path, [skill for skill in every if skill in known.values()], settings):
                files[owner].append(path)
    return [
        entry
        for skill in sorted(every, key=lambda skill: skill.name)
        for entry in _named_apart(
            entry
            for path, label in _labelled(files[skill])
            for entry in _entries(skill, path, label, settings)
        )
    ]


def _named_apart(entries: Iterable[Entry]) -> Iterator[Entry]:
    """A skill may have triggers in several files. The later ones go by their ids."""
    seen = set()
    for entry in entries:
        yield entry._replace(name=entry.id) if entry.name in seen else entry
        seen.add(entry.name)


def _owner(path: Path, skills: Sequence[Skill], settings: Settings) -> Skill | None:
    """The skill that a file in the project's own evals/ is about."""
    if len(skills) == 1:
        return skills[0]
    try:
        name = _shapes(path, read_bytes(path, path.name), settings)["skill"]
    except InputError:
        return next(iter(skills), None)  # someone has to report it
    return next((skill for skill in skills if skill.name == name), None)


def _labelled(paths: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Each file once, however many links lead to it, with a word that tells it from the skill's others."""
    seen: dict[str, str] = {}
    for path in paths:
        if (real := os.path.realpath(path)) not in seen:
            label = path.stem.lower() if path.name.lower() == MAIN else path.stem
            while label in seen.values():
                label = f"{path.parent.name}.{label}"
            seen[real] = label
            yield path, label


def _shapes(path: Path, content: bytes, settings: Settings) -> dict[str, Any]:
    shown = settings.shown(path)
    return read_shapes(decode(content, shown), path.name, shown)


def _naming(skill: Skill, path: Path, label: str, kind: Kind) -> tuple[str, str]:
    """The id and the name. The dot keeps the id apart from those that people write, which use hyphens."""
    suffix = ".triggers" if kind == "activation" and not holds_only_triggers(path.name) else ""
    known = re.sub(r"[\x00-\x1f/\\=*?\[\]]", "-", f"{skill.name}.{label}{suffix}")
    if kind == "activation":
        return known, f"activation-{skill.name}"
    return known, skill.name if label == "evals" else known


def _entries(skill: Skill, path: Path, label: str, settings: Settings) -> Iterator[Entry]:
    shown = settings.shown(path)
    try:
        if not (is_inside(path, settings.root) or is_inside(path, skill.path)):
            raise InputError(shown, None, "is a link that leaves the project.")
        content = read_bytes(path, shown)
        shapes = _shapes(path, content, settings)
    except InputError as error:
        # A file that was only guessed to hold evals, and has none, is some other tool's.
        if is_named_so(path.name) or not isinstance(error, NoTasks):
            kind: Kind = "activation" if holds_only_triggers(path.name) else "eval"
            yield Broken(*_naming(skill, path, label, kind), kind, shown, path, error, owner=skill.path)
        return
    attacher, options = Attacher(skill, path.parent, settings), dict(shapes["options"])
    for key in ("tags", "adapters"):
        options[key] = tuple(options.get(key, ()))
    options["adapters"] = adapter_names(options["adapters"], settings)
    for kind in (kind for kind in _KINDS if shapes[kind]):
        tasks = [_task(number, case, shown, attacher) for number, case in enumerate(shapes[kind])]
        conditions = (Condition("with-skill", (skill,)), Condition("baseline"))
        yield Definition(
            *_naming(skill, path, label, kind),
            kind=kind,
            file=shown,
            path=path,
            source=content,
            conditions=conditions if kind == "eval" else conditions[:1],
            tasks=tuple(task for task, _ in tasks),
            skill=skill.name,
            notes=tuple(note for task, notes in tasks if not task.error for note in notes),
            faults=tuple(fault for task, faults in tasks if task.error for fault in faults),
            owner=skill.path,
            **(options if kind == "eval" or not shapes["eval"] else _shared(options)),
        )


def _shared(options: dict[str, Any]) -> dict[str, Any]:
    """In a file with both kinds, a known gap and a number of trials speak of the judged definition."""
    return {key: value for key, value in options.items() if key in ("tags", "adapters", "timeout")}


def _task(number: int, case: dict[str, Any], shown: str, attacher: Attacher) -> tuple[Task, list[InputError]]:
    def placed(words: str) -> InputError:
        return InputError(shown, case["line"], f"{lead} {words}")

    lead = f"task {number}"
    if name := case["name"]:  # tasks count from 0, and most files' ids from 1
        lead += f" (id {name})" if name.isdigit() else f' ("{name}")'
    task = Task(
        prompt=case["prompt"],
        name=case["name"],
        criteria=case.get("criteria", ""),
        expectations=tuple(case.get("expectations", ())),
        checks=tuple(Check("output", spec) for spec in case.get("checks", ())),
        expect_activation=case.get("expect_activation"),
        line=case["line"],
    )
    if "error" in case:
        return task._replace(error=str(placed(case["error"]))), [placed(case["error"])]
    try:
        files, withheld = attacher.attach(case["files"], task.prompt)
    except Unattachable as error:
        return task._replace(error=str(placed(str(error)))), [placed(str(error))]
    warnings = [
        f'has "{key}", which is not applied. Put it in "files" or the prompt.' for key in case["ignored"]
    ]
    if withheld:
        warnings.append(
            f"attaches the skill's own files or its evals ({', '.join(withheld)}). They are left out, "
            "so that the baseline never sees them. Keep a task's inputs in evals/files/."
        )
    return task._replace(fixture=Fixture("attached files", files=files) if files else None), list(
        map(placed, warnings)
    )
