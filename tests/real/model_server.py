"""A scripted model on loopback. It speaks Anthropic messages, OpenAI responses and chat, and Gemini.

A script maps a cue to steps. A conversation follows the last cue that its user messages hold, and takes
the step after those that it has taken already, so sub-agents and parallel calls need no shared state.
"""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "scripted-model"
FRESH, CACHED, OUTPUT = 70, 30, 7  # tokens billed for every answered request
_ids = itertools.count(1)


@dataclass(frozen=True)
class Say:
    text: str
    cut: bool = False  # at the limit of tokens


@dataclass(frozen=True)
class Use:
    """Call a tool. `args` may be a function of the Turn."""

    tool: str
    args: object = field(default_factory=dict)
    namespace: str | None = None  # OpenAI responses only


@dataclass(frozen=True)
class Fail:
    status: int


@dataclass(frozen=True)
class Hang:
    """Send nothing until the server closes."""


@dataclass
class Turn:
    """One request to the model."""

    path: str
    headers: dict
    body: dict
    said: list[str]  # by the user
    results: list[str]  # of tool calls
    tools: list[str]  # on offer
    answered: bool = False

    @property
    def model(self):
        return self.body.get("model") or self.path.partition("/models/")[2].partition(":")[0]

    @property
    def text(self):
        return json.dumps(self.body, ensure_ascii=False)


class ModelServer:
    """`script` is a dict of cues, or a function from a Turn to a step. Without a cue the answer is OK."""

    def __init__(self, script=None):
        self.script = script or {}
        self.turns = []
        self.routes = {}  # JSON answers to other POST paths, such as one that refreshes a login
        self.closing = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self._http.handle_error = lambda *_: None  # a CLI that is killed hangs up
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def seen(self):
        """All that reached the model."""
        return "\n".join(turn.text for turn in self.turns)

    @property
    def billed(self):
        """Input and output tokens."""
        count = sum(turn.answered for turn in self.turns)
        return count * (FRESH + CACHED), count * OUTPUT

    def step(self, turn):
        if callable(self.script):
            return self.script(turn)
        for text in reversed(turn.said):
            for cue, steps in self.script.items():
                if cue in text:
                    return steps[min(len(turn.results), len(steps) - 1)]
        return Say("OK")


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(404, "application/json", "{}")

    def do_POST(self):
        data = self.rfile.read(int(self.headers["content-length"]))
        if answer := self.server.model.routes.get(self.path):
            return self._send(200, "application/json", json.dumps(answer))
        dialect = next(
            (d for ending, d in _DIALECTS.items() if self.path.split("?")[0].endswith(ending)), None
        )
        if not dialect:
            return self._send(404, "application/json", "{}")
        model, body = self.server.model, json.loads(data)
        turn = Turn(self.path, {k.lower(): v for k, v in self.headers.items()}, body, *dialect.hear(body))
        model.turns.append(turn)
        step = model.step(turn)
        if isinstance(step, Hang):
            return model.closing.wait()
        if isinstance(step, Fail):
            kind = {401: "authentication_error", 429: "rate_limit_error"}.get(step.status, "api_error")
            error = {"type": kind, "code": step.status, "message": f"scripted {kind}"}
            return self._send(step.status, "application/json", json.dumps({"type": "error", "error": error}))
        if isinstance(step, Use) and callable(step.args):
            step = Use(step.tool, step.args(turn), step.namespace)
        turn.answered = True
        chunks = list(dialect.answer(step, next(_ids), body))
        if self.path.endswith(":generateContent"):
            return self._send(200, "application/json", json.dumps(chunks[0]))
        return self._send(200, "text/event-stream", "".join(map(_server_sent, chunks)))

    def _send(self, status, kind, text):
        data = text.encode()
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)


def _server_sent(chunk):
    if isinstance(chunk, str):
        return f"data: {chunk}\n\n"
    return (f"event: {chunk['type']}\n" if "type" in chunk else "") + f"data: {json.dumps(chunk)}\n\n"


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _texts(messages, key="content"):
    users = [message for message in messages if message.get("role") == "user"]
    return [block["text"] for message in users for block in _blocks(message[key]) if "text" in block]


