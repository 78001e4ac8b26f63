"""Two installs of the same things have one fingerprint, and installs of different things have two."""

import io
import json
import shutil
import sys
import tarfile
import zipfile

import pytest

from harness.execution.temp_dirs import TempDirs
from harness.suite.model import Fixture
from harness.workspace.fixtures import Fixtures
from harness.workspace.installs import fingerprint


def of_file(tmp_path, name, content, made_in="/tmp/run/0123456789ab"):
    shutil.rmtree(tree := tmp_path / "tree", ignore_errors=True)
    (tree / name).parent.mkdir(parents=True)
    (tree / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return fingerprint(tree, made_in)


def zipped(text, year):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("a", (year, 1, 1, 0, 0, 0)), text)
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("stamp", "Fri Dec 25 19:16:01 UTC 2026\n", "Mon Jan  4 07:00:59 AM CET 2027\n"),
        ("stamp", "prunedAt: Fri, 25 Dec 2026 19:16:01 GMT", "prunedAt: Mon, 4 Jan 2027 01:02:03 +0100"),
        ("stamp", '{"at": "2026-12-25T19:16:01.123Z"}', '{"at": "2027-01-04T01:02:03+01:00"}'),
        (
            "stamp",
            "1798226161 1798226161123456789 1798226161.5",
            "1799000000 1799000000987654321 1799000000.25",
        ),
        ("stamp", "built 20261225-191601", "built 20270104-010203"),
        ("bin/tool", "#!/home/ann/.pyenv/bin/python\n", "#!/usr/bin/python\n"),
        ("direct_url.json", '"file:///home/ann/a-1.whl"', '"file:///srv/ci/job/a-1.whl"'),
        ("lock", '"resolved": "https://a.example/x.tgz"', '"resolved": "http://b.example/npm/x.tgz"'),
        ("install.log", "took 3 s", "took 4 s"),
        ("node_modules/.cache/x", "1", "2"),
        (".cache/x", "1", "2"),
        ("a/__pycache__/b.pyc", "1", "2"),
        ("app.jar", zipped("a", 2020), zipped("a", 2021)),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_times_folders_caches_and_logs_are_no_difference(tmp_path, name, first, second):
    assert of_file(tmp_path, name, first) == of_file(tmp_path, name, second)


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        ("version", "1.2.3 at 2026-12-25T19:16:01Z", "1.2.4 at 2026-12-25T19:16:01Z"),
        ("version", "1", "2"),
        ("lock", "https://a.example/v1/x", "https://a.example/v2/x"),
        ("pyvenv.cfg", "version = 3.11.7\n", "version = 3.12.0\n"),
        ("node_modules/lru-cache/index.js", "a", "b"),
        ("tool", b"\0one", b"\0two"),
        ("app.jar", zipped("a", 2020), zipped("b", 2020)),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_other_content_is_a_difference(tmp_path, name, first, second):
    assert of_file(tmp_path, name, first) != of_file(tmp_path, name, second)


@pytest.mark.slow
@pytest.mark.parametrize(("version", "differ"), [("1", False), ("2", True)])
def test_arms_on_different_installs_claim_no_effect(lab, version, differ):
    (lab.folder / "bin/date").symlink_to(shutil.which("date"))
    (lab.folder / "latest").write_text("1")
    install = 'cp "$LAB/latest" version; date +%s%N > stamp; pwd > where'
    lab.write("fixtures/tool.yaml", json.dumps({"install": install}))
    lab.define(fixture="tool")
    lab.run()
    shutil.rmtree(lab.results / ".cache")
    (lab.folder / "latest").write_text(version)
    lab.skill("one", "Use when asked to write anything.")
    lab.run(code=None)
    assert (bool(lab.row().get("installs_differ")), lab.row()["effect"] != "helps") == (differ, differ)


def npm_package(folder, version):
    files = {
        "package.json": json.dumps({"name": "dep", "version": version, "bin": "run.js"}),
        "run.js": "#!/usr/bin/env node\n",
    }
    with tarfile.open(folder / "dep.tar", "w") as archive:
        for name, text in files.items():
            (member := tarfile.TarInfo(f"package/{name}")).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return f"npm install --offline --no-audit --cache .npm {folder}/dep.tar"


def python_package(folder, version):
    info = f"dep-{version}.dist-info"
    files = {
        "dep.py": "def main(): pass\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: dep\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ndep = dep:main\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(wheel := folder / f"dep-{version}-py3-none-any.whl", "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return f"{sys.executable} -m venv env && env/bin/pip install --no-index {wheel}"


@pytest.mark.slow
@pytest.mark.parametrize("package", [npm_package, python_package])
def test_real_installers_agree_until_a_version_differs(tmp_path, monkeypatch, package):
    if package is npm_package and not shutil.which("npm"):
        pytest.skip("needs npm")
    found = []
    for number, version in enumerate(["1.0.0", "1.0.0", "1.0.1"]):
        (machine := tmp_path / ("machine" * (number + 1))).mkdir()
        monkeypatch.setenv("HOME", str(machine))
        monkeypatch.setattr("tempfile.tempdir", str(machine))
        fixtures = Fixtures(machine, machine / "cache", temp_dirs := TempDirs(tmp_path / "project"))
        found.append(fixtures.installed(Fixture("f", install=package(machine, version))))
        temp_dirs.close()
    assert found[0] == found[1] != found[2]
