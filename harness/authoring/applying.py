"""`--apply`: writing an edit that was tried in memory to the skill's own folder."""

from collections.abc import Mapping
from pathlib import Path

from harness.errors import HarnessError
from harness.files import rewrite
from harness.suite.skills import Skill, skill_file


def apply_changes(skill: Skill, changes: Mapping[str, bytes | None]) -> list[str]:
    """Give each of the skill's files these bytes, or delete it for None. Returns the files as messages name them.

    Nothing is written unless each still holds what `skill.files` read, which is what was measured.
    """
    paths = {name: _path_of(skill, name) for name in changes}
    shown = {name: Path(skill.shown, path.relative_to(skill.path)).as_posix() for name, path in paths.items()}
    try:
        for name, path in paths.items():
            if not path.is_file() or path.read_bytes() != skill.files[name].data:
                cure = "Run the command again to measure it as it is now."
                raise HarnessError(f"{shown[name]} changed meanwhile, so nothing was written. {cure}")
            if changes[name] is None and not path.parent.resolve().is_relative_to(skill.real_path):
                raise HarnessError(f"{shown[name]} lies in a linked folder, so nothing was written.")
        # Deletions come last, so that a failure leaves no text that names a missing file.
        for name, data in sorted(changes.items(), key=lambda change: change[1] is None):
            if data is None:
                paths[name].unlink()
            else:
                rewrite(paths[name], data)
    except OSError as error:
        raise HarnessError(f"{shown[name]} cannot be changed: {error.strerror}.") from None
    return list(shown.values())


def _path_of(skill: Skill, name: str) -> Path:
    """Where a file lies on disk. SKILL.md may be spelled otherwise there."""
    return (name == "SKILL.md" and skill_file(skill.path)) or skill.path / name
