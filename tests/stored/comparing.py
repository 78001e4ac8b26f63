"""Holds what today's code printed or wrote to what the release did."""

import copy
import json
import re
import shutil

import pytest

from tests.support import SCRIPTS

TIME = re.compile(r"\d{4}-\d\d-\d\d(T\d\d[-:]\d\d[-:]\d\d(\.\d+)?Z(-\d+)?)?")
KINDS = ("trials", "judgments", "checks", "failures", "ingested", "pins", "tools")
# What today's code says on purpose, and the release did not.
ADDED_WARNING = re.compile(
    r"were made on other evidence|^no judge could see|failed and were retried|so the agent is not given it"
)
ADDED_ADVICE = re.compile(
    r"\. Raise the limit with --timeout SECONDS or the timeout setting|(?<=a longer )--"
    r"|; until then it is skipped"
)


def twin(lab, folder, scripts=SCRIPTS):
    """A copy of the lab in `folder`, which runs today's code unless `scripts` says otherwise."""
    shutil.copytree(lab.folder, folder, symlinks=True)
    other = copy.copy(lab)
    other.folder, other.root, other.scripts = folder, folder / "project", scripts
    other.env = {name: value.replace(str(lab.folder), str(folder)) for name, value in lab.env.items()}
    (folder / "calls").write_text("")
    return other


def timeless(lab, text):
    """The text without dates, and without the place of the lab."""
    return TIME.sub("TIME", text.replace(str(lab.folder), "LAB"))


def assert_kept(old, new, **options):
    """Fail with all the `differences`, if there are any."""
    if found := differences(old, new, **options):
        pytest.fail("\n".join([f"{len(found)} differences from the release:", *found[:40]]))


def differences(old, new, *, varying=(), at=""):
    """A line for each field of `old` that `new` lacks or holds another value in.

    `new` may have more fields. Those named in `varying` are held to their type alone.
    """
    field = at.rpartition("/")[2]
    if old is None and "/expected" in at:  # an estimate now has a price where like calls do
        return []
    if type(old) is not type(new) and {type(old), type(new)} != {int, float}:  # JSON has one kind of number
        return [f"{at}: {old!r:.200} is now {new!r:.200}"]
    if field == "warnings" and isinstance(new, list):
        new = [one for one in new if one in old or not ADDED_WARNING.search(str(one))]
    if isinstance(old, list) and len(old) == len(new):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if not isinstance(old, dict):
        same = old == new or field in varying or (isinstance(new, str) and old == ADDED_ADVICE.sub("", new))
        return [] if same else [f"{at}: {old!r:.400} is now {new!r:.400}"]
    found = [f"{at}/{name} is gone" for name in old if name not in new]
    for name in old:
        if name in new:
            found += differences(old[name], new[name], varying=varying, at=f"{at}/{name}")
    return found


def run_files(lab, folder):
    """Each file of a run folder by its name, with JSON parsed. The report is a page, and has its own tests."""
    files = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.suffix != ".html":
            text = timeless(lab, path.read_text(encoding="utf-8"))
            name = timeless(lab, path.relative_to(folder).as_posix())
            if path.suffix == ".jsonl":
                content = [json.loads(line) for line in text.splitlines()]
                if path.name.startswith("details"):  # which are written as their verdicts are reached
                    content.sort(key=lambda details: details["id"])
            else:
                content = json.loads(text) if path.suffix == ".json" else text
            files.setdefault(name, []).append(content)
    return files


def all_run_files(lab):
    """`run_files` of every run, oldest first."""
    return [run_files(lab, folder) for folder in sorted(lab.results.glob("2*"))]


def store_records(lab):
    """The sealed records under each kind and key, oldest first, without the seal, which covers the date."""
    found = {}
    for kind in KINDS:
        records = [(json.loads(path.read_bytes()), path) for path in lab.records(kind)]
        for record, path in sorted(records, key=lambda pair: pair[0]["head"]["date"]):
            # Where a key has several records, a suffix that differs from run to run tells them apart.
            key = path.name.partition(".")[0] if kind in ("failures", "pins", "tools") else path.stem
            content = json.loads(timeless(lab, json.dumps(record | {"digest": None})))
            found.setdefault(f"{kind}/{key}", []).append(content)
    return found


def store_files(lab):
    """The bytes of every record and blob."""
    folders = [lab.results / "store" / kind for kind in (*KINDS, "blobs")]
    return {path: path.read_bytes() for folder in folders for path in folder.glob("*/*")}
