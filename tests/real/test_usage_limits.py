"""Each CLI's own words for a usage limit are known as one."""

import json
import time

import pytest

from harness.graph.usage_limits import usage_limit
from tests.real import model_server
from tests.real.clis import CLIS

pytestmark = pytest.mark.slow

RESET = int(time.time()) + 4 * 3600
DAILY = {
    "@type": "type.googleapis.com/google.rpc.QuotaFailure",
    "violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}],
}
ERRORS = {
    "claude-code": {
        "type": "rate_limit_error",
        "message": "This request would exceed your account's rate limit.",
    },
    "codex": {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": RESET},
    "gemini": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Over quota.", "details": [DAILY]},
}
HEADERS = {
    "content-type": "application/json",
    "anthropic-ratelimit-unified-status": "rejected",
    "anthropic-ratelimit-unified-reset": str(RESET),
    "anthropic-ratelimit-unified-representative-claim": "five_hour",
}


@pytest.mark.parametrize("cli", [cli for cli in CLIS if cli.name in ERRORS], ids=lambda cli: cli.name)
def test_a_usage_limit_says_when_to_come_back(machine_with, cli, monkeypatch):
    def refuse(handler):
        handler.rfile.read(int(handler.headers["content-length"]))
        data = json.dumps({"type": "error", "error": ERRORS[cli.name]}).encode()
        handler.send_response(429)
        for name, value in (HEADERS | {"content-length": str(len(data))}).items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(data)

    monkeypatch.setattr(model_server._Handler, "do_POST", refuse)
    machine = machine_with(cli)
    if cli.name == "claude-code":  # only a subscription has such a limit
        (machine.home / ".claude/settings.json").unlink()
        machine.env |= {"CLAUDE_CODE_OAUTH_TOKEN": "dummy-token", "ANTHROPIC_BASE_URL": machine.model.url}
    reply = machine.call("Empty it.", timeout=60)
    assert ("tomorrow" if cli.name == "gemini" else "run again after") in (usage_limit(reply) or ""), (
        reply.error
    )
