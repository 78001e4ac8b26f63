"""A repository is installed once, whatever files are written over it."""

import json
import os
import shutil
import subprocess

import pytest

from harness.execution.temp_dirs import TempDirs
from harness.files import File
from harness.suite.model import Fixture
from harness.workspace.copying import copy_tree
from harness.workspace.fixtures import Fixtures
from harness.workspace.installs import fingerprint

INSTALL = (
    'echo >> "$LAB/installs"; pwd > where; printf "\\0%s" "$PWD" > binary; mkdir lib; ln -s "$PWD/lib" link'
)


def repository(lab):
    lab.write("repo/a.txt", "a")
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init", "-qb", "main"], ["add", "."], [*who, "commit", "-qm", "m"], ["rev-parse", "HEAD"]):
        done = subprocess.run(["git", *words], cwd=lab.root / "repo", env=lab.env, capture_output=True)
    return done.stdout.decode().strip()


@pytest.mark.slow
def test_one_more_file_over_a_repository_installs_nothing_again_even_after_gc(lab):
    repository(lab)
    files = {"project/link/one.txt": "1"}
    for more in ("two.txt", "project/three.txt"):
        files[more] = "more"
        lab.write("fixtures/app.yaml", json.dumps({"repo": "repo", "install": INSTALL, "files": files}))
        holds = f'test -f {more} -a -f project/lib/one.txt -a "$(cat project/where)" = "$PWD/project"'
        lab.hook("agent", f"{holds} || exit 1")
        lab.define(trials=1, fixture="app", checks=[{"run": holds}])
        assert lab.run().paid == (2, 6)
        lab.run("gc", "--keep", 1, "--yes")
    assert (lab.folder / "installs").read_text() == "\n"


def test_the_fingerprint_is_that_of_files_written_right_after_the_install(lab, monkeypatch):
    monkeypatch.setenv("LAB", str(lab.folder))
    fixture = Fixture("f", "repo", repository(lab), INSTALL, {"project/link/one.txt": File(b"1")})
    fixtures = Fixtures(lab.root, lab.folder / "cache", temp_dirs := TempDirs(lab.root))
    found = fixtures.installed(fixture)
    temp_dirs.close()
    project = shutil.copytree(lab.root / "repo", lab.folder / "0123456789ab/project")
    subprocess.run(["sh", "-c", INSTALL], cwd=project, check=True)
    (project / "link/one.txt").write_text("1")
    assert found == fingerprint(project.parent, str(project.parent))


def test_a_copy_has_the_contents_modes_and_times(tmp_path):
    (source := tmp_path / "source/deep").mkdir(parents=True)
    for name, size, mode in (
        ("empty", 0, 0o644),
        ("tool", 9, 0o755),
        ("fixed", 70_000, 0o444),
        ("big", 2**21, 0o600),
    ):
        (source / name).write_bytes(os.urandom(size))
        (source / name).chmod(mode)
        os.utime(source / name, ns=(size, 10**18 + size))
    (source / "link").symlink_to("tool")
    (source / "up").symlink_to("..")
    (source / "none").symlink_to("missing")
    (source / "closed/inner").mkdir(parents=True)
    (source / "closed/inner/file").write_text("kept")
    for number, folder in enumerate((source / "closed/inner", source / "closed", source, source.parent)):
        os.utime(folder, ns=(0, 10**18 + number))
        folder.chmod(0o555 if number < 2 else 0o750)
    copy_tree(source.parent, tmp_path / "copy")

    def described(path):
        status = path.lstat()
        if path.is_symlink():
            content = os.readlink(path)
        else:
            content = {p.name: described(p) for p in path.iterdir()} if path.is_dir() else path.read_bytes()
        return content, status.st_mode, status.st_mtime_ns

    assert described(tmp_path / "copy") == described(source.parent)
