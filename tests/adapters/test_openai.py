import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import limits
from harness.adapters.agents.openai_replies import Response, read_response, seconds_to_wait
from harness.adapters.protocol import Request
from harness.adapters.registry import create
from harness.errors import Interrupted
from harness.execution.cancellation import Cancellation
from harness.suite.adapter_config import AdapterConfig

KEY = "dummy-key-0123456789"


def completion(content="Hello", reason="stop", **more):
    return {"choices": [{"message": {"content": content}, "finish_reason": reason}], **more}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.seen.append((self.path, self.headers.get("Authorization"), body))
        server.asked.set()
        self.send_response(server.status)
        for name, value in server.extra.items():
            self.send_header(name, value)
        self.end_headers()
        try:
            while server.endless and not server.closing.wait(0.01):
                self.wfile.write(server.endless)
            self.wfile.write(json.dumps(server.reply).encode())
        except OSError:
            pass

    def log_message(self, *args):
        pass


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("OPENAI"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MY_KEY", KEY)


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.status, server.extra, server.endless = [], 200, {}, b""
        server.asked, server.closing = threading.Event(), threading.Event()
        server.reply, server.url = completion(), f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


def adapter(url, **settings):
    return create(
        AdapterConfig(type="openai", base_url=url, **{"api_key_env": "MY_KEY", **settings}).named(
            "api", Path()
        )
    )


def ask(url, folder, *, settings=(), timeout=60, **request):
    return adapter(url, **dict(settings)).call(Request("Grüß ✓", folder, folder, timeout, **request))


def test_an_agent_gets_steering_and_sorted_skills_and_a_judge_neither(server, tmp_path):
    (tmp_path / "AGENTS.md").write_text("Be brief.\n")
    for name in "ab":
        (tmp_path / ".agents/skills" / name).mkdir(parents=True)
        (tmp_path / ".agents/skills" / name / "SKILL.md").write_text(f"Skill {name}")
    server.reply = completion("Tschüß", model="m-2", usage={"prompt_tokens": 9, "completion_tokens": 2})
    settings = {"temperature": 0, "max_tokens": 50}
    reply = ask(server.url + "/", tmp_path, settings=settings, model="m", skills=("b", "a"))
    ask(server.url + "?api-version=1", tmp_path, role="judge")
    user = {"role": "user", "content": "Grüß ✓"}
    system = {"role": "system", "content": "Be brief.\n\nSkill a\n\nSkill b"}
    assert server.seen == [
        ("/v1/chat/completions", f"Bearer {KEY}", {"model": "m", "messages": [system, user], **settings}),
        ("/v1/chat/completions?api-version=1", f"Bearer {KEY}", {"messages": [user]}),
    ]
    assert reply.events == [
        {"type": "message", "text": "Tschüß"},
        {"type": "usage", "input_tokens": 9, "output_tokens": 2, "model": "m-2"},
    ]
    assert json.loads(reply.raw) == server.reply


def test_a_skill_that_cannot_be_read_is_an_error_and_not_a_second_baseline(server, tmp_path):
    assert "SKILL.md" in ask(server.url, tmp_path, skills=("gone",)).error
    assert server.seen == []


def test_the_openai_key_is_not_sent_to_another_server_unasked(server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert ask(server.url, tmp_path, settings={"api_key_env": None}).error is None
    assert server.seen[0][1] is None


@pytest.mark.parametrize(
    ("status", "permanent", "wait"),
    [
        (400, False, None),
        (401, True, None),
        (403, True, None),
        (404, True, None),
        (429, False, 7),
        (503, False, 7),
    ],
)
def test_a_failure_is_one_request_and_an_error_without_the_key(server, tmp_path, status, permanent, wait):
    server.status, server.extra = status, {"Retry-After": "7"}
    server.reply = {"error": {"message": "x" * 480 + KEY}}
    reply = ask(server.url, tmp_path)
    assert (reply.events, reply.permanent, reply.retry_after, len(server.seen)) == ([], permanent, wait, 1)
    assert f"HTTP {status}" in reply.error
    assert KEY[:6] not in repr(reply)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("1.5", 1.5), ("-3", 0), ("Thu, 01 Jan 1970 00:02:00 GMT", 20), ("Thu, 01 Jan 1970 00:00:00 GMT", 0)]
    + [(text, None) for text in (None, "", "soon", "nan", "inf", "Thu, 01 Jan 99999 00:00:00 GMT")],
)
def test_retry_after(header, seconds):
    assert seconds_to_wait(header, now=100) == seconds


@pytest.mark.parametrize(
    "document",
    [
        {"error": {"message": "upstream failed"}},
        {"choices": []},
        {"choices": [{"message": None}]},
        completion(None),
        completion("", "length"),
        completion("Half an ans", "error"),
        completion(5),
        [],
        "<html>",
    ],
)
def test_status_200_without_an_answer_is_an_error(document):
    reply = read_response(Response(200, None, json.dumps(document).encode()), 0)
    assert reply.error
    assert reply.events == []


def test_content_parts_are_joined_and_unknown_figures_left_out():
    parts = [{"type": "thinking"}, {"type": "text", "text": "A"}, {"type": "text", "text": "B"}]
    body = json.dumps(completion(parts, "length", usage={"prompt_tokens": 0})).encode()
    events = read_response(Response(200, None, body), 0).events
    assert events == [{"type": "message", "text": "AB", "truncated": True}]


def test_spent_credit_is_not_waited_for():
    assert read_response(Response(429, None, b'{"error": {"code": "insufficient_quota"}}'), 0).permanent


def test_the_deadline_holds_against_a_server_that_drips(server, tmp_path):
    server.endless = b" "
    reply = ask(server.url, tmp_path, timeout=0.2)
    assert (reply.ending, reply.events) == ("timeout", [])


def test_an_endless_reply_is_cut_off(server, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_BYTES", 100_000)
    server.endless = b"x" * 65_536
    reply = ask(server.url, tmp_path)
    assert (reply.ending, reply.events) == ("flooded", [])


def test_stopping_ends_a_call_in_flight(server, tmp_path):
    run = Cancellation()
    server.endless = b" "
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(run.active()(ask), server.url, tmp_path)
        assert server.asked.wait(60)
        run.cancel()
        assert isinstance(call.exception(), Interrupted)


def test_a_server_that_is_down_is_named_without_its_password(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}/v1"
        reply = ask(f"http://me:hunter2@{address}?key=hunter2", tmp_path)
    assert f"no answer from http://{address}:" in reply.error
    assert "hunter2" not in reply.error
    assert not reply.permanent


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [("MY_KEY", "", "MY_KEY is not set"), ("MY_KEY", f"{KEY}\né", "characters"), (KEY, "", "the name of")],
)
def test_a_missing_or_misplaced_key_is_explained(server, tmp_path, monkeypatch, variable, value, cause):
    monkeypatch.setenv("MY_KEY", value)
    reply = ask(server.url, tmp_path, settings={"api_key_env": variable})
    assert (reply.permanent, server.seen) == (True, [])
    assert cause in reply.error
    assert KEY not in reply.error


def test_identity_follows_what_shapes_an_answer_and_not_the_credentials():
    url = "https://models.example/v1"
    base = adapter(url).identity()
    assert adapter("https://me:pw@models.example/v1/?key=k", api_key_env="OTHER").identity() == base
    for changed in adapter(url + "2"), adapter(url, temperature=0), adapter(url, max_tokens=9):
        assert changed.identity() != base
