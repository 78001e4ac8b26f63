"""A rebuilt workspace is the one that the agent left."""

import contextlib
import json
import os
import pickle
import random
import shutil
import stat
import subprocess
import time

import pytest

from harness.execution.temp_dirs import TempDirs
from harness.files import File, remove
from harness.store.store import Store
from harness.suite.model import Fixture
from harness.workspace.changes import Watch, list_tree
from harness.workspace.final_workspace import FinalWorkspace
from harness.workspace.fixtures import Fixtures
from harness.workspace.setup import Setup

FILES = {name: File(name.encode()) for name in ("a/a", "a/b/a", "a/b/c", "b", "c/c")} | {
    "x": File(b"x", True)
}
INSTALL = "mkdir empty; ln -s b link; touch -t 200101010000 old; touch -t 200201010000 c/c a/a"
CHANGES = "write write same folder delete move move mode link hard touch date swap"
SKILL = {".agents/skills/s/SKILL.md": File(b"skill")}


@pytest.fixture
def place(tmp_path):
    temp_dirs = TempDirs(tmp_path)
    yield Store(tmp_path / "store"), Fixtures(tmp_path, tmp_path / "cache", temp_dirs), temp_dirs
    temp_dirs.close()


def lived_in(place, setup, folder, act):
    """The FinalWorkspace of a trial in `folder`."""
    store, fixtures, _ = place
    template = fixtures.prepared(setup.fixture)
    watch = Watch(folder, template, setup.build(folder, template))
    act()
    changes, layout = watch.left(store.put_blob, bytes)
    assert pickle.loads(pickle.dumps(watch)).left(store.put_blob, bytes) == (
        changes,
        layout,
    )  # as from a receipt
    return FinalWorkspace(store, fixtures, setup.save(store), changes, layout)


def change_at_random(folder, chance):
    for _ in range(chance.randint(1, 12)):
        tree = {name: status for name, status in sorted(list_tree(folder)[0].items()) if name[:4] != ".git"}
        homes = ["", *(name for name, status in tree.items() if stat.S_ISDIR(status.st_mode))]
        if not tree:
            return
        old, new = folder / chance.choice(list(tree)), folder / chance.choice(homes) / chance.choice("abcde")
        kind = chance.choice(CHANGES.split())
        if (old.is_symlink() and kind not in ("delete", "move", "swap")) or new.is_symlink():
            continue
        with contextlib.suppress(OSError):  # such as a folder moved into itself
            if kind == "write":
                chance.choice([old, new]).write_bytes(chance.randbytes(chance.randint(0, 5)))
            elif kind == "same":
                old.write_bytes(old.read_bytes())
            elif kind == "folder":
                (new / chance.choice(["", "deep/er"])).mkdir(parents=True)
            elif kind == "delete":
                remove(old)
            elif kind == "move":
                old.rename(new)
            elif kind == "mode":
                old.chmod(chance.choice([0o700, 0o1777] if old.is_dir() else [0o600, 0o444, 0o750, 0o664]))
            elif kind == "link":
                new.symlink_to(chance.choice([os.path.relpath(old, new.parent), "nowhere"]))
            elif kind == "hard":
                os.link(old, new)
            elif kind == "touch":
                os.utime(old)
            elif kind == "date":
                os.utime(old, (0, time.time() + chance.choice([-1e9, -1e6, 1e5]) * chance.uniform(0.5, 1)))
            else:
                was_folder = old.is_dir()
                remove(old)
                old.write_bytes(b"file") if was_folder else old.mkdir()


def described(folder):
    """Each entry's mode, content, other names and rank in time."""
    tree = {name: status for name, status in list_tree(folder)[0].items() if name.split("/")[0] != ".git"}
    times = sorted({status.st_mtime_ns for status in tree.values()})

    def content(path):
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {
        name: (
            oct(status.st_mode),
            content(folder / name),
            sorted(
                other
                for other in tree
                if tree[other].st_ino == status.st_ino and stat.S_ISREG(status.st_mode)
            ),
            times.index(status.st_mtime_ns),
        )
        for name, status in tree.items()
    }


@pytest.mark.parametrize("install", ["", INSTALL], ids=["files", "installed"])
@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 120), marks=pytest.mark.slow)], ids=len)
def test_random_changes_are_rebuilt(place, install, seeds):
    for seed in seeds:
        setup = Setup(
            Fixture("f", install=install, files=FILES), SKILL, {"b": File(b"steering")}, seed % 2 == 0
        )
        with place[2].folder() as live, place[2].folder() as rebuilt:
            final = lived_in(place, setup, live, lambda: change_at_random(live, random.Random(seed)))  # noqa: B023
            final.rebuild(rebuilt)
            assert described(rebuilt) == described(live), seed
            for name in {*FILES, "a", "a/b", "c", "empty", *list_tree(live)[0]}:
                if (
                    os.path.realpath(path := live / name) == str(path)
                    and not path.is_symlink()
                    and not name.startswith(".git")
                ):
                    expected = path.read_bytes() if path.is_file() else b"" if path.exists() else None
                    assert final.read(name) == expected, (seed, name)


