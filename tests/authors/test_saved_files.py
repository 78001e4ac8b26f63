"""Files as people save them, and files that try to be too much or to reach too far."""

import json
import sys

import pytest

from tests.authors.skills import CASE, add_skill, entries

SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-be"),
    "pasted with its fence": lambda text: f"```text\n{text.rstrip()}\n```\n".encode(),
}


@pytest.mark.slow
def test_saving_files_again_changes_no_row_and_costs_no_call(lab):
    lab.root = lab.root.rename(lab.folder / "mes évals (2)")
    lab.configure(trials=1, judges="jurés/le panel.yml", definitions="mes définitions", skills="compétences")
    lab.write("jurés/le panel.yml", "judges:\n  - tool: judge\n    model: claude-é\n")
    lab.write("fixtures/la crêpe.yml", "files:\n  à lire.txt: |\n    farine\n    œufs\n")
    definition = (
        "id: crêpe\nskill: knots\nfixture: la crêpe\ninput: |\n  Une crêpe,\n  merci.\ncriteria: Dorée.\n"
    )
    lab.write("mes définitions/une crêpe.yaml", definition)
    add_skill(lab, "compétences/knots", CASE | {"prompt": "Nœud de chaise ?"})
    lab.hook("agent", 'cat *.txt >> "$LAB/read" 2>/dev/null')
    assert lab.run().paid == (3, 3)
    assert (lab.folder / "read").read_text("utf-8") == "farine\nœufs\n"
    first = lab.rows()
    files = [path for suffix in ("yaml", "yml", "toml") for path in lab.root.rglob(f"*.{suffix}")]
    texts = {
        path: path.read_text("utf-8") for path in [*files, lab.root / "compétences/knots/evals/evals.json"]
    }
    for how, save in SAVED.items():
        for path, text in texts.items():
            if lab.results not in path.parents:
                path.write_bytes(save(text))
        assert (lab.run().paid, lab.rows()) == ((0, 0), first), how
    path = lab.root / "mes définitions/une crêpe.yaml"
    path.rename(path.with_suffix(".yml"))
    assert lab.run().paid == (0, 0)


def test_an_ambiguous_value_is_read_as_meant_or_named_with_its_line(lab):
    lab.configure(trials=1)
    lab.write("definitions/words.yaml", "id: 010\ninput: yes\ncriteria: 1.10\nthreshold: 2\n")
    lab.write("definitions/twice.yaml", "input: a\ncriteria: b\ninput: c\n")
    lab.write("definitions/comma.yaml", "input: a\ncriteria: b\nthreshold: 3,5\n")
    lab.write("definitions/space.yaml", "input:\u00a0a\ncriteria: b\n")
    lab.write("definitions/latin.yaml", "input: a\ncriteria: crêpe\n".encode("latin-1"))
    lab.hook("agent", 'echo "$prompt" > "$LAB/prompt"')
    lab.hook("judge", 'echo "$prompt" > "$LAB/judged"')
    lab.run(code=2)
    rows = lab.rows()
    assert rows.pop("010")["status"] == "PASS"
    assert (lab.folder / "prompt").read_text() == "yes\n" and "\n1.10\n" in (
        lab.folder / "judged"
    ).read_text()
    assert {
        known: row["reason"].removeprefix(f"definitions/{known}.yaml:") for known, row in rows.items()
    } == {
        "twice": '3: duplicate key "input", first on line 1.',
        "comma": '3: threshold must be a number, not "3,5". Write 3.5.',
        "space": "1: a non-breaking or wide space (U+00A0) stands here. Type a plain one.",
        "latin": "2: byte 0xea is not UTF-8 text. Save the file as UTF-8.",
    }
    lab.write("eval-harness.toml", 'adapter = "codex"\nadapter = "gemini"\n')
    assert "eval-harness.toml:2: not valid TOML" in lab.run(code=3).err


def test_evals_that_cannot_be_decoded_stay_out_of_the_skill(lab):
    text = json.dumps({"evals": [CASE | {"prompt": "Nœud ?"}]}, ensure_ascii=False)
    wide = text.encode("utf-16")
    damaged = {"cp1252": text.encode("cp1252"), "cut": wide[:-1], "shifted": wide[:5] + wide[6:]}
    add_skill(lab, "skills/knots", CASE)
    for name, content in damaged.items():
        lab.write(f"skills/knots/notes/{name}-evals.json", content)
    lab.write("skills/knots/notes/ropes.json", '{"name": "chanvre écru"}'.encode("cp1252"))
    assert sorted(entries(lab)["knots.evals"].treatment.skills[0].files) == ["SKILL.md", "notes/ropes.json"]


def test_a_second_load_in_one_process_sees_a_checks_new_import(lab):
    lab.write("definitions/a.yaml", "{input: Go., checks: [{python: 'check.py:f'}]}")
    lab.write("definitions/helper.py", b"LIMIT = 1")
    for code, reads in (b"", ()), (b"import helper", (b"LIMIT = 1",)):
        lab.write("definitions/check.py", code)
        assert entries(lab)["a"].tasks[0].checks[0].reads == reads


