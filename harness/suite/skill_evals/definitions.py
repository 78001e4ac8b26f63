"""Definitions from the evals and trigger files that skills already have."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.errors import InputError
from harness.files import is_inside, read_bytes
from harness.suite.eval_files import MAIN, has_evals_name, holds_only_triggers
from harness.suite.model import Broken, Condition, Definition, Entry, Fixture, Kind, Task
from harness.suite.schema import as_id
from harness.suite.settings import Settings
from harness.suite.skill_evals.attachments import UNAPPLIED, Attacher, Unrunnable
from harness.suite.skill_evals.shapes import EvalsFileCase, NoTasks, quoted, read_evals
from harness.suite.skills import Skill

_TIMEOUT = 600.0  # such evals are written for skill-creator, which sets no limit


def entries_of(skill: Skill, title: str, paths: Sequence[Path], settings: Settings) -> Iterator[Entry]:
    """The definitions in a skill's files, named after `title`. A file counts once, whatever links lead to it."""
    labels: dict[str, str] = {}  # by real path: a word that tells the file from the skill's others
    names = set()
    for path in paths:
        if (real := os.path.realpath(path)) not in labels:
            label = path.stem.lower() if path.name.lower() == MAIN else path.stem
            while label in labels.values():
                label = f"{path.parent.name}.{label}"
            labels[real] = label
            for entry in _entries(skill, title, path, label, settings):
                # A skill may have triggers in several files. The later ones go by their ids.
                yield entry._replace(name=entry.id) if entry.name in names else entry
                names.add(entry.name)


def is_readable(path: Path) -> bool:
    """Whether a file is in a format that we read."""
    try:
        return path.suffix.lower() == ".json" and bool(read_evals(read_bytes(path, ""), path.name, "").cases)
    except InputError:
        return False


def _naming(title: str, path: Path, label: str, kind: Kind) -> tuple[str, str]:
    """A definition's id and name. The dot keeps the id apart from those that people write, which use hyphens."""
    suffix = ".triggers" if kind == "activation" and not holds_only_triggers(path.name) else ""
    known = as_id(f"{title.replace(':', '.')}.{label}{suffix}")
    if kind == "activation":
        return known, f"activation-{title}"
    return known, title if label == "evals" else known


def _entries(skill: Skill, title: str, path: Path, label: str, settings: Settings) -> Iterator[Entry]:
    """The definitions in one file: a judged one, an activation one, or both."""
    shown = settings.shown(path)
    try:
        if not (is_inside(path, settings.root) or is_inside(path, skill.path)):
            raise InputError(shown, None, "is a link that leaves the project.")
        content = read_bytes(path, shown)
        file = read_evals(content, path.name, shown)
    except InputError as error:
        # A file that was only guessed to hold evals, and has none, is some other tool's.
        if has_evals_name(path.name) or not isinstance(error, NoTasks):
            kind: Kind = "activation" if holds_only_triggers(path.name) else "eval"
            yield Broken(*_naming(title, path, label, kind), kind, shown, path, error, owner=skill.path)
        return
    attacher, agent = Attacher(skill, path, settings), settings.agent
    conditions = (Condition("with-skill", (skill,), agent=agent), Condition("baseline", agent=agent))
    for kind, cases in file.cases.items():
        # In a file with both kinds, the gates, a known gap and a number of trials speak of the judged one.
        only = {"tags", "adapters", "timeout"} if kind == "activation" and "eval" in file.cases else None
        options = file.options.model_dump() | settings.options_of(file.options)
        options = {key: value for key, value in options.items() if not only or key in only}
        if not settings.timeout_chosen(file.options):
            options |= {"timeout": _TIMEOUT, "former_timeout": options["timeout"]}
        options["adapters"] = tuple(map(settings.adapter_meant, file.options.adapters))
        tasks = [_task(number, case, shown, attacher) for number, case in enumerate(cases)]
        notes = [remark for task, remarks in tasks if not task.error for remark in remarks]
        known, name = _naming(title, path, label, kind)
        yield Definition(
            id=known,
            name=name,
            kind=kind,
            file=shown,
            path=path,
            source=content,
            conditions=conditions if kind == "eval" else conditions[:1],
            tasks=tuple(task for task, _ in tasks),
            skill=skill.name,
            notes=(*notes, *_unread_keys(cases, file.unread, shown)),
            faults=tuple(remark for task, remarks in tasks if task.error for remark in remarks),
            owner=skill.path,
            **options,
        )


def _unread_keys(cases: Sequence[EvalsFileCase], beside: list[str], shown: str) -> Iterator[InputError]:
    """One warning for the keys of all cases that nobody is shown, and one for those `beside` the cases."""
    cure = 'What judges should know belongs in a case\'s "expectations" or "expected_output".'
    if having := [case for case in cases if case.unread and not case.fault]:
        keys = quoted([key for case in having for key in case.unread])
        yield InputError(shown, having[0].task.line, f"neither the agent nor judges get {keys}. {cure}")
    if beside:
        yield InputError(shown, 1, f"beside the cases, these keys are not read: {quoted(beside)}.")


def _task(number: int, case: EvalsFileCase, shown: str, attacher: Attacher) -> tuple[Task, list[InputError]]:
    """A case's task with its files attached, and either its one fault or the warnings about it."""
    task, lead = case.task, f"task {number}"
    if task.name:  # tasks count from 0, and most files' ids from 1
        lead += f" (id {task.name})" if task.name.isdigit() else f' ("{task.name}")'
    try:
        if case.fault:
            raise Unrunnable(case.fault)
        files, warnings = attacher.attach(case.files, case.fixtures, task)
    except Unrunnable as why:
        fault = InputError(shown, task.line, f"{lead} {why}")
        return task._replace(error=str(fault)), [fault]
    warnings += [f'has "{key}", {UNAPPLIED}' for key in case.ignored]
    notes = [InputError(shown, task.line, f"{lead} {warning}") for warning in warnings]
    return task._replace(fixture=Fixture("attached files", files=files) if files else None), notes
