import hashlib
import json
import shutil

import pytest

from tests.runs.earlier_runs import edit, small, snapshot, write_lines


def drift(lab, *args, code=1, **options):
    outcome = lab.run("staleness", *args, code=code, **options)
    assert (outcome.paid, outcome.probes) == ((0, 0), 0)
    return {finding["name"]: finding for finding in outcome.json["findings"]}


def kinds(findings):
    return {name: finding["kinds"] for name, finding in findings.items()}


def test_old_hashes_are_accepted_in_byte_order_and_in_dictionary_order(lab):
    def old_hash(paths):
        data = b"".join(f"FILE:{path}\n".encode() + (lab.root / path).read_bytes() for path in paths)
        return hashlib.sha256(data).hexdigest()[:12]

    orders = {
        "bytes": ["SKILL.md", "a-z.md", "ab.md", "references/notes.md"],
        "dictionary": ["ab.md", "a-z.md", "references/notes.md", "SKILL.md"],
        "punctuation": ["a-z.md", "ab.md", "references/notes.md", "SKILL.md"],
        "shuffled": ["ab.md", "SKILL.md", "a-z.md", "references/notes.md"],
    }
    small(lab, *orders, "bare")
    rows = [{"name": "bare", "status": "PASS", "score": 4}]
    for name, files in orders.items():
        for file in ("a-z.md", "ab.md"):
            lab.write(f"fixtures/skills/{name}/{file}", file)
        skill_hash = old_hash(f"fixtures/skills/{name}/{file}" for file in files)
        hashes = {"skill_hash": skill_hash, "def_hash": old_hash([f"definitions/{name}.yaml"])}
        rows.append({"id": name, "name": name, "adapter": "kiro-cli", "status": "PASS", **hashes})
    write_lines(lab.write("results/old/scores.jsonl", ""), rows)
    assert kinds(drift(lab, "old")) == {"bare": ["UNHASHED"], "shuffled": ["SKILL-DRIFT"]}


@pytest.mark.slow
def test_our_rows_name_their_files_and_none_is_current_without_its_definition(lab):
    names = ("same", "skill", "criteria", "fixture", "gone", "broken", "retired", "lost", "renamed")
    small(lab, *names)
    lab.write("fixtures/files.yaml", "files: {a.txt: one}\n")
    lab.define("fixture", fixture="files")
    lab.define("elsewhere", adapters=["crush"])
    lab.run("run")

    lab.write("fixtures/skills/skill/references/notes.md", "note B\n")
    edit(lab.root / "definitions/criteria.yaml", "well", "badly")
    lab.write("fixtures/files.yaml", "files: {a.txt: two}\n")
    (lab.root / "definitions/gone.yaml").unlink()
    lab.write("definitions/broken.yaml", "id: broken\ntasks: [\n")
    (lab.root / "definitions/retired.yaml").rename(lab.write("definitions/retired/retired.yaml", ""))
    shutil.rmtree(lab.root / "fixtures/skills/lost")
    edit(
        lab.root / "definitions/renamed.yaml", "id: renamed", "# why\nid: renamed\nname: new\nknown_gap: soon"
    )
    report = lab.run("staleness", code=1).json
    assert report["summary"] == {"current": 2, "drifted": 7, "skipped": 1, "unhashed": 0}
    assert {f["name"]: (f["kinds"], f["files"]) for f in report["findings"]} == {
        "skill": (["SKILL-DRIFT"], ["fixtures/skills/skill/references/notes.md"]),
        "criteria": (["DEF-DRIFT"], ["definitions/criteria.yaml"]),
        "fixture": (["DEF-DRIFT"], ["fixtures/files.yaml"]),
        "gone": (["DEF-DRIFT"], []),
        "broken": (["DEF-DRIFT"], ["definitions/broken.yaml"]),
        "retired": (["DEF-DRIFT"], ["definitions/retired/retired.yaml"]),
        "lost": (["SKILL-DRIFT"], ["definitions/lost.yaml"]),
    }
    brief = lab.run("staleness", "--brief", code=1).out.splitlines()
    assert len(brief) == 7
    assert brief[-1].split()[:3] == ["skill", "SKILL-DRIFT", "fixtures/skills/skill/references/notes.md"]


@pytest.mark.slow
def test_a_run_is_held_to_its_own_flags_unless_others_are_given(lab):
    small(lab, "one", trials=3)
    lab.adapter("other", **lab.settings["adapters"]["mine"], env={"OTHER": "1"})
    lab.write("panel.yaml", "judges: [{tool: judge, model: gpt-x}]\n")
    flags = ["--adapter", "other", "--model", "m", "--trials", 1, "--epoch", "e", "--judge", "../panel.yaml"]
    lab.run("run", *flags, cwd=lab.root / "definitions")
    assert drift(lab, code=0) == {}
    assert kinds(drift(lab, "--trials", 2, "--model", "n")) == {"one": ["DEF-DRIFT", "ENV-DRIFT"]}
    assert drift(lab, "--adapter", "mine")["one"]["detail"] == "adapter changed (other -> mine)"

    lab.write("template.txt", "{{OUTPUT}}")
    lab.configure(judge_template="template.txt")
    edit(lab.root / "agent.sh", "plain answer", "plainer answer")
    [finding] = drift(lab).values()
    assert (finding["kinds"], finding["files"]) == (
        ["JUDGE-DRIFT", "ENV-DRIFT"],
        ["template.txt", "agent.sh"],
    )


@pytest.mark.parametrize("command", ["staleness", "--skip-completed", "--changed-only", "--judge-only"])
def test_what_is_not_a_run_is_refused(lab, monkeypatch, capsys, command):
    from harness.cli.main import dispatch

    small(lab, "one")
    lab.write("results/empty/scores.jsonl", "")
    lab.write("results/torn/scores.jsonl", '{"id": "on')
    lab.write("results/foreign/scores.jsonl", '{"id": "one", "points": 3}\n')
    lab.write("results/misshapen/scores.jsonl", '{"id": "one", "status": "PASS", "task_scores": [1]}\n')
    lab.write("results/newer/scores.jsonl", "")
    lab.write("results/newer/meta.json", json.dumps({"format": 99}))
    before = snapshot(lab.root)
    monkeypatch.chdir(lab.root)
    monkeypatch.setattr("os.environ", dict(lab.env))
    for given, cause in {
        "missing": 'no run "missing"',
        "definitions": "not a run folder",
        "agent.sh": "not a run folder",
        "empty": "is empty",
        "torn": "is empty",
        "foreign": 'no valid "status"',
        "misshapen": 'no valid "task_scores"',
        "newer": "format 99",
    }.items():
        name, words = ("staleness", [given]) if command == "staleness" else ("run", [command, given])
        assert dispatch(name, words, "eval-harness") == 3
        assert cause in capsys.readouterr().err
    assert not lab.calls()
    assert {name: data for name, data in snapshot(lab.root).items() if ".cache" not in name} == before
