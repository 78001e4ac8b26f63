"""export and import, between two labs that stand for two machines."""

import gzip
import io
import json
import shutil
import subprocess
import tarfile

import pytest

from harness import limits
from harness.hashing import digest_bytes
from harness.store import records
from harness.store.failures import FailureOnTrial, save_failure
from harness.store.judgments import OfAttempt, find_absence, find_for_attempt, save_for_attempt
from harness.store.store import KINDS, Digest, Store, blob_address
from harness.store.trials import Trial, TrialHead
from tests.runs.free import free
from tests.runs.test_gc import counts, forget_runs
from tests.support import PANEL, Lab

pytestmark = pytest.mark.slow

ZEROS = "0" * 40
ROW = b'{"id":"x","name":"x","adapter":"kiro-cli","status":"PASS","score":4}\n'


def copy_of(lab, name="other"):
    (folder := lab.folder / name).mkdir()
    other = Lab(folder)
    shutil.copytree(
        lab.root, other.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("results", "*.gz")
    )
    other.settings = lab.settings
    return other


def members(bundle):
    with tarfile.open(bundle) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}


def pack(path, files, *extra):
    with tarfile.open(path, "w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
        for member in extra:
            archive.addfile(member)
    return path


def tree(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def git_repository(lab):
    lab.write("repo/kept.txt", "first\n")
    commit(lab)
    lab.write("fixtures/app.yaml", "repo: repo\ncommit: main\n")


def commit(lab):
    who = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for words in (["init", "-qb", "main"], ["add", "."], [*who, "commit", "-qm", "m", "--allow-empty"]):
        subprocess.run(["git", *words], cwd=lab.root / "repo", env=lab.env, check=True)


def test_a_machine_without_the_agent_a_judge_or_the_repository_pays_nothing(lab):
    git_repository(lab)
    tool = lab.folder / "bin" / "my-agent"
    tool.write_text(f'#!/bin/sh\nexec sh {lab.root}/agent.sh "$@"\n')
    tool.chmod(0o755)
    lab.adapter(command=["my-agent"], version_command=["my-agent", "--version"])
    lab.hook("agent", "[ -d project ] && echo made > project/new.txt")
    lab.hook("judge-probe", '[ "$model" = gemini-x ] && { echo "no key in $HOME/.keys" >&2; exit 1; }')
    checks = [
        {"run": "grep first project/kept.txt"},
        {"file": {"path": "project/new.txt", "contains": "made"}},
    ]
    lab.define(fixture="app", checks=checks, trials=2)
    assert lab.run().paid == (4, 8)
    assert str(lab.folder) in (lab.latest / "meta.json").read_text()
    free(lab, "export", "latest", "out.tar.gz")
    bundle = lab.root / "out.tar.gz"
    files = members(bundle)
    assert {name.split("/")[0] for name in files} == {lab.latest.name}
    assert json.loads(files[f"{lab.latest.name}/bundle.json"])["format"] == 1
    assert str(lab.folder).encode() not in gzip.decompress(bundle.read_bytes())

    other = copy_of(lab)
    shutil.rmtree(other.root / "repo")
    shutil.copy(lab.folder / "judge-probe.sh", other.folder)
    added = other.run("import", bundle, "--json").json["added"]
    assert [added[kind] for kind in ("trials", "judgments", "checks", "tools", "pins")] == [4, 8, 4, 1, 1]
    assert json.loads((other.latest / "imported-from.json").read_text())["bundle"] == "out.tar.gz"
    assert not (other.latest / "store").exists()
    assert other.run("list", "--json").json["definitions"][0]["status"] == "CURRENT"
    again = other.run()
    assert again.paid == (0, 0)
    assert "stands in" in again.text
    assert other.row() == lab.row()


def test_an_import_overwrites_no_run_record_or_pin(lab):
    git_repository(lab)
    lab.define(trials=1)
    lab.define("two", fixture="app", trials=1)
    other = copy_of(lab)
    lab.run()
    free(lab, "export", "latest", "out.tar.gz")
    assert "--force" in free(lab, "export", "latest", "out.tar.gz", code=3).err
    assert "never overwrites" in free(lab, "import", "out.tar.gz", code=3).err
    commit(other)
    other.hook("agent", 'echo "another attempt"')
    other.run()
    before, latest = tree(other.results), other.latest
    warned = free(other, "import", lab.root / "out.tar.gz", "--name", "laptop").err
    assert "own attempt at 2 trials" in warned
    assert "pins 1 fixture to another commit" in warned
    assert before.items() <= tree(other.results).items()
    assert other.latest == latest
    assert other.run().paid == (0, 0)


def test_secrets_stay_behind_even_if_they_were_none_when_the_run_was_made(lab):
    lab.define(trials=1)
    lab.hook("agent", '[ "$skilled" ] && echo "hunter2-hunter2"')
    judges = lab.folder / "judges.yaml"
    judges.write_text("judges: [{tool: judge}]\n")
    lab.run("--judge", judges)
    (lab.latest / "link").symlink_to(lab.root / "agent.sh")
    exported = free(lab, "export", "--json", env={"MY_TOKEN": "hunter2-hunter2"})
    everything = gzip.decompress((lab.root / exported.json["file"]).read_bytes())
    assert b"hunter2" not in everything
    assert b"[redacted MY_TOKEN]" in everything
    assert str(lab.folder).encode() not in everything
    assert exported.json["records"]["trials"] == 1
    assert "hold a secret" in exported.err
    assert "not plain files" in exported.err


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("sound"))
    lab.define(trials=1)
    lab.run()
    free(lab, "export", "latest", "out.tar.gz")
    return {"run/" + name.partition("/")[2]: data for name, data in members(lab.root / "out.tar.gz").items()}


def entry(name, kind, **fields):
    member = tarfile.TarInfo(name)
    member.type = kind
    for field, value in fields.items():
        setattr(member, field, value)
    return member


def first(files, kind):
    return next(name for name in files if f"/store/{kind}/" in name)


def resealed(files, kind, head=None, body=None):
    data = files[name := first(files, kind)]
    parts = records.part(data, "head") | (head or {}), body or records.part(data, "body")
    return files | {name: records.seal(*parts)}


def with_setup(files, path="a", blob=ZEROS, **more):
    setup = json.dumps({"files": {path: [blob, False]}, "appended": {}, "git": False, **more}).encode()
    key = digest_bytes(setup)
    return resealed(files, "trials", {"setup": key}) | {f"run/store/blobs/{key[:2]}/{key}": setup}


def altered(files, kind, old, new):
    return files | {first(files, kind): files[first(files, kind)].replace(old, new)}


FAULTS = {
    "climbs": (lambda f: f | {"run/../../evil": b""}, "leaves the folder"),
    "absolute": (lambda f: f | {"/evil": b""}, "leaves the folder"),
    "backslash": (lambda f: f | {"run/..\\..\\evil": b""}, "leaves the folder"),
    "symlink": (lambda f: (f, entry("run/l", tarfile.SYMTYPE, linkname="../../x")), "is a link"),
    "hard link": (lambda f: (f, entry("run/l", tarfile.LNKTYPE, linkname="../x")), "is a link"),
    "device": (lambda f: (f, entry("run/d", tarfile.CHRTYPE)), "not a plain file"),
    "fifo": (lambda f: (f, entry("run/d", tarfile.FIFOTYPE)), "not a plain file"),
    "twice": (lambda f: (f, entry("run/scores.jsonl", tarfile.REGTYPE)), "twice"),
    "header": (lambda f: (f, entry("run/" + "a" * 2_000_000, tarfile.REGTYPE)), "header larger"),
    "two runs": (lambda f: f | {"more/scores.jsonl": ROW}, "one run folder"),
    "no run": (lambda f: {"run/notes.txt": b""}, "not a run folder"),
    "empty": (lambda f: {"run/scores.jsonl": b""}, "empty"),
    "named store": (lambda f: {"store/scores.jsonl": ROW}, "cannot be the name"),
    "no id": (lambda f: f | {"run/scores.jsonl": ROW.replace(b'"id"', b'"di"')}, "has no id"),
    "no adapter": (lambda f: f | {"run/scores.jsonl": ROW.replace(b'"kiro-cli"', b"null")}, "has no adapter"),
    "newer bundle": (lambda f: f | {"run/bundle.json": b'{"format": 2}'}, "newer"),
    "newer run": (lambda f: f | {"run/meta.json": b'{"format": 2}'}, "newer"),
    "newer record": (lambda f: altered(f, "trials", b'"format":1', b'"format":2'), "newer"),
    "altered record": (lambda f: altered(f, "judgments", b'"score":', b'"score": '), "match its digest"),
    "altered blob": (lambda f: f | {first(f, "blobs"): b"other"}, "match its digest"),
    "altered trace": (lambda f: resealed(f, "trials", body={"root": "x"}), "match its digest"),
    "other key": (lambda f: resealed(f, "judgments", {"key": "0" * 40}), "another address"),
    "other index": (lambda f: resealed(f, "trials", {"number": 7}), "another address"),
    "other version": (lambda f: resealed(f, "tools", {"version": "9"}), "another address"),
    "bad score": (lambda f: resealed(f, "judgments", {"score": 0}), "well-formed"),
    "bad field": (lambda f: resealed(f, "trials", {"sees": None}), "well-formed"),
    "bad blob name": (lambda f: resealed(f, "trials", {"blobs": ["../../x"]}), "well-formed"),
    "bad workspace": (lambda f: with_setup(f, "../evil"), "leaves the folder"),
    "bad workspace blob": (lambda f: with_setup(f, blob="../x"), "well-formed"),
    "bad fixture": (lambda f: with_setup(f, fixture={"name": "a", "files": {}, "more": 1}), "well-formed"),
    "bad commit": (
        lambda f: with_setup(f, fixture={"name": "a", "files": {}, "repo": "r", "commit": "--x"}),
        "well-formed",
    ),
    "bad usage": (lambda f: resealed(f, "trials", {"usage": ["1", None, None]}), "well-formed"),
    "bad origin": (lambda f: resealed(f, "trials", {"origin": {}}), "well-formed"),
    "bad tool": (lambda f: resealed(f, "trials", {"tool": "../x"}), "well-formed"),
    "bad attempt": (lambda f: resealed(f, "judgments", {"read": "../x"}), "well-formed"),
    "text for a score": (lambda f: resealed(f, "judgments", {"score": "5"}), "well-formed"),
    "no date": (lambda f: resealed(f, "judgments", {"date": ""}), "well-formed"),
    "no format": (lambda f: f | {"run/bundle.json": b'{"format": "1"}'}, "does not give a format"),
    "a failure": (lambda f: f | {f"run/store/failures/00/{ZEROS}.json": b""}, "nothing that a store takes"),
    "any file": (lambda f: f | {"run/store/locks/gate": b""}, "nothing that a store takes"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_bundle_is_refused_whole(lab, sound, fault):
    spoil, message = FAULTS[fault]
    spoilt = spoil(sound)
    assert (
        message
        in free(
            lab,
            "import",
            pack(lab.folder / "b.tgz", *spoilt if isinstance(spoilt, tuple) else [spoilt]),
            code=3,
        ).err
    )
    assert not lab.results.exists()


def test_oversized_cut_and_foreign_files_are_refused(lab, sound, monkeypatch):
    whole = pack(lab.folder / "whole.tgz", sound).read_bytes()
    bomb = gzip.compress(entry("run/big", tarfile.REGTYPE, size=limits.BUNDLE_BYTES + 1).tobuf())
    for data, message in (
        (bomb, "limit of 2048 MB"),
        (whole[: len(whole) // 2], "not a whole"),
        (whole[:-8] + bytes(8), "not a whole"),
        (b"plain text", "not a whole"),
        (b"", "not a whole"),
    ):
        (lab.folder / "b.tgz").write_bytes(data)
        assert message in free(lab, "import", lab.folder / "b.tgz", code=3).err
    free(lab, "import", "absent.tgz", code=3)
    monkeypatch.setattr(limits, "BUNDLE_FILES", 5)
    assert "limit of 5 entries" in free(lab, "import", lab.folder / "whole.tgz", code=3).err
    assert not lab.results.exists()


def test_only_what_the_run_rests_on_is_filed(lab, sound):
    key = digest_bytes(b"stowaway")
    extra = {f"run/store/blobs/{key[:2]}/{key}": b"stowaway", "._run": b"from macOS"}
    assert free(lab, "import", pack(lab.folder / "b.tgz", sound | extra)).err == ""
    assert len(lab.records("trials")) == 2
    assert b"stowaway" not in tree(lab.results).values()


def test_export_needs_a_run_with_join_keys(lab):
    lab.write("results/bare/scores.jsonl", b'{"name":"x","status":"PASS"}\n')
    lab.write("results/empty/scores.jsonl", b"")
    lab.write("results/skips/scores.jsonl", ROW + b'{"name":"y","status":"SKIP"}\n{"torn')
    for run, message in (
        ("bare", "no id or adapter"),
        ("empty", "empty"),
        ("gone", "no run"),
        (".", "not a run"),
    ):
        assert message in free(lab, "export", run, code=3).err
    assert free(lab, "export", "skips").err == ""
    assert [path.name for path in lab.root.glob("*.gz")] == ["skips.tar.gz"]


def test_a_bundle_without_absences_gets_them_from_its_details(lab):
    lab.hook("judge-probe", '[ "$model" = gemini-x ] && exit 1')
    lab.define(trials=1)
    lab.run()
    assert free(lab, "export", "latest", "out.tar.gz", "--json").json["records"]["absences"] == 2
    files = {
        name: data for name, data in members(lab.root / "out.tar.gz").items() if "/absences/" not in name
    }
    other = copy_of(lab)
    free(other, "import", pack(lab.folder / "b.tgz", files))
    store = Store(other.results / "store")
    trials = [Trial(record) for record in store.scan(TrialHead)]
    assert len(trials) == len(other.records("absences")) == 2
    [dead] = [name for name, model in PANEL.items() if model == "gemini-x"]
    assert all("probe" in find_absence(store, trial, dead).head.cause for trial in trials)
    assert counts(free(other, "gc", "--json")) == {}
    forget_runs(other)
    other.configure(epoch="later")
    assert counts(free(other, "gc", "--json"))["absences"] == 2


@pytest.fixture
def critique(monkeypatch):
    """A kind of record that the harness does not know, defined as a new kind of paid node would."""
    monkeypatch.setitem(KINDS, "critiques", None)  # so that it is taken out again

    class CritiqueHead(OfAttempt):
        kind = "critiques"
        notes: Digest

        def references(self, store):
            return [blob_address(self.notes)]

    return CritiqueHead


def test_a_new_kind_of_record_is_carried_vetted_kept_and_freed_with_its_trial(lab, critique):
    lab.define(trials=1)
    lab.run()
    store = Store(lab.results / "store")
    trial = Trial(next(store.scan(TrialHead)))
    done, owed, notes = "1" * 40, "2" * 40, store.put_blob(b"too long")
    save_for_attempt(store, critique(key=done, trial=trial.key, read=trial.digest, notes=notes))
    for key in (done, owed, owed, owed):
        save_failure(store, FailureOnTrial(key=key, trial=trial.key, adapter="a", model=None, cause=""), None)

    assert free(lab, "export", "latest", "out.tar.gz", "--json").json["records"]["critiques"] == 1
    other, files = copy_of(lab), members(lab.root / "out.tar.gz")
    spoilt = pack(lab.folder / "b.tgz", resealed(files, "critiques", {"notes": "../x"}))
    assert 'no usable "notes"' in free(other, "import", spoilt, code=3).err
    free(other, "import", lab.root / "out.tar.gz")
    there = Store(other.results / "store")
    assert there.blob(find_for_attempt(there, critique, done, trial).head.notes) == b"too long"

    assert counts(free(lab, "gc", "--yes", "--json")) == {"failures": 2}
    assert [path.name[:40] for path in lab.records("failures")] == [owed, owed]
    forget_runs(lab)
    lab.configure(epoch="later")
    free(lab, "gc", "--yes")
    assert not [*lab.records("critiques"), *lab.records("failures"), *lab.results.glob("store/blobs/*/*")]


def test_a_check_that_is_tried_again_is_filed_beside_its_failure_and_a_pass_counts_everywhere(lab):
    lab.define(trials=1, checks=[{"run": 'echo check >> "$LAB/calls"; test -f "$LAB/idle"'}])
    lab.run(code=1)
    failed, unlucky = tree(lab.results / "store/checks"), copy_of(lab, "unlucky")
    shutil.copytree(lab.results / "store", unlucky.results / "store")
    (lab.folder / "idle").touch()
    lab.run("--retry-errors", code=None)
    assert failed.items() < tree(lab.results / "store/checks").items()
    assert (len(lab.records("checks")), lab.row()["with_score"]) == (4, 5)
    unlucky.run("--retry-errors", code=1)  # newer than the passes, and failed again

    for name, order in (("ab", (lab, unlucky)), ("ba", (unlucky, lab))):
        merged = copy_of(lab, name)
        for source in order:
            shutil.copytree(source.results / "store", merged.results / "store", dirs_exist_ok=True)
        merged.run("--retry-errors", code=None)
        assert (merged.row(), merged.calls()) == (lab.row(), {})
        assert counts(free(merged, "gc", "--json")) == {}

    free(lab, "export", "latest", "out.tar.gz")
    free(unlucky, "import", lab.root / "out.tar.gz", "--name", "lucky")
    unlucky.run(code=None)
    assert unlucky.row() == lab.row()
    forget_runs(lab)
    lab.configure(epoch="later")
    assert counts(free(lab, "gc", "--json"))["checks"] == 4


def test_an_imported_pass_counts_beside_a_failure_at_the_same_address(lab):
    lab.define(trials=1)
    lab.run()
    other = copy_of(lab)
    shutil.copytree(lab.results / "store", other.results / "store")
    for one in (lab, other):
        one.define(trials=1, checks=[{"run": 'test -f "$LAB/idle"'}])
    (lab.folder / "idle").touch()
    lab.run()
    other.run(code=1)
    free(lab, "export", "latest", "out.tar.gz")
    for name, added in (("first", 2), ("again", 0)):
        imported = free(other, "import", lab.root / "out.tar.gz", "--name", name, "--json")
        assert imported.json["added"].get("checks", 0) == added
    assert other.run().paid == (0, 0)
