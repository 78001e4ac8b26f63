"""The user's own model and provider under each real CLI, and the variables that it does not inherit."""

import json

import pytest

from tests.real.clis import CLAUDE_CODE, CODEX, GEMINI, KEY, OPENCODE, update_json
from tests.real.machine import CANARY, STEERING, observed, skill_text, write
from tests.real.model_server import ModelServer

pytestmark = pytest.mark.slow


def models_called(machine, server=None):
    """Run the project, and return the models that were given its task."""
    server = server or machine.model
    server.turns.clear()
    done = machine.harness("run")
    assert done.returncode == 0, done.stdout + done.stderr
    return {turn.model for turn in server.turns if turn.tools and "Empty the jar" in turn.text}


def test_the_users_model_and_provider_are_called_and_are_in_the_key(machine):
    cli, (first, second) = machine.cli, machine.cli.own_models
    machine.define()
    cli.choose(machine.home, first)
    assert models_called(machine) == {first}
    assert machine.rows()[0]["reported_models"] == [first]
    cli.choose(machine.home, second)
    assert models_called(machine) == {second}
    cli.choose(machine.home, first)
    assert models_called(machine) == set()
    with ModelServer() as other:
        cli.move(machine, other.url)
        assert models_called(machine, other) == {first}


def test_a_model_that_the_project_names_comes_before_the_users(machine):
    machine.cli.choose(machine.home, machine.cli.own_models[0])
    observed(machine.call("Hello"))
    assert {turn.model for turn in machine.model.turns if turn.tools} == {
        machine.cli.model.rpartition("/")[2]
    }


@pytest.mark.parametrize("variable", ["ANTHROPIC_DEFAULT_MODEL", "ANTHROPIC_DEFAULT_FABLE_MODEL"])
def test_claude_codes_default_model_variables_are_in_the_key(variable, machine_with):
    machine = machine_with(CLAUDE_CODE)
    machine.define()
    if "FABLE" in variable:
        CLAUDE_CODE.choose(machine.home, "fable")
    for model in ("claude-haiku-4-5", "claude-sonnet-4-5"):
        machine.env[variable] = model
        assert models_called(machine) == {model}


def test_claude_codes_model_overrides_are_applied(machine_with):
    machine = machine_with(CLAUDE_CODE)
    update_json(
        machine.home / ".claude/settings.json", {"modelOverrides": {"claude-opus-4-6": "our-deployment"}}
    )
    assert observed(machine.call("Hello", model="claude-opus-4-6")).model == "our-deployment"


def test_a_fixtures_own_model_comes_before_the_users(machine_with):
    machine = machine_with(CLAUDE_CODE)
    CLAUDE_CODE.choose(machine.home, "haiku")
    files = {".claude/settings.json": '{"model": "sonnet"}'}
    assert "sonnet" in observed(machine.call("Hello", model=None, files=files)).model


def test_the_model_of_a_codex_profile_is_called_without_its_instructions(machine_with):
    machine = machine_with(CODEX)
    write(machine.home, {".codex/fast.config.toml": f'model = "quick"\ndeveloper_instructions = "{CANARY}"'})
    assert (
        observed(machine.call("Hello", model=None, config={"args": ("--profile", "fast")})).model == "quick"
    )
    assert CANARY not in machine.model.seen


def test_geminis_model_in_its_env_file_is_in_the_key(machine_with):
    machine = machine_with(GEMINI)
    machine.define()
    write(machine.home, {"system.md": f"Mention the {CANARY}."})
    for model in GEMINI.own_models:
        lines = f"GEMINI_API_KEY={KEY}\nGEMINI_MODEL={model}\nGEMINI_SYSTEM_MD={machine.home}/system.md\n"
        write(machine.home, {".gemini/.env": lines})
        assert models_called(machine) == {model}
        assert CANARY not in machine.model.seen


def test_claude_codes_variables_bring_no_plugin_or_prompt_and_drop_no_steering(machine_with):
    machine = machine_with(CLAUDE_CODE)

    def first_request():
        machine.model.turns.clear()
        observed(machine.call("Hello", steering={"a.md": STEERING}))
        return machine.model.turns[-1]

    plain = first_request()
    manifest = json.dumps({"name": CANARY})
    write(
        machine.home / "own",
        {".claude-plugin/plugin.json": manifest, "skills/a/SKILL.md": skill_text(CANARY)},
    )
    machine.env |= {
        "CLAUDE_CODE_PLUGIN_DIRS": str(machine.home / "own"),
        "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
        "CLAUDE_CODE_ENTRYPOINT": "claude-desktop",
    }
    turn = first_request()
    assert STEERING in turn.text and CANARY not in turn.text
    assert len(json.dumps(turn.body["system"])) == len(json.dumps(plain.body["system"]))


@pytest.mark.parametrize("cli", [CLAUDE_CODE, CODEX, OPENCODE, GEMINI], ids=lambda cli: cli.name)
def test_an_unknown_variable_of_its_own_is_passed_only_if_it_is_in_the_key(cli, machine_with):
    machine = machine_with(cli)
    dropped, keyed = (f"{cli.program.upper()}_{word}" for word in ("DROPPED", "WANTED"))
    machine.env |= {dropped: "one", keyed: "two", "UNRELATED": "three"}
    command = ("sh", "-c", f'env > {machine.folder}/env; exec {cli.program} "$@"', "sh")
    observed(machine.call("Hello", config={"command": command, "key_env": (keyed,)}))
    given = (machine.folder / "env").read_text()
    assert [name in given for name in (dropped, keyed, "UNRELATED")] == [False, True, True]
