"""What of the user's choice of model and provider enters a built-in CLI's identity, and what it inherits."""

import json
import os
import tomllib

import pytest

from harness.adapters.protocol import Request
from harness.adapters.registry import create
from harness.files import File, write_files
from harness.suite.adapter_config import CLIS, AdapterConfig

# Each has a place for the choice, <it>, and a URL has one for a <secret>.
URL = "https://me:<secret>@<it>.example/v1?key=<secret>"
CHOICES = [
    ("claude-code", "ANTHROPIC_BASE_URL", URL),
    ("claude-code", "ANTHROPIC_VERTEX_BASE_URL", URL),
    ("claude-code", "ANTHROPIC_DEFAULT_MODEL", "<it>"),
    ("claude-code", "ANTHROPIC_SMALL_FAST_MODEL", "<it>"),
    ("claude-code", "CLAUDE_CODE_USE_VERTEX", "<it>"),
    (
        "claude-code",
        ".claude/settings.json",
        {"env": {"CLAUDE_CODE_USE_BEDROCK": "<it>", "AWS_KEY": "<secret>"}},
    ),
    ("claude-code", ".claude/settings.json", {"modelOverrides": {"claude-opus-5": "<it>"}}),
    ("codex", "OPENAI_BASE_URL", URL),
    ("codex", ".codex/config.toml", 'model = "<it>"'),
    ("codex", ".codex/config.toml", f'openai_base_url = "{URL}"'),
    ("codex", ".codex/.env", f"OPENAI_BASE_URL={URL}\nOPENAI_API_KEY=<secret>"),
    ("opencode", ".config/opencode/opencode.json", {"agent": {"build": {"model": "p/<it>"}}}),
    ("opencode", ".config/opencode/opencode.json", {"provider": {"p": {"options": {"baseURL": URL}}}}),
    ("crush", "OPENAI_API_ENDPOINT", URL),
    ("crush", ".config/crush/crush.json", {"providers": {"p": {"base_url": URL, "api_key": "<secret>"}}}),
    ("gemini", "GOOGLE_GENAI_USE_VERTEXAI", "<it>"),
    ("gemini", ".env", f"GOOGLE_GEMINI_BASE_URL={URL}\nGEMINI_API_KEY=<secret>"),
    ("agy", ".gemini/antigravity-cli/settings.json", {"modelProvider": "<it>"}),
]


@pytest.fixture
def adapter(tmp_path, monkeypatch):
    """Make an adapter for a user with these variables, and these files in their home."""

    def make(name, own, **config):
        files = {path: File(text.encode()) for path, text in own.items() if path.startswith(".")}
        write_files(tmp_path / "home", files)
        variables = {key: text for key, text in own.items() if key not in files}
        monkeypatch.setattr(
            os, "environ", dict.fromkeys(("HOME", "USERPROFILE"), str(tmp_path / "home")) | variables
        )
        return create(AdapterConfig(type=name, **config).named(name, tmp_path))

    return make


def launch(adapter, folder):
    return adapter.launch(Request("Hi", folder / "workspace", folder / "scratch", 60))


@pytest.mark.parametrize(("name", "place", "setting"), CHOICES)
def test_a_choice_is_in_the_identity_and_a_secret_is_not(name, place, setting, adapter):
    def identity(choice, secret):
        text = setting if isinstance(setting, str) else json.dumps(setting)
        return adapter(name, {place: text.replace("<it>", choice).replace("<secret>", secret)}).identity()

    assert identity("a", "one") == identity("a", "two") != identity("b", "two")


def test_what_a_named_model_does_not_use_stays_out_of_the_identity(adapter):
    def identity(other):
        providers = {
            "p": {"options": {"baseURL": "http://p"}},
            "q": {"options": {"baseURL": f"http://{other}"}},
        }
        own = {".config/opencode/opencode.json": json.dumps({"model": f"q/{other}", "provider": providers})}
        return adapter("opencode", own, model="p/m").identity()

    assert identity("a") == identity("b")


@pytest.mark.parametrize("name", CLIS)
def test_a_cli_inherits_its_key_and_no_unknown_variable_of_its_own(name, adapter, tmp_path):
    prefix = {"claude-code": "CLAUDE_CODE", "kiro-cli": "KIRO"}.get(name, name.upper())
    key = "CLAUDE_CODE_OAUTH_TOKEN" if name == "claude-code" else f"{prefix}_API_KEY"
    names = [key, "OTHER", f"{prefix}_KEYED", f"{prefix}_GIVEN", f"{prefix}_NEW"]
    made = adapter(name, dict.fromkeys(names, "x"), key_env=(names[2],), env={names[3]: "x"})
    assert [one for one in names if one in made.environment(launch(made, tmp_path))] == names[:4]


def test_codex_keeps_the_users_windows_table(adapter, tmp_path):
    launch(adapter("codex", {".codex/config.toml": '[windows]\nsandbox = "elevated"'}), tmp_path)
    written = tomllib.loads((tmp_path / "scratch/home/.codex/config.toml").read_text("utf-8"))
    assert written["windows"] == {"sandbox": "elevated"}


@pytest.mark.slow
def test_the_value_of_a_variable_in_key_env_decides_which_trials_count(lab):
    lab.configure(trials=1)
    lab.adapter(key_env=["BACKEND"])
    lab.define(tasks=[{"input": "Do it.", "checks": [{"output": {"contains": "GOOD"}}]}])
    paid = [lab.run("run", env={"BACKEND": value}).paid[0] for value in ("alpha", "omega", "alpha")]
    assert paid == [2, 2, 0]
    assert not any(b"omega" in path.read_bytes() for path in lab.results.glob("store/*/*/*"))
