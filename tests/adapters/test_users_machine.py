"""Built-in adapters through the real command, with a shell script on PATH in the CLI's place."""

import json
import shutil

import pytest

from harness.adapters.helpers.user_state import redactor_for
from harness.adapters.registry import create
from harness.files import File, write_files
from harness.suite.adapter_config import AdapterConfig
from tests.support import Lab

KEY = "sk-dummy-0123456789abcdef"
PLAIN_KIRO = """#!/bin/sh
[ "$1" = --version ] && { echo "kiro-cli 1.0.0"; exit; }
[ "$1" = chat ] || exit 2
prompt=$(cat)
[ "$prompt" ] || for prompt; do :; done
case $prompt in
  "Reply with exactly: OK") echo OK ;;
  *SCORE*) echo judge >> "$LAB/calls"; case $prompt in *GOOD*) echo "SCORE: 5" ;; *) echo "SCORE: 2" ;; esac ;;
  Do*) echo agent >> "$LAB/calls"; [ -d .kiro/skills ] && echo "GOOD answer" || echo "plain answer" ;;
  *) echo "What do you mean?" ;;
esac
"""
TELLTALE_CLAUDE = """#!/bin/sh
[ "$1" = --version ] && { echo "1.0.0"; exit; }
key=$(grep -o 'sk-[a-z0-9-]*' "$HOME/.claude/settings.json")
echo "$key" > "note-$key"
printf '{"type":"result","subtype":"success","is_error":false,"result":"OK, with %s"}\\n' "$key"
"""


def install(lab, program, script):
    write_files(lab.folder / "bin", {program: File(script.encode(), executable=True)})


def own(lab, path, text):
    write_files(lab.folder / "home", {path: File(text.encode())})


@pytest.mark.slow
def test_a_kiro_cli_that_only_prints_text_is_agent_and_judge_and_its_bundle_needs_only_its_model(lab):
    settings = ".kiro/settings/cli.json", '{"chat.defaultModel": "m"}'
    install(lab, "kiro-cli", PLAIN_KIRO)
    own(lab, *settings)
    lab.configure(adapter=None, adapters=None, judges=None, trials=1)
    lab.define()
    assert lab.run("run").paid == (2, 2)
    assert (lab.row()["status"], lab.row()["score"], lab.row()["delta"]) == ("PASS", 5, 3)
    lab.run("export", "latest", bundle := lab.folder / "run.tar.gz")

    (lab.folder / "other").mkdir()
    other = Lab(lab.folder / "other")
    shutil.copytree(lab.root, other.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("results"))
    other.run("import", bundle)
    other.run("run", code=2)  # those trials were made with a model that this machine would not choose
    own(other, *settings)
    assert other.run("run").paid == (0, 0)
    assert (other.row()["status"], other.row()["delta"]) == ("PASS", 3)


def test_a_key_from_the_clis_own_settings_reaches_no_file_of_the_results(lab):
    install(lab, "claude", TELLTALE_CLAUDE)
    own(lab, ".claude/settings.json", json.dumps({"env": {"ANTHROPIC_API_KEY": KEY}}))
    lab.configure(adapter="claude-code", trials=1)
    lab.define(conditions=None, skill="one", delta_threshold=None)
    outcome = lab.run("run", code=1)
    stored = b"".join(path.read_bytes() for path in lab.results.rglob("*") if path.is_file())
    assert b"OK, with [redacted ANTHROPIC_API_KEY]" in stored
    assert KEY.encode() not in stored and KEY not in outcome.text


@pytest.mark.parametrize(
    ("name", "path", "text"),
    [
        ("claude-code", ".claude/.credentials.json", '{"claudeAiOauth": {"accessToken": "<key>"}}'),
        ("claude-code", ".claude/settings.json", '{"env": {"HTTPS_PROXY": "http://me:<key>@proxy"}}'),
        ("codex", ".codex/config.toml", 'model_providers.p.http_headers.Authorization = "Bearer <key>"'),
        ("codex", ".codex/auth.json", '{"tokens": {"refresh_token": "<key>"}}'),
        (
            "opencode",
            ".config/opencode/opencode.json",
            '{"provider": {"p": {"options": {"apiKey": "<key>"}}}}',
        ),
        ("opencode", ".local/share/opencode/auth.json", '{"p": {"type": "oauth", "access": "<key>"}}'),
        ("crush", ".config/crush/crush.json", '{"providers": {"p": {"api_key": "<key>"}}}'),
        ("gemini", ".gemini/.env", 'export GEMINI_API_KEY="<key>"\n'),
        ("agy", ".gemini/antigravity-cli/antigravity-oauth-token", '{"token": {"access_token": "<key>"}}'),
    ],
)
def test_each_adapter_finds_its_keys(name, path, text, lab, monkeypatch):
    monkeypatch.setattr("os.environ", lab.env | {"USERPROFILE": lab.env["HOME"]})
    own(lab, path, text.replace("<key>", KEY))
    redactor = redactor_for(create(AdapterConfig(type=name).named(name, lab.root)).credentials())
    assert redactor.text(f"It is {KEY}.").startswith("It is [redacted ")


@pytest.mark.parametrize(
    "settings",
    [
        {"env_key": "AZURE_GPT4_API_KEY"},
        {"api_key": "$AZURE_GPT4_API_KEY"},
        {"apiKey": "no-key-is-required"},
        {"apiKeyHelper": "pass show work/key-2"},
        {"token_uri": "https://example.com/oauth2/token"},
        {"model": "claude-sonnet-4-5-20250929"},
    ],
)
def test_what_only_stands_beside_a_key_is_left_alone(settings):
    [value] = settings.values()
    assert redactor_for(settings).text(value) == value