def test_what_the_harness_works_out_cannot_be_set_in_the_settings(lab):
    lab.write("eval-harness.toml", 'root = "/"\n')
    error = lab.run("list", code=3).err
    assert 'eval-harness.toml:1: unknown key "root".' in error and "forced_trials" not in error


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps a cap on address space")
def test_limits_hold_under_a_memory_cap(lab):
    laughs = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(20))
    chain = "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(100))
    merges = "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40))
    hostile = {
        "laughs": ("a0: &a0 ha\n" + laughs, "with aliases expanded"),
        "long-laughs": (f"a0: &a0 {'ha' * 500_000}\ntags: [{'*a0, ' * 5000}]", "with aliases expanded"),
        "merges": ("a0: &a0 {k: v}\n" + merges, "with aliases expanded"),
        "deep": ("input: " + "[" * 100, "nests deeper"),
        "deeper": ("input: " + "[" * 100_000, "nest"),  # some builds of libyaml refuse it first
        "deep-aliases": ("a0: &a0 ha\n" + chain, "nests deeper"),
        "cycle": ("tasks: &a [*a]", "has no anchor before it"),
        "huge": ("", "larger than the limit of 8 MB"),
    }
    for name, (text, _) in hostile.items():
        lab.write(f"definitions/{name}.yaml", text.encode())
    with open(lab.root / "definitions/huge.yaml", "wb") as file:
        file.truncate(2**32)
    lab.define("sound")
    capped = ["sh", "-c", 'ulimit -v 524288; exec "$0" "$@"']
    lines = {x["id"]: x for x in lab.run("--dry-run", "--json", code=2, before=capped).json["definitions"]}
    assert lines.pop("sound")["status"] == "READY"
    assert {name: cause in lines[name]["reason"] for name, (_, cause) in hostile.items()} == dict.fromkeys(
        hostile, True
    )


def test_paths_names_and_links_stay_inside(lab):
    outside = lab.folder / "outside"
    add_skill(lab, "../outside")
    (outside / "secret.yaml").write_text("files: {key: hunter2}")
    for name, path in {
        "up": "../up.txt",
        "root": "/etc/up.txt",
        "drive": "C:/up.txt",
        "back": "a\\..\\..\\up",
    }.items():
        lab.write(f"fixtures/{name}.yaml", f"files:\n  {path}: x\n")
    lab.write("fixtures/clash.yaml", "files: {a: x, a/b: y}")
    (lab.root / "fixtures/linked.yaml").symlink_to(outside / "secret.yaml")
    (lab.root / "fixtures/steering").mkdir()
    (lab.root / "fixtures/steering/linked.md").symlink_to(outside / "secret.yaml")
    (add_skill(lab, "skills/leaky") / "notes.md").symlink_to(outside / "secret.yaml")
    (outside / "check.py").touch()
    attempts = {
        **{f"fixture: {name}": "stays inside the workspace" for name in ("up", "root", "drive", "back")},
        "fixture: clash": "both a file and a folder",
        "fixture: linked": "leads out of the project",
        "fixture: ../../outside/secret": "no fixture",
        f"fixture: {outside}/secret": "no fixture",
        f"fixture: {'x' * 300}": "no fixture",
        "skill: ../outside": "no skill",
        f"skill: {outside}": "no skill",
        "skill: leaky": "is a link that leaves the project",
        "conditions: {a: {steering: linked.md}}": "leads out of the project",
        "conditions: {a: {steering: ../../../outside/secret.yaml}}": "no steering file",
        "conditions: {../a: {}}": "without /",
        "checks: [{file: {path: ../a, exists: true}}]": "stays inside the workspace",
        "checks: [{python: '../../outside/check.py:f'}]": "leads out of the project",
        "id: ../../a": "without /",
    }
    for number, keys in enumerate(attempts):
        lab.write(f"definitions/{number:02}.yaml", f"input: Go.\ncriteria: Goes.\n{keys}\n")
    assert lab.run(code=2).paid == (0, 0)
    for row, cause in zip(lab.rows().values(), attempts.values(), strict=True):
        assert row["status"] == "ERROR" and cause in row["reason"]


def test_a_link_in_a_skill_cannot_bring_in_what_is_private(lab):
    skill = add_skill(lab, ".", CASE, name="knots")
    lab.write(".git/config", "token")
    lab.write("references/bends.md", "sheet bend")
    lab.write("definitions/a.yaml", "{skill: knots, input: Go., criteria: Goes.}")
    links = {
        "a": ".git/config",
        "b": "evals/evals.json",
        "c": "definitions",
        "d": ".",
        "e": "references/bends.md",
    }
    for name, target in links.items():
        (skill / name).symlink_to(target)
    files = entries(lab)["a"].treatment.skills[0].files
    assert sorted(files) == ["SKILL.md", "agent.sh", "e", "judge.sh", "references/bends.md"]
    (skill / "f").symlink_to(lab.folder / "version")  # beside the project
    assert "f: is a link that leaves the project" in lab.run(code=2).text