def test_a_folder_in_the_place_of_its_twin_is_noticed(place):
    files = {f"{number}/{side}/file": File(side.encode()) for number in range(30) for side in "ab"}

    def act():
        for number in range(30):
            shutil.rmtree(live / f"{number}/a")
            (live / f"{number}/b").rename(live / f"{number}/a")

    with place[2].folder() as live:
        final = lived_in(place, Setup(Fixture("f", files=files), {}, {}), live, act)
    assert {final.read(f"{number}/a/file") for number in range(30)} == {b"b"}


def test_the_agents_commits_are_rebuilt_on_ours(place):
    work = "git mv a lib; git commit -qm moved; git checkout -qb topic; git gc -q --prune=now; echo y > x"
    look = "git fsck; git log --format='%H %s'; git branch; git status --porcelain"
    with place[2].folder() as live, place[2].folder() as rebuilt:
        setup = Setup(Fixture("f", files=FILES), SKILL, {}, git=True)
        final = lived_in(place, setup, live, lambda: subprocess.run(work, shell=True, cwd=live, check=True))
        final.rebuild(rebuilt)
        seen = [subprocess.check_output(look, shell=True, cwd=folder) for folder in (live, rebuilt)]
    assert seen[0] == seen[1] and b"moved" in seen[0]
    assert b"[user]" in final.read(".git/config") and not final.exists(".git/MERGE_HEAD")


def test_every_changed_file_is_kept_as_it_was_found(place):
    files = {f"src/{number}.txt": File(b"old %d" % number) for number in range(120)}
    files |= {"memo.docx": File(b"PK\0old"), "gone/a": File(b"a"), "gone/deep/b": File(b"b")}

    def act():
        shutil.rmtree(live / "gone")
        for name in files.keys() - {"gone/a", "gone/deep/b"}:
            (live / name).write_bytes(b"new")

    for install in ("", "true"):
        with place[2].folder() as live:
            changes = lived_in(
                place, Setup(Fixture("f", install=install, files=files), {}, {}), live, act
            ).changes
        found = {
            name: File(place[0].blob(change.before)) for name, change in changes.items() if change.before
        }
        assert found == files
        assert (changes["gone"].kind, changes["gone"].folder) == ("deleted", True)


def checked(lab, notes):
    """A definition whose checks each need one thing that files' contents do not tell."""
    files = {"src/main.c": "code", "key": "k", "notes.txt": notes}
    lab.write("fixtures/code.yaml", json.dumps({"files": files}))
    lab.env["MY_TOKEN"] = "hunter2" * 2
    lab.hook(
        "agent", "mv src lib; chmod 600 key; touch z.c; sleep 0.02; cp z.c a.out; echo more >> notes.txt"
    )
    commands = [
        "test ! -e src",
        "ls -l key | grep -q '^-rw-------'",
        "test a.out -nt z.c",
        "test z.c -nt lib/main.c",
    ]
    tasks = [{"input": "Build it.", "checks": [{"run": command} for command in commands]}]
    lab.define(fixture="code", tasks=tasks, conditions=None, skill="one", delta_threshold=None)


def test_a_run_check_sees_moves_modes_and_the_order_of_times(lab):
    checked(lab, "the word is " + "hunter2" * 2)
    lab.run("--trials", 2)
    assert lab.row()["score"] == 5
    assert len({json.loads(path.read_text())["head"]["digest"] for path in lab.records("trials")}) == 1
    blobs = [path.read_bytes() for path in lab.results.glob("store/blobs/*/*")]
    assert b"the word is [redacted MY_TOKEN]" in blobs


@pytest.mark.slow
def test_all_that_a_rebuild_needs_survives_gc_a_bundle_and_a_cluster(lab):
    pytest.importorskip("distributed")
    checked(lab, "plain")
    lab.run("--trials", 1, "--cluster", "local", "-n", 1)
    lab.run("gc", "--yes")
    lab.run("export", "latest", lab.folder / "run.tar.gz")
    shutil.rmtree(lab.results)
    lab.run("import", lab.folder / "run.tar.gz")
    shutil.rmtree(lab.results / "store/checks", ignore_errors=True)
    assert lab.run("--trials", 1).paid == (0, 0)
    assert lab.row()["score"] == 5
    [record] = lab.records("trials")
    [before] = [
        change["before"]
        for change in json.loads(record.read_text())["body"]["changes"]
        if change["path"] == "notes.txt"
    ]
    assert Store(lab.results / "store").blob(before) == b"plain"
