import json
import os
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import limits
from harness.adapters.agents.openai_replies import Response, read_response, seconds_to_wait
from harness.adapters.protocol import Image, Request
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
        status, refusal = server.refusals.pop() if server.refusals else (server.status, None)
        self.send_response(status)
        for name, value in server.extra.items():
            self.send_header(name, value)
        self.end_headers()
        try:
            while server.endless and not server.closing.wait(0.01):
                self.wfile.write(server.endless)
            self.wfile.write(json.dumps({"error": refusal} if refusal else server.reply).encode())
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
        server.refusals = []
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


def read(document, prompt=""):
    return read_response(Response(200, None, json.dumps(document).encode()), 0, prompt)


@pytest.mark.parametrize(
    ("content", "answer"),
    [
        ("\n<think>SCORE: 2</think>\n\nYes", "Yes"),
        ("The template opened it.\n</think>\n\nYes", "Yes"),
        ("Write <think>\n</think>\nfirst.", None),
        ("Close it with </think>\nand go on.", None),
    ],
)
def test_only_leading_thoughts_leave_the_answer(content, answer):
    assert read(completion(content)).events[0]["text"] == (answer or content)


@pytest.mark.parametrize(
    ("usage", "more", "cut"),
    [
        ({"prompt_tokens": 2000}, {}, True),
        ({"prompt_tokens": 4096}, {"system_fingerprint": "fp_ollama"}, True),
        ({"prompt_tokens": 4096}, {}, False),
        ({"prompt_tokens": 4300}, {"system_fingerprint": "fp_ollama"}, False),
        ({"prompt_tokens": 300, "cache_read_input_tokens": 4000}, {}, False),
        ({"prompt_tokens": 1}, {}, False),
    ],
)
def test_a_prompt_that_the_server_cut_is_no_data(usage, more, cut):
    prompt = "The internationalisation is done. " * 850 + " " * 9000 + "-" * 9000
    assert ("cut the prompt" in (read(completion(usage=usage, **more), prompt).error or "")) == cut


@pytest.mark.parametrize("code", [429, "429"])
def test_a_rate_limit_inside_a_200_is_one(code):
    fault = {"error": {"code": code, "message": "Provider returned error"}}
    in_choice = {"choices": [completion("Half", "error")["choices"][0] | fault]}
    assert read(fault).rate_limited and read(in_choice).rate_limited
    assert replace(read(fault), error="in other words").rate_limited
    assert read({"error": {"code": 402}}).permanent


def test_a_model_that_refuses_max_tokens_gets_the_newer_name_from_then_on(server, tmp_path):
    server.refusals = [(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")]
    judge = adapter(server.url, max_tokens=9)
    assert [judge.call(Request("Hi", tmp_path, tmp_path, 60)).error for _ in range(2)] == [None, None]
    limits_sent = [[name for name in body if name.startswith("max")] for _, _, body in server.seen]
    assert limits_sent == [["max_tokens"], ["max_completion_tokens"], ["max_completion_tokens"]]


@pytest.mark.parametrize(
    ("refusal", "dropped"),
    [
        (None, False),
        ((400, "no"), True),
        ((500, "image input is not supported"), True),
        ((500, "down"), False),
    ],
)
def test_pictures_are_sent_and_a_model_that_refuses_them_is_told_of_the_gap(
    server, tmp_path, refusal, dropped
):
    server.refusals = [refusal] if refusal else []
    reply = ask(server.url, tmp_path, role="judge", images=(Image("image/png", b"abc"),))
    first, *again = (body["messages"][0]["content"] for _, _, body in server.seen)
    assert first[1] == {"type": "image_url", "image_url": {"url": "data:image/png;base64,YWJj"}}
    assert reply.dropped_images == dropped
    assert ["could not be sent" in content for content in again] == [True] * dropped


def test_what_a_judge_can_read_is_a_setting_outside_its_identity():
    plain, narrow = adapter("http://h/v1"), adapter("http://h/v1", images=False, max_prompt_chars=9000)
    assert (plain.sees_images, narrow.sees_images, narrow.most_prompt_chars) == (True, False, 9000)
    assert plain.identity() == narrow.identity()


@pytest.mark.parametrize("draft", ["<think>OK\nSCORE: 2\nBut wait", "OK\nSCORE: 2\nREASON: Or rather"])
def test_a_judges_reply_at_its_token_limit_is_cut(server, tmp_path, draft):
    server.reply = completion(draft, "length")
    assert "cut at its token limit" in ask(server.url, tmp_path, role="judge").error


@pytest.mark.slow
def test_a_judge_out_of_tokens_scores_nothing(server, lab):
    server.reply = completion("OK\nSCORE: 2\nBut wait", "length")
    lab.adapter("openai", base_url=server.url)
    lab.configure(judges=[{"name": "j", "tool": "openai", "model": "m"}])
    lab.define(trials=1)
    outcome = lab.run("run", code=2)
    assert "cut at its token limit" in outcome.out + outcome.err
    assert not lab.records("judgments")


def test_a_conversation_sends_the_messages_so_far(server, lab):
    server.reply = completion("OK, which city?", usage={"prompt_tokens": 50, "completion_tokens": 5})
    task = {
        "input": "Book.",
        "replies": [{"when": "city", "say": "Lisbon"}],
        "checks": [{"output": {"contains": "OK"}}],
    }
    lab.define(tasks=[task], conditions={"plain": {}}, trials=1)
    lab.adapter("api", type="openai", base_url=server.url, model="m")
    lab.run("--adapter", "api")
    sent = [(one["role"], one["content"]) for one in server.seen[-1][2]["messages"]]
    assert sent == [("user", "Book."), ("assistant", "OK, which city?"), ("user", "Lisbon")]
    assert lab.row()["cost"]["plain"]["input_tokens"] == 100
