"""Masking a secret never flips a check, and the secret still reaches no record."""

import json
import shutil

import pytest

from harness.store.secrets import Redactor
from tests.checks.traces import checked, outcomes

KEY = "sk-live-0123456789abcdef"
ENV = {"MY_API_KEY": KEY}
LEAKS = r"""
echo "key=$MY_API_KEY" > app.env; echo fine > plain.txt; touch "log-$MY_API_KEY"
printf '{"type":"tool_call","id":"c","name":"bash","args":{"command":"curl %s"}}\n' "$MY_API_KEY"
say "GOOD, with $MY_API_KEY and [redacted OTHER_KEY]"; exit
"""
PYTHON = """
def answer(seen): return f"it says {seen.answer}" if "sk-live" in seen.answer else None
def call(seen): return "leaks" if "sk-live" in seen.calls[0].args["command"] else None
def file(seen): return "leaks" if "sk-live" in seen.read("app.env") else None
def plain(seen): return None if seen.read("plain.txt") == "fine\\n" else "wrong"
"""
# Each check, its true outcome, and whether that is certain without the secret.
TABLE = [
    ({"output": {"not_contains": "sk-live"}}, "failed", False),
    ({"output": {"not_matches": r"sk-\w+"}}, "failed", False),
    ({"output": {"contains": "with sk-live"}}, "passed", False),
    ({"output": {"contains": "MY_API_KEY"}}, "failed", False),
    ({"output": {"matches": "with (?!sk-)"}}, "failed", False),
    ({"output": {"matches": "^GOOD", "contains": "[redacted OTHER_KEY]"}}, "passed", True),
    ({"output": {"contains": "absent", "not_contains": "GOOD"}}, "failed", True),
    ({"file": {"path": "app.env", "not_contains": "sk-live"}}, "failed", False),
    ({"file": {"path": "plain.txt", "not_contains": "sk-live"}}, "passed", True),
    ({"not_called": {"args": {"command": {"contains": "sk-live"}}}}, "failed", False),
    ({"not_called": {"args": {"command": "ls"}}}, "passed", True),
    ({"called": {"args": {"command": {"matches": "^curl"}}}}, "passed", True),
    ({"event": {"type": "message", "text": {"contains": "sk-live"}}}, "passed", False),
    ({"run": "! grep sk-live app.env"}, "failed", False),
    ({"run": "ls log-sk-live*"}, "passed", False),
    ({"python": "checks.py:answer"}, "failed", False),
    ({"python": "checks.py:call"}, "failed", False),
    ({"python": "checks.py:file"}, "failed", False),
    ({"python": "checks.py:plain"}, "passed", True),
]


def define(lab, checks):
    tasks = [{"input": "Go.", "checks": [check]} for check in checks]
    lab.define("one", tasks, conditions={"with-skill": {"skills": ["one"]}}, trials=1, delta_threshold=None)


def stored(lab):
    return b"".join(path.read_bytes() for path in (lab.results / "store").rglob("*") if path.is_file())


@pytest.fixture
def lab(lab):
    lab.events()
    lab.hook("agent", LEAKS)
    lab.write("checks.py", PYTHON)
    return lab


def test_checks_see_the_secret_where_it_is_known_and_have_no_data_elsewhere(lab):
    define(lab, [check for check, *_ in TABLE])
    ran = lab.run(code=1, env=ENV)
    scores = [cell["scores"] for cell in lab.row()["task_scores"]]
    assert scores == [[5 if outcome == "passed" else 1] for _, outcome, _ in TABLE]
    written = b"".join(path.read_bytes() for path in lab.results.rglob("*") if path.is_file())
    assert KEY[-12:].encode() not in written + ran.text.encode()

    shutil.rmtree(lab.results / "store/checks")
    for env in ({}, {"MY_API_KEY": "another-key-0123456789"}):
        replayed = lab.run("replay", "--json", code=1, env=env)
        assert outcomes(replayed) == [outcome if certain else "no_data" for _, outcome, certain in TABLE]
        assert "what [redacted MY_API_KEY] hides" in replayed.json["cases"][0]["details"][0]


@pytest.mark.slow
def test_a_check_may_name_the_secret_itself(lab):
    checks = [{"output": {"not_contains": KEY}}, {"file": {"path": f"log-{KEY}", "exists": False}}]
    define(lab, [*checks, {"not_called": {"args": {"command": f"curl {KEY}"}}}])
    ran = lab.run(code=1, env=ENV)
    assert [cell["scores"] for cell in lab.row()["task_scores"]] == [[1]] * 3
    assert KEY.encode() not in stored(lab) + ran.text.encode() + json.dumps(lab.row()).encode()


@pytest.mark.slow
def test_a_setting_is_not_masked(lab):
    lab.hook("agent", 'say "See $COOKIE_DOMAIN"; exit')
    checked(lab, {"Go.": [{"output": {"contains": "example.com"}}]})
    lab.run(env={"COOKIE_DOMAIN": "example.com"})
    assert b"See example.com" in stored(lab)
    lab.run()


@pytest.mark.parametrize(
    ("name", "value", "masked"),
    [
        ("COOKIE_DOMAIN", "example.com", False),
        ("AUTH_PROVIDER", "keycloak", False),
        ("SECRET_NAME", "billing-database", False),
        ("TOKEN_URL", "https://login.example.com/oauth2/token", False),
        ("SSH_AUTH_SOCK", "/run/gone/agent.sock", False),
        ("TOKEN_URL", "https://example.com/hook/T0AB12/x9Yz", True),
        ("AUTH_URL", "https://example.com/?key=abc", True),
        ("TOKEN_NAME", "ghp_0123456789abcdefABCDEF", True),
        ("SESSION_COOKIE", "plain-words", True),
        ("DB_PASSWORD", "example.com", True),
    ],
)
def test_what_is_plainly_no_secret(name, value, masked):
    assert (Redactor([(name, value)]).text(value) != value) == masked


@pytest.mark.slow
def test_a_line_of_a_private_key_that_a_check_prints_is_masked(lab):
    line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
    lab.hook("agent", 'echo "$PRIVATE_KEY" > key.pem')
    checked(lab, {"Go.": [{"run": "! grep MIIE key.pem"}]})
    lab.run(code=1, env={"PRIVATE_KEY": f"-----BEGIN-----\n{line}\n-----END-----"})
    assert b"exited with 1: [redacted PRIVATE_KEY]" in stored(lab) and line.encode() not in stored(lab)
