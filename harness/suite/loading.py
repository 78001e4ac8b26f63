"""A whole suite: every definition of a project, the broken ones included, and all its skills together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError
from harness.files import content_or_nothing, decode
from harness.suite.definitions import YAML_SUFFIXES, Library, read_definition
from harness.suite.eval_files import eval_files_in, own_eval_files
from harness.suite.model import Broken, DuplicateId, Entry
from harness.suite.plugin_evals.finding import cases_among, cases_seen
from harness.suite.settings import Settings
from harness.suite.skills import Skill, skill_file
from harness.suite.source import YamlSource


class Suite(NamedTuple):
    entries: tuple[Entry, ...]  # retired ones too
    library: Library


def load_suite(settings: Settings, skill_folders: Sequence[Path] = ()) -> Suite:
    """Every definition of a project. `skill_folders` are the skills and cases that the user named."""
    library = Library(settings)
    entries = [_read(path, library) for path in _definition_files(settings)]
    entries += _of_skills(library, list(filter(skill_file, skill_folders)))
    entries += _of_cases(library, cases_among(skill_folders))
    return Suite(_unique(entries), library)


def _of_skills(library: Library, named: Sequence[Path]) -> list[Entry]:
    """The definitions of every skill's own files. A skill that is `named` takes the place of its namesakes."""
    skills, own = library.skills, cache(lambda skill: own_eval_files(skill.path))
    labelled = {label: next(filter(own, group), group[0]) for label, group in skills.by_label.items()}
    labels = {skill: label for label, group in skills.by_label.items() for skill in group}
    known = {skill.real_path: skill for skill in labels}
    chosen = dict.fromkeys(known.get(path.resolve()) or skills.at(path) for path in named)
    taken = {skill: labels.get(skill, skill.name) for skill in chosen}
    # Namesakes that are named together each run, so all but the first need a label of their own.
    for skill in chosen:
        if next(other for other in chosen if taken[other] == taken[skill]) is not skill:
            taken[skill] = skill.shown.strip("./").replace("/", ":")
    every = {skill: label for label, skill in labelled.items() if label not in taken.values()} | taken
    files = {skill: list(own(skill)) for skill in every}
    _add_outside_files(files, library)
    if not any(files.values()):
        return []
    from harness.suite.skill_evals.definitions import entries_of  # here, so that other suites do not load it

    ordered = sorted(every.items(), key=lambda item: item[1])
    return [e for skill, label in ordered for e in entries_of(skill, label, files[skill], library.settings)]


def _of_cases(library: Library, named: Sequence[Path]) -> list[Entry]:
    """The definitions of the `claude plugin eval` cases. One that is `named` takes the place of its namesakes."""
    if not (folders := [*named, *cases_seen(library.skills.seen, library.settings.root)]):
        return []
    from harness.suite.plugin_evals.definitions import entries_of

    entries = list(entries_of(sorted({one.resolve(): one for one in reversed(folders)}.values()), library))
    taken = {entry.id for entry in entries if entry.owner in named}
    entries = [entry for entry in entries if entry.owner in named or entry.id not in taken]
    names = Counter(entry.name for entry in entries)
    return [entry._replace(name=entry.id) if names[entry.name] > 1 else entry for entry in entries]


def _add_outside_files(files: dict[Skill, list[Path]], library: Library) -> None:
    """Give each skill the files about it in the project's and the plugins' own folders of evals."""
    root, skills, strays = library.settings.root, library.skills, []
    if not any(skill.path == root for skill in skills.every()) and (top := root / "evals").is_dir():
        for skill, paths in files.items():
            paths += eval_files_in(top / skill.name) if skills.label(skill) == skill.name else []
        strays = eval_files_in(top)
    outside = {one.path.parent for one in skills.seen.evals if one.inside in (None, str(root))}
    strays += [path for folder in sorted(outside) for path in eval_files_in(folder)]
    owned = {path for paths in files.values() for path in paths}
    if strays := [path for path in dict.fromkeys(strays) if path not in owned]:
        from harness.suite.skill_evals.owners import owner_of

        ours = [skill for skill in files if skill.path.is_relative_to(root) or skill in skills.every()]
        for path in strays:
            if owner := owner_of(path, ours, skills.nearby, root):
                files[owner].append(path)


