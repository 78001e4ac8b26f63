"""What the installable CLIs take from the user's home, and what of it enters a key."""

import json
import os
import tomllib

import pytest

from harness.adapters.helpers.user_state import hand_back, lend, private_home, read_settings
from harness.adapters.protocol import Request
from harness.adapters.registry import create
from harness.files import File, write_files
from harness.suite.adapter_config import AdapterConfig
from tests.adapters.recorded import NAMES

PROVIDER = '[model_providers."my.own"]\nenv_key = "K"\nhttp_headers = { "X-Key" = "sk-private \\"é\\"" }\n'
needs_links = pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict.fromkeys(("HOME", "USERPROFILE"), str(tmp_path / "home")))
    return lambda files: write_files(tmp_path / "home", {k: File(v.encode()) for k, v in files.items()})


def launch(name, folder, *, model=None, role="agent", **config):
    adapter = create(AdapterConfig(type=name, **config).named(name, folder))
    return adapter, adapter.launch(Request("Hi", folder / "workspace", folder / "scratch", 60, model, role))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("role", ["agent", "judge"])
def test_model_args_and_env_are_passed_on(name, role, home, tmp_path):
    adapter, started = launch(name, tmp_path, model="m", role=role, args=("--x={model}",), env={"A": "b"})
    assert started.args[started.args.index("--model") + 1] == "m"
    assert "--x=m" in started.args and "Hi" not in started.args
    assert adapter.environment(started)["A"] == "b"


@pytest.mark.parametrize(
    ("name", "path", "settings"),
    [
        (
            "claude-code",
            ".claude/settings.json",
            '{"env": {"ANTHROPIC_MODEL": "<model>", "ANTHROPIC_API_KEY": "<key>"}}',
        ),
        (
            "codex",
            ".codex/config.toml",
            'model = "<model>"\nmodel_provider = "p"\nmodel_providers.p.key = "<key>"',
        ),
        ("opencode", ".config/opencode/opencode.json", '{"model": "<model>", "provider": {"p": "<key>"}}'),
        (
            "crush",
            ".config/crush/crush.json",
            '{"models": {"large": {"model": "<model>"}}, "providers": "<key>"}',
        ),
    ],
)
def test_a_model_taken_from_the_user_enters_the_identity_and_their_key_does_not(
    name, path, settings, home, tmp_path
):
    def identity(model, key):
        home({path: settings.replace("<model>", model).replace("<key>", key)})
        return create(AdapterConfig(type=name).named(name, tmp_path)).identity()

    assert identity("a", "one") == identity("a", "two") != identity("b", "two")


def test_codex_gets_the_users_provider_and_not_their_instructions(home, tmp_path):
    home({".codex/config.toml": f'developer_instructions = "Shout."\n{PROVIDER}'})
    launch("codex", tmp_path)
    written = tomllib.loads((tmp_path / "scratch/home/.codex/config.toml").read_text("utf-8"))
    assert written["model_providers"] == tomllib.loads(PROVIDER)["model_providers"]
    assert "developer_instructions" not in written


def test_settings_may_have_comments_or_be_broken(tmp_path):
    (path := tmp_path / "a.json").write_text('{"url": "http://a/*b*/,}", // why\n /* and */ "list": [1,],}')
    assert read_settings(path) == {"url": "http://a/*b*/,}", "list": [1]}
    path.write_text("{")
    assert read_settings(path) == read_settings(tmp_path / "absent") == {}


@needs_links
def test_a_private_home_has_the_users_tools_but_no_agents_folder(home, tmp_path):
    kept = [".config/git/config", ".gitconfig", ".volta/bin/node"]
    hidden = [".agents/skills/a", ".claude/CLAUDE.md", ".config/opencode/AGENTS.md", "AGENTS.md"]
    home(dict.fromkeys([*kept, *hidden], ""))
    private_home(tmp_path / "private", tmp_path / "home", tmp_path / "home/.config")
    assert [name for name in [*kept, *hidden] if (tmp_path / "private" / name).exists()] == kept


@needs_links
@pytest.mark.parametrize(("written", "kept"), [('{"token": "new"}', "new"), ('{"token": "ne', "old")])
def test_a_login_that_was_refreshed_by_replacing_the_link_goes_back_if_whole(written, kept, home, tmp_path):
    home({"login.json": '{"token": "old"}'})
    os.utime(original := tmp_path / "home/login.json", (0, 0))
    lent = lend(tmp_path / "private", original.parent, "login.json", "absent.json")
    [link] = lent
    link.unlink()
    link.write_text(written)
    hand_back(lent)
    assert json.loads(original.read_text()) == {"token": kept}
    assert kept == "old" or original.stat().st_mode & 0o077 == 0
