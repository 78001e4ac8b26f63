"""What a case puts into the workspace: its `add_dirs`, and what its scaffold script makes."""

import os
import posixpath
import re
import shlex
from pathlib import Path

from harness.files import File, Files, encode, is_inside, relative_path
from harness.suite.model import Fixture
from harness.suite.plugin_evals.finding import GRADERS, MOCKS, NO_CASES, PROMPT, SETTINGS, is_case
from harness.suite.plugin_evals.reading import Reader, WrittenCase
from harness.suite.plugin_evals.schema import Baseline
from harness.suite.skills import read_file, read_folder

_ASIDE = ".scaffold"  # holds the script with its inputs, and the added folders, until the script starts
# The script finds an empty workspace, a home of its own and a git user, as it does under `claude plugin eval`.
_RUN_SCRIPT = (
    f'aside=$(mktemp -d) && trap \'rm -rf "$aside"\' EXIT && mv {_ASIDE}/* "$aside" && rm -r {_ASIDE} && '
    'HOME="$aside/home" bash "$aside"/source/{script} && '
    '{{ ! ls -A "$aside/home" | grep -vxE "[.](gitconfig|cache|npm)" >&2 || '
    '{{ echo "is what the script left in its home folder, and no agent can be given that here." >&2; exit 1; }}; }} && '
    '{{ [ ! -d "$aside/added" ] || cp -R "$aside/added/." .; }}'
)
_GIT_USER = b"[user]\nname = Plugin Eval\nemail = eval@example.invalid\n[init]\ndefaultBranch = main\n"
_NAMED_PATH = re.compile(r"(?:\.\.|\$\w+|[})\"'])/((?:\.\./)*[\w.-]+(?:/[\w.-]+)*)")


def fixture_of(case: WrittenCase, suite: Path, reader: Reader) -> Fixture | None:
    added = _added(case, suite, reader)
    if not (script := case.context.scaffold_script):
        return Fixture(f"add_dirs of {case.folder.name}", files=added) if added else None
    if not (case.folder / script).is_file():
        raise case.remark(
            "scaffold_script", f'scaffold_script: there is no "{script}" in the case\'s folder.'
        )
    start = (case.folder / script).relative_to(reader.top).as_posix()
    sources = _script_inputs(case, suite, reader) | {
        start: File(encode(reader.text(case.folder / script)), True)
    }
    files = {f"{_ASIDE}/source/{path}": file for path, file in sources.items()}
    files |= {f"{_ASIDE}/added/{path}": file for path, file in added.items()}
    files[f"{_ASIDE}/home/.gitconfig"] = File(_GIT_USER)
    install = _RUN_SCRIPT.format(script=shlex.quote(start))
    return Fixture(f"scaffold of {case.folder.name}", install=install, files=files)


def _added(case: WrittenCase, suite: Path, reader: Reader) -> Files:
    """The files of `add_dirs`, at the paths that they have in the case's folder."""
    files: Files = {}
    for written in case.context.add_dirs:
        name = "." if posixpath.normpath(written) == "." else relative_path(written)
        if not name or not (case.folder / name).is_dir():
            raise case.remark("add_dirs", f'add_dirs: "{written}" is no folder inside the case\'s.')
        if name.partition("/")[0] in (GRADERS, MOCKS):
            raise case.remark("add_dirs", f'add_dirs: no agent may be given "{written}".')
        found = _files_in(case.folder / name, case, suite, reader)
        files |= {posixpath.normpath(f"{name}/{path}"): file for path, file in found.items()}
    return files


def _script_inputs(case: WrittenCase, suite: Path, reader: Reader) -> Files:
    """The case's own files, and those further up that its shell scripts name, by their path from the top."""
    files: Files = {}
    pending, seen = [case.folder], {case.folder}
    above = [folder for folder in case.folder.parents if folder.is_relative_to(reader.top)]
    while pending:
        path = pending.pop()
        found = _files_in(path, case, suite, reader)
        for name, file in found.items():
            files[
                (path.parent if path.is_file() else path).joinpath(name).relative_to(reader.top).as_posix()
            ] = file
            if b".." in file.data and (
                name.endswith((".sh", ".bash")) or name == case.context.scaffold_script
            ):
                words = _NAMED_PATH.findall(file.data.decode("utf-8", "replace"))
                named = {Path(os.path.normpath(top / w.replace("../", ""))) for w in words for top in above}
                new = {one for one in named - seen if one not in above and one.name != ".." and one.exists()}
                pending += (one for one in new if one.is_relative_to(reader.top))
                seen |= new
    return files


def _files_in(path: Path, case: WrittenCase, suite: Path, reader: Reader) -> Files:
    """A folder's files, or one file, without any case's prompt, graders, reference transcripts and mocks."""
    references = (one.baseline_file for one, _ in case.graders if isinstance(one, Baseline))
    hidden = [*(case.folder / name for name in references), *(suite / name for name in NO_CASES)]
    nearby = (*path.parents, path, *(found.parent for found in path.rglob(GRADERS)))
    for folder in (one for one in nearby if one.is_relative_to(suite) and is_case(one)):
        hidden += (folder / name for name in (PROMPT, SETTINGS, GRADERS, MOCKS))
    if any(is_inside(path, one) for one in hidden):
        return {}
    if path.is_file():
        return (
            {path.name: read_file(path, reader.settings.shown(path))} if is_inside(path, reader.top) else {}
        )
    if not (is_inside(path, reader.top) or is_inside(path, reader.settings.root)):
        raise case.remark("add_dirs", f'add_dirs: "{path.name}" is a link that leaves the project.')
    within = reader.top, reader.settings.root
    return read_folder(path, reader.settings.shown(path), within, set(map(os.path.realpath, hidden)))