def _definition_files(settings: Settings) -> list[Path]:
    folder = settings.definitions
    others = [other for other in (settings.results, settings.fixtures) if not folder.is_relative_to(other)]
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in YAML_SUFFIXES and not path.is_dir()
        if not any(part.startswith(".") for part in path.parts[len(folder.parts) :])
        if not any(path.parts[: len(other.parts)] == other.parts for other in others)
    )


def _read(path: Path, library: Library) -> Entry:
    """A file's Definition, or else a Broken with as much as its text shows."""
    settings = library.settings
    shown, retired = settings.shown(path), "retired" in path.parts[len(settings.definitions.parts) : -1]
    try:
        return read_definition(YamlSource(path, shown), library, retired=retired)
    except InputError as error:
        text = decode(content_or_nothing(path), shown, errors="replace")
        known = _scalar(text, "id")[0] or path.stem
        tags = re.search(r"(?m)^tags:(.*(?:\n[ \t]*- .*)*)", text)
        return Broken(
            id=re.sub(r"[/\\=*?]", "-", known),
            name=_scalar(text, "name")[0] or known,
            kind="activation" if "expect_activation" in text else "eval",
            file=shown,
            path=path,
            cause=error,
            tags=tuple(re.findall(r"\w[\w.-]*", tags[1])) if tags else (),
            retired=retired,
        )


def _scalar(text: str, key: str) -> tuple[str, int]:
    """A top-level value and its line, from a file that may not parse."""
    match = re.search(rf"""(?m)^{key}:[ \t]*["']?([^#\r\n"']{{1,150}})""", text)
    return (match[1].strip(), text.count("\n", 0, match.start()) + 1) if match else ("", 1)


def _unique(entries: list[Entry]) -> tuple[Entry, ...]:
    """One entry for each id. An id joins runs over time, so files that share one become one Broken."""
    by_id: dict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        by_id[entry.id].append(entry)
    return tuple(group[0] if len(group) == 1 else _duplicate(group) for group in by_id.values())


def _duplicate(group: list[Entry]) -> Broken:
    group = sorted(group, key=lambda entry: not entry.retired)
    *others, last = group
    places = ", ".join(f"{entry.file}:{_id_line(entry)}" for entry in others)
    cause = f'duplicate id "{last.id}", also at {places}. Give each its own.'
    error = DuplicateId(last.file, _id_line(last), cause)
    tags = tuple(tag for entry in group for tag in entry.tags)
    return Broken(last.id, last.name, last.kind, last.file, last.path, error, tags, last.retired, last.owner)


def _id_line(entry: Entry) -> int:
    return _scalar(text_of(entry), "id")[1]


def text_of(entry: Entry) -> str:
    """The text of an entry's file, as far as that can be read."""
    content = content_or_nothing(entry.path) if isinstance(entry, Broken) else entry.source
    return decode(content, entry.file, errors="replace")


def skills_of(entry: Entry) -> list[Skill]:
    return [] if isinstance(entry, Broken) else [skill for c in entry.conditions for skill in c.skills]


def all_skills(suite: Suite) -> tuple[Skill, ...]:
    """Every skill of the project, since one without a definition can take a prompt as well as one with."""
    named = [skill for entry in suite.entries if not entry.retired for skill in skills_of(entry)]
    return tuple({skill.name: skill for skill in (*suite.library.skills.all(), *named)}.values())


def crowded(suite: Suite, entries: Iterable[Entry]) -> list[Entry]:
    """Each activation definition's positive prompts, with every skill beside its own.

    A trial still ends only when the prompt's own skill loads: one that loads after another was not taken.
    """
    skills = all_skills(suite)
    found: list[Entry] = []
    for entry in entries:
        if isinstance(entry, Broken):
            found += [entry] if entry.kind == "activation" else []
        elif tasks := tuple(task for task in entry.tasks if task.expect_activation):
            own = {skill.name: skill for skill in entry.treatment.skills}  # two plugins may share a name
            crowd = tuple(own.get(skill.name, skill) for skill in skills)
            together = entry.treatment._replace(name="together", skills=crowd)
            found.append(entry._replace(id=f"collisions.{entry.id}", conditions=(together,), tasks=tasks))
    return found
