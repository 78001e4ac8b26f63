"""Trials that the last release made with the real CLIs: they count, unless their record shows a fault."""

import pytest

from tests.real.clis import CLAUDE_CODE, CODEX, GEMINI, OPENCODE
from tests.real.model_server import Say
from tests.real.test_permissions import WITHOUT_NAMESPACES
from tests.stored.conftest import release

__all__ = ["release"]
pytestmark = pytest.mark.slow


def listed(machine):
    return " ".join(machine.harness("list").stdout.split())


def upgrade(machine):
    """Run today's code, and return whether it called the model. No stored trial may change."""
    trials = {path: path.read_bytes() for path in machine.project.glob("results/store/trials/*/*")}
    machine.model.turns.clear()
    done = machine.harness("run")
    assert done.returncode == 0, done.stdout + done.stderr
    assert trials and trials == {path: path.read_bytes() for path in trials}
    return bool(machine.model.turns)


def test_a_sound_trial_and_its_judgment_are_not_bought_again(machine, release):
    machine.define(judged=True, model=machine.cli.model)
    machine.cli.choose(machine.home, machine.cli.own_models[0])  # which the project's own model comes before
    machine.model.script = {"Nothing is spilled": [Say("SCORE: 5\nREASON: Fine.")]}
    assert machine.harness("run", release=release).returncode == 0
    assert "CURRENT" in listed(machine)
    assert machine.harness("staleness").returncode == 0
    assert not upgrade(machine)


@pytest.mark.parametrize("cli", [CLAUDE_CODE, OPENCODE, GEMINI, CODEX], ids=lambda cli: cli.name)
def test_a_trial_of_another_model_than_the_users_is_replaced(cli, machine_with, release):
    machine = machine_with(cli)
    machine.define()
    if cli is CODEX:  # the release passed the model on only for another provider
        settings = (
            f'openai_base_url = "{machine.model.url}/v1"\n[features]\nenable_request_compression = false\n'
        )
        (machine.home / ".codex/config.toml").write_text(settings)
    if cli is OPENCODE:
        cli.choose(machine.home, "zz-model")  # the first that it would fall back on
    if cli is GEMINI:
        cli.choose(machine.home, "auto")
    cli.choose(machine.home, own := cli.own_models[0])
    assert machine.harness("run", release=release).returncode == 0
    assert f"your own model is {own}" in listed(machine) and "DRIFT" not in listed(machine)
    assert upgrade(machine) and machine.rows()[0]["reported_models"] == [own]
    assert not upgrade(machine)


@pytest.mark.parametrize("cli", [CLAUDE_CODE, CODEX], ids=lambda cli: cli.name)
def test_a_trial_with_a_denial_of_ours_is_replaced(cli, machine_with, release):
    machine = machine_with(cli)
    machine.define()
    machine.model.script = {"Empty the jar": [cli.shell("echo x > .npmrc && git add .npmrc"), Say("OK")]}
    assert machine.harness("run", release=release).returncode == 0
    assert "the harness's permissions denied" in listed(machine)
    assert upgrade(machine)
    assert not upgrade(machine)


def test_a_trial_whose_sandbox_did_not_start_is_replaced_on_a_working_machine(machine_with, release):
    machine = machine_with(CODEX)
    machine.define(command=["sh", "-c", 'exec $BEFORE codex "$@"', "sh"])
    machine.model.script = {"Empty the jar": [CODEX.shell("ls"), Say("OK")]}
    machine.env["BEFORE"] = " ".join(WITHOUT_NAMESPACES)
    assert machine.harness("run", release=release).returncode == 0
    del machine.env["BEFORE"]
    assert "sandbox could not start" in listed(machine)
    assert upgrade(machine)
