"""Which definitions a command is about. doit's own matching drops overlaps and accepts empty wildcards."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from harness.errors import UsageError, suggest
from harness.suite import passed_over
from harness.suite.discovery import qualified
from harness.suite.loading import Suite
from harness.suite.model import Definition, Entry
from harness.wording import some_of

KINDS = ("eval", "activation")


class Selection(NamedTuple):
    """What the user asked for. Targets, names and folders add up; tags narrow, and so does a bare kind."""

    targets: Sequence[str] = ()  # eval, activation, eval:ID, activation:ID
    names: Sequence[str] = ()  # ids or names
    tags: Sequence[str] = ()
    skill_folders: Sequence[Path] = ()


def is_target(word: str) -> bool:
    kind = word.partition(":")[0]
    return kind in KINDS or ("*" in kind and any(fnmatchcase(name, kind) for name in KINDS))


def without_kind(word: str) -> str:
    """`word` without a leading "eval:" or "activation:"."""
    kind, _, rest = word.partition(":")
    return rest if kind in KINDS and rest else word


def find_entries(entries: Iterable[Entry], name: str) -> list[Entry]:
    """The entry whose id is `name`, or else all those with this name or file name. It takes no wildcards."""
    found = [entry for entry in entries if name in (entry.id, entry.name, entry.path.stem)]
    return [entry for entry in found if entry.id == name] or found


def select(suite: Suite, selection: Selection) -> list[Entry]:
    """The chosen entries, in the suite's order. Raises UsageError if there are none."""
    kinds = [target for target in selection.targets if target in KINDS]
    targets = [target for target in selection.targets if target not in KINDS]
    picked = {entry.id for target in targets for entry in _target(suite, target)}
    named = [entry for name in selection.names for entry in _named(suite.entries, name)]
    named += _of_skills(suite, selection.skill_folders)
    if not named and (kinds or not picked):
        named = [entry for entry in suite.entries if not entry.retired]
    picked |= {entry.id for entry in named if not kinds or entry.kind in kinds}
    chosen = [entry for entry in suite.entries if entry.id in picked]
    known_tags = {tag for entry in suite.entries for tag in entry.tags}
    for tag in selection.tags:
        if tag not in known_tags:
            raise UsageError(f'no definition has the tag "{tag}".' + suggest(tag, known_tags))
    if selection.tags:
        chosen = [entry for entry in chosen if set(entry.tags) & set(selection.tags)]
    if not suite.entries:
        lack = f"no definitions in {suite.library.settings.definitions}"
        raise UsageError(
            f"{lack}, and no skill with an evals/evals.json. {_unread(suite)}{_first_step(suite)}"
        )
    if not chosen:
        raise UsageError("the selection matches no active definition. See them with: eval-harness list")
    return chosen


def _first_step(suite: Suite) -> str:
    if suite.library.settings.is_bash_layout:
        return "This is the bash harness's layout. Write its settings with: eval-harness init"
    skill = next((skill.shown for skill in suite.library.skills.all()), "SKILL_FOLDER")
    return f"Draft definitions with: eval-harness init {skill}"


def _target(suite: Suite, target: str) -> list[Entry]:
    if ":" not in target:
        return [e for e in suite.entries if not e.retired and fnmatchcase(f"{e.kind}:{e.id}", target)]
    kind, _, name = target.partition(":")
    found = [entry for entry in _named(suite.entries, name, target) if fnmatchcase(entry.kind, kind)]
    if not found:
        other = "activation" if kind == "eval" else "eval"
        raise UsageError(f'"{target}" matches no definition. Did you mean "{other}:{name}"?')
    return found


def _named(entries: Sequence[Entry], name: str, shown: str | None = None) -> list[Entry]:
    """The entries that a name, a wildcard or `plugin:skill` matches. Retired ones need their exact name."""
    found = find_entries(entries, name) or [
        e for e in entries if not e.retired and (fnmatchcase(e.id, name) or fnmatchcase(e.name, name))
    ]
    if not found and ":" in name:
        found = [
            entry
            for entry in entries
            if isinstance(entry, Definition) and not entry.retired
            if name in map(qualified, entry.treatment.skills)
        ]
    if not found:
        raise UsageError(f'"{shown or name}" matches no definition.' + suggest(name, (e.id for e in entries)))
    return found


def _of_skills(suite: Suite, folders: Sequence[Path]) -> list[Entry]:
    """The definitions in these skills' own files. Raises UsageError if none of the skills has any."""
    real = {folder.resolve() for folder in folders}
    found = [
        entry
        for entry in (suite.entries if folders else ())
        if real & ({entry.owner.resolve()} if entry.owner else set(entry.path.resolve().parents))
        if not entry.retired
    ]
    if found or not folders:
        return found
    shown = [suite.library.settings.shown(folder) for folder in folders]
    written = [
        f"{entry.kind}:{entry.id}"
        for entry in suite.entries
        if isinstance(entry, Definition) and not entry.retired
        if any(skill.real_path in real for skill in entry.treatment.skills)
    ]
    advice = f"Draft definitions with: eval-harness init {shown[0]}"
    if written:
        advice = f"Run the definitions that use it with: eval-harness run {' '.join(written)}"
    named = some_of(shown, rest=passed_over.SEE_LINT)
    lack = f"{named} {'have' if shown[1:] else 'has'} no evals/evals.json."
    raise UsageError(f"{lack} {_unread(suite, folders)}{advice}")


def _unread(suite: Suite, folders: Sequence[Path] = ()) -> str:
    """The sentences about evals that were seen and not run, for an error that says that there are none."""
    return "".join(f"{line[0].upper()}{line[1:]} " for line in passed_over.warnings_for(suite, folders))


def left_out(suite: Suite, selection: Selection) -> tuple[list[str], list[str]]:
    """The warnings and the notes about what a selection of skills, or of everything, saw and does not run."""
    folders, by_id = selection.skill_folders, any(target not in KINDS for target in selection.targets)
    if not folders and (by_id or selection.names or selection.tags):
        return [], []
    return passed_over.warnings_for(suite, folders), passed_over.notes_for(suite, folders)
