"""What a verdict rests on without a definition naming it outright."""

import sys

import pytest
import yaml

from tests.runs.free import free


@pytest.fixture
def lab(lab):
    lab.panel(a="claude-x")
    return lab


def test_an_agent_named_through_a_link_or_as_a_folder_is_hashed(lab):
    (lab.folder / "link").symlink_to(lab.root)
    lab.write("helper/__main__.py", "")
    lab.adapter(command=["sh", str(lab.folder / "link/agent.sh"), "{root}/helper"])
    lab.define(trials=1)
    lab.run()
    assert lab.row()["inputs"]["env"].keys() >= {"agent.sh", "helper/__main__.py"}


def test_an_agent_that_writes_a_file_of_its_command_is_told_so_before_it_is_paid(lab):
    lab.write("log.txt", "")
    lab.adapter(args=["--log={root}/log.txt"])
    lab.hook("probe", 'echo called >> "$LAB/project/log.txt"')
    lab.define()
    assert lab.run(code=2).paid == (0, 0)
    assert "(log.txt; a file that it writes itself" in lab.row()["reason"]


def test_checks_rest_on_the_files_that_they_run_and_import(lab):
    lab.write("hidden.sh", 'test -f "$LAB/fine"')
    lab.write(
        "definitions/checks.py", "from words import WANTED\ndef says(seen): return None if WANTED else 'no'"
    )
    lab.write("definitions/words.py", "WANTED = True")
    lab.define(trials=1, checks=[{"run": "sh {root}/hidden.sh"}, {"python": "checks.py:says"}])
    lab.run(code=1)
    (lab.folder / "fine").touch()
    assert lab.run("--retry-errors").paid == (0, 0)
    lab.write("definitions/words.py", "WANTED = 'still'")
    assert "DEF-DRIFT" in free(lab, "staleness", "--brief", code=1).out
    lab.write("hidden.sh", "exit 1")
    assert lab.run(code=1).paid == (0, 0)


def test_what_a_fixture_installs_works_in_every_copy(lab):
    install = f"""{sys.executable} -m venv --without-pip .venv
        printf '#!%s\\nprint(open("%s").read())' "$PWD/.venv/bin/python" "$PWD/state" > tool; chmod +x tool"""
    lab.write("fixtures/app.yaml", yaml.safe_dump({"install": install}))
    lab.define(trials=1, fixture="app", checks=[{"run": "./tool | grep mine"}])
    lab.hook("agent", "echo mine > state; ./tool || exit 1")
    lab.run()
    lab.hook("agent", """printf '#!%s\\n' "$PWD/.venv/bin/python" > own; chmod +x own""")
    lab.define(trials=1, fixture="app", checks=[{"run": "./own"}])
    lab.run("--epoch", "2", code=2)
    assert "./own cannot start in a rebuilt workspace" in lab.row()["reason"]
    assert "ERROR" in free(lab, "list", "--epoch", "2").out


def test_masking_spares_plain_words_and_catches_cut_secrets(lab):
    key = "sk-" + "0123456789abcdef" * 6
    env = {
        "DATABASE_URL": "postgres://postgres:postgres@db/x",
        "MONKEY": "bert-base-uncased",
        "MY_API_KEY": key,
    }
    lab.events()
    lab.define(trials=1, checks=[{"output": {"contains": "postgres bert-base-uncased"}}])
    lab.hook(
        "agent", '[ "$skilled" ] || echo "using $MY_API_KEY"; say "GOOD postgres $MONKEY $DATABASE_URL"; exit'
    )
    outcome = lab.run(env=env, code=2)
    assert (lab.row()["score"], lab.row()["redacted"]) == (5, 1)
    stored = "".join(path.read_text() for path in lab.results.rglob("*") if path.is_file()) + outcome.text
    assert key[:14] not in stored
    assert ":postgres@" not in stored


def test_the_users_default_model_counts_only_while_none_is_named(lab):
    program = lab.folder / "bin/kiro-cli"
    program.write_text(
        '#!/bin/sh\ncase $* in *--version*) echo "kiro-cli 2.0.0" ;; *) echo "> OK, GOOD" ;; esac\n'
    )
    program.chmod(0o755)
    lab.configure(adapter="kiro-cli")
    lab.define(trials=1, delta_threshold=0)
    lab.run()
    lab.run("--model", "named")
    (settings := lab.folder / "home/.kiro/settings/cli.json").parent.mkdir(parents=True)
    settings.write_text('{"chat.defaultModel": "another"}')
    assert free(lab, "list", "--json").json["agent_calls"] == 2
    assert free(lab, "list", "--json", "--model", "named").json["agent_calls"] == 0