class _Anthropic:
    @staticmethod
    def hear(body):
        blocks = [block for message in body["messages"] for block in _blocks(message["content"])]
        results = [json.dumps(block.get("content")) for block in blocks if block["type"] == "tool_result"]
        return _texts(body["messages"]), results, [tool["name"] for tool in body.get("tools", [])]

    @staticmethod
    def answer(step, number, body):
        usage = {"input_tokens": FRESH, "cache_read_input_tokens": CACHED, "output_tokens": 1}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": []}
        yield {"type": "message_start", "message": {**message, "model": body["model"], "usage": usage}}
        if isinstance(step, Say):
            block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step.text}
        else:
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(step.args)}
        yield {"type": "content_block_start", "index": 0, "content_block": block}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        yield {"type": "content_block_stop", "index": 0}
        stop = "tool_use" if isinstance(step, Use) else "max_tokens" if step.cut else "end_turn"
        yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": OUTPUT}}
        yield {"type": "message_stop"}


class _Responses:
    @staticmethod
    def hear(body):
        items = body["input"]
        results = [json.dumps(item["output"]) for item in items if item.get("type", "").endswith("_output")]
        offered = [tool for holder in (body, *items) for tool in holder.get("tools", [])]
        tools = [inner for tool in offered for inner in tool.get("tools", [tool])]
        tasks = [
            block.get("encrypted_content", "") for item in items for block in _blocks(item.get("content"))
        ]
        return (
            [*_texts(items), *filter(None, tasks)],
            results,
            [tool.get("name", tool["type"]) for tool in tools],
        )

    @staticmethod
    def answer(step, number, body):
        if isinstance(step, Say):
            content = [{"type": "output_text", "text": step.text}]
            item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
        elif isinstance(step.args, str):
            item = {"type": "custom_tool_call", "call_id": f"call_{number}", "name": step.tool}
            item["input"] = step.args
        else:
            item = {"type": "function_call", "call_id": f"call_{number}", "name": step.tool}
            item["arguments"] = json.dumps(step.args)
            if step.namespace:
                item["namespace"] = step.namespace
        usage = {
            "input_tokens": FRESH + CACHED,
            "input_tokens_details": {"cached_tokens": CACHED},
            "output_tokens": OUTPUT,
            "total_tokens": FRESH + CACHED + OUTPUT,
        }
        yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        response = {"id": f"resp_{number}", "usage": usage}
        if isinstance(step, Say) and step.cut:
            response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        yield {"type": f"response.{response.get('status', 'completed')}", "response": response}


class _Chat:
    @staticmethod
    def hear(body):
        results = [
            json.dumps(message["content"]) for message in body["messages"] if message["role"] == "tool"
        ]
        return _texts(body["messages"]), results, [tool["function"]["name"] for tool in body.get("tools", [])]

    @staticmethod
    def answer(step, number, body):
        if isinstance(step, Say):
            delta, stop = {"content": step.text}, "length" if step.cut else "stop"
        else:
            function = {"name": step.tool, "arguments": json.dumps(step.args)}
            call = {"index": 0, "id": f"call_{number}", "type": "function", "function": function}
            delta, stop = {"tool_calls": [call]}, "tool_calls"
        usage = {
            "prompt_tokens": FRESH + CACHED,
            "prompt_tokens_details": {"cached_tokens": CACHED},
            "completion_tokens": OUTPUT,
            "total_tokens": FRESH + CACHED + OUTPUT,
        }
        chunk = {"id": f"chat_{number}", "object": "chat.completion.chunk", "model": body["model"]}
        yield {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
        yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage}
        yield "[DONE]"


class _Gemini:
    @staticmethod
    def hear(body):
        parts = [part for content in body["contents"] for part in content["parts"]]
        results = [json.dumps(part["functionResponse"]) for part in parts if "functionResponse" in part]
        tools = [
            one["name"] for tool in body.get("tools", []) for one in tool.get("functionDeclarations", [])
        ]
        return _texts(body["contents"], "parts"), results, tools

    @staticmethod
    def answer(step, number, body):
        if isinstance(step, Say):
            part = {"text": step.text}
        else:
            part = {"functionCall": {"name": step.tool, "args": step.args}}
        usage = {
            "promptTokenCount": FRESH + CACHED,
            "cachedContentTokenCount": CACHED,
            "candidatesTokenCount": OUTPUT,
            "totalTokenCount": FRESH + CACHED + OUTPUT,
        }
        stop = "MAX_TOKENS" if isinstance(step, Say) and step.cut else "STOP"
        candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": stop}
        yield {"candidates": [candidate], "usageMetadata": usage, "responseId": f"resp_{number}"}


_DIALECTS = {
    "/messages": _Anthropic,
    "/responses": _Responses,
    "/chat/completions": _Chat,
    ":streamGenerateContent": _Gemini,
    ":generateContent": _Gemini,
}
