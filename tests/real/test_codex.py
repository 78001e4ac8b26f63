"""What is particular to the real Codex."""

import base64
import json
import re

import pytest

from tests.real.clis import CODEX
from tests.real.machine import BODY, DESCRIPTION, SKILL, observed, skill_text, write
from tests.real.model_server import Say, Use

pytestmark = pytest.mark.slow
SKILLS = {SKILL: skill_text()}


@pytest.fixture
def machine(machine_with):
    return machine_with(CODEX)


@pytest.mark.parametrize("args", [(), ("--disable", "omit_skill_descriptions")])
def test_descriptions_reach_the_model_only_on_request(machine, args):
    observed(machine.call("Hello", skills=SKILLS, config={"args": args}))
    assert (DESCRIPTION in machine.model.seen) == bool(args)


def test_a_skill_called_by_name_is_seen_to_load(machine):
    reply = machine.call(f"Use ${SKILL} now", skills=SKILLS)
    assert BODY in machine.model.seen
    assert (observed(reply).skills, reply.blind) == ((SKILL,), ())


def test_without_a_saved_session_such_a_load_is_unknown(machine):
    reply = machine.call(f"Use ${SKILL} now", skills=SKILLS, config={"args": ("--ephemeral",)})
    assert (observed(reply).answer, reply.blind) == ("OK", ("skills",))


def test_a_skill_that_it_cannot_read_is_not_offered(machine):
    reply = machine.call("Hello", skills={SKILL: "---\nname: [a] [b]\n---\n"})
    assert (reply.error, reply.offered) == (None, ())


def test_a_model_that_calls_tools_directly_gives_the_same_kind_of_trace(machine):
    def wait(turn):
        return {"targets": re.findall(r"[0-9a-f-]{36}", turn.results[-1])}

    machine.model.script = {
        "Empty it": [
            Use(
                "exec_command",
                {"cmd": "ls", "sandbox_permissions": "require_escalated", "justification": "?"},
            ),
            Use("spawn_agent", {"message": "Lend a hand"}, "multi_agent_v1"),
            Use("wait_agent", wait, "multi_agent_v1"),
            Say("Done"),
        ],
        "Lend a hand": [
            Use("exec_command", {"cmd": "cat SKILL.md; false", "workdir": f".agents/skills/{SKILL}"}),
            Say("Lent"),
        ],
    }
    config = {"args": ("--sandbox", "workspace-write")}  # the user's own choice, so a denial is data
    seen = observed(machine.call("Empty it.", skills=SKILLS, model="another-model", config=config))
    assert [(call.name, call.status, call.by == "root") for call in seen.calls] == [
        ("exec_command", "denied", True),
        ("spawn_agent", "ok", True),
        ("exec_command", "error", False),
        ("wait_agent", "ok", True),
    ]
    assert (seen.skills, seen.usage[:2]) == ((SKILL,), machine.model.billed)


def test_a_refreshed_login_reaches_the_user(machine):
    def token(expiry):
        claims = base64.urlsafe_b64encode(json.dumps({"exp": expiry}).encode()).decode().rstrip("=")
        return f"e30.{claims}.dummy"

    tokens = {"id_token": token(1), "access_token": token(1), "refresh_token": "old", "account_id": "dummy"}
    login = {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}
    write(machine.home, {".codex/auth.json": json.dumps(login)})
    machine.model.routes["/token"] = {"access_token": token(2**33), "refresh_token": "new"}
    machine.env["CODEX_REFRESH_TOKEN_URL_OVERRIDE"] = f"{machine.model.url}/token"
    machine.call("Hello", timeout=20)
    assert json.loads((machine.home / ".codex/auth.json").read_text())["tokens"]["refresh_token"] == "new"
