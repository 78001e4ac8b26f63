"""Any OpenAI-compatible endpoint, as a judge or as an agent without tools."""

import json
import math
import os
import re
import time
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import urlsplit, urlunsplit

from harness import limits
from harness.adapters.protocol import Adapter, Reply, Request
from harness.errors import InputError
from harness.execution import cancellation
from harness.files import encode
from harness.hashing import digest
from harness.trace.events import parse_json
from harness.trace.fields import table, text
from harness.trace.tree import Event, TraceError

DEFAULT_URL = "https://api.openai.com/v1"
_TICK = 0.05


class Response(NamedTuple):
    status: int
    retry_after: str | None
    body: bytes


class OpenAI(Adapter):
    secret_variables = ("OPENAI_API_KEY",)
    probe_on_request = True  # a probe would use whatever key is set

    @property
    def _base_url(self) -> str:
        return (self.config.base_url or DEFAULT_URL).rstrip("/")

    @property
    def _address(self) -> str:
        """The endpoint without its password and query, where a secret could stand."""
        return re.sub(r"(?<=//)[^/]*@|/*[?#].*", "", self._base_url)

    @property
    def _key_variable(self) -> str | None:
        # OpenAI's key goes to another server only if the settings say so.
        return self.config.api_key_env or ("OPENAI_API_KEY" if self._address == DEFAULT_URL else None)

    @property
    def _key(self) -> str:
        name = self._key_variable
        return self.config.env.get(name, os.environ.get(name, "")).strip() if name else ""

    def identity(self) -> dict[str, Any]:
        temperature = self.config.temperature
        parts = {
            "type": "openai",
            "endpoint": digest(self._address),
            "temperature": None if temperature is None else float(temperature),
            "max_tokens": self.config.max_tokens,
        }
        return {name: value for name, value in parts.items() if value is not None}

    def version(self) -> str:
        return ""

    def absent(self) -> str | None:
        if not re.match(r"https?://[^/\s]", self._address):
            return f'base_url must look like "{DEFAULT_URL}"'
        if name := self._key_variable:
            if not re.fullmatch(r"[A-Za-z_]\w*", name):  # unquoted: it is probably the key itself
                return "api_key_env must be the name of the environment variable that holds the key"
            if not self._key:
                return f"{name} is not set"
            if not re.fullmatch(r"[ -~]+", self._key):
                return f"{name} holds characters that no key has"
        return None

    def call(self, request: Request) -> Reply:
        reply = self._ask(request)
        if reply.error is None:
            return reply
        error = reply.error.replace(self._key, "[key]") if self._key else reply.error
        return replace(reply, error=f"{self.name}: {error[:500]}")

    def _ask(self, request: Request) -> Reply:
        import asyncio

        import httpx

        if reason := self.absent():
            return Reply(error=reason, permanent=True)
        try:
            parts = urlsplit(self._base_url)
            url = urlunsplit(parts._replace(path=parts.path.rstrip("/") + "/chat/completions"))
            response = asyncio.run(_post(url, self._key, self._body(request), request.timeout))
        except InputError as error:
            return Reply(error=str(error))
        except httpx.HTTPError as error:
            return Reply(error=f"no answer from {self._address}: {str(error) or type(error).__name__}")
        except (httpx.InvalidURL, ValueError, OSError, ImportError) as error:  # or a proxy's, or certificates
            return Reply(error=f"cannot call {self._address}: {error}", permanent=True)
        if response is None:
            return Reply(ending="timeout")
        if len(response.body) > limits.OUTPUT_BYTES:
            return Reply(ending="flooded", error=f"the reply is over {limits.OUTPUT_BYTES // limits.MB} MB")
        if response.status == 401:  # its text often quotes part of the key
            where = self._key_variable or "the variable that api_key_env names"
            return Reply(error=f"HTTP 401 from {self._address}. Put a valid key in {where}.", permanent=True)
        return read_response(response, time.time())

    def _body(self, request: Request) -> dict[str, Any]:
        turns = {"system": self.system_prompt(request), "user": request.prompt}
        # OpenAI's newer models refuse the older name, which is the only one that many other servers know.
        limit = "max_completion_tokens" if self._address == DEFAULT_URL else "max_tokens"
        body = {
            "model": request.model or self.config.model,
            "messages": [{"role": role, "content": words} for role, words in turns.items() if words],
            "temperature": self.config.temperature,
            limit: self.config.max_tokens,
        }
        return {name: value for name, value in body.items() if value is not None}


@cache
def _certificates() -> Any:
    import httpx

    return httpx.create_ssl_context()  # too slow to make for each call


async def _post(url: str, key: str, body: dict[str, Any], timeout: float) -> Response | None:
    """The response, or None at the deadline. httpx's own timeouts would start again with each byte."""
    import asyncio

    import httpx

    async def send() -> Response:
        headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        if key:
            headers["Authorization"] = f"Bearer {key}"
        content, received = encode(json.dumps(body, ensure_ascii=False)), bytearray()
        async with client.stream("POST", url, headers=headers, content=content) as response:
            async for chunk in response.aiter_bytes():
                received += chunk
                if len(received) > limits.OUTPUT_BYTES:
                    break
            return Response(response.status_code, response.headers.get("Retry-After"), bytes(received))

    cancellation.current().check()
    async with httpx.AsyncClient(verify=_certificates(), timeout=None) as client:
        task, deadline = asyncio.create_task(send()), time.monotonic() + timeout
        while not task.done() and time.monotonic() < deadline and not cancellation.current().cancelled:
            await asyncio.wait([task], timeout=_TICK)
        if task.done():
            return task.result()
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
    cancellation.current().check()
    return None


def read_response(response: Response, now: float) -> Reply:
    try:
        document = parse_json(response.body)
    except TraceError:
        document = None
    fault = table(document).get("error")
    if response.status == 200 and not fault:
        try:
            return Reply(_events(document), response.body)
        except TraceError as error:
            return Reply(error=str(error))
    said = fault.get("message") if isinstance(fault, dict) else fault
    words = " ".join(str(said or response.body.decode("utf-8", "replace")).split())
    no_credit = text(fault, "code") == "insufficient_quota"
    temporary = response.status == 429 or response.status >= 500
    hint = ". Check base_url and the model's name." if response.status == 404 else ""
    return Reply(
        error=f"HTTP {response.status}" + (words and f": {words.rstrip('.')}") + hint,
        permanent=no_credit or response.status in (301, 302, 307, 308, 401, 402, 403, 404, 405),
        retry_after=seconds_to_wait(response.retry_after, now) if temporary else None,
    )


def _events(document: Any) -> list[Event]:
    try:
        choice = document["choices"][0]
        reason, message = choice.get("finish_reason"), choice["message"]
        content = message.get("content") or message.get("refusal") or ""
        if not isinstance(content, str):
            content = "".join(part["text"] for part in content if part["type"] == "text")
    except (KeyError, IndexError, TypeError, AttributeError):
        raise TraceError("the reply is not a chat completion. Check base_url.") from None
    if reason in ("error", "content_filter") or not content.strip():
        hint = " Raise max_tokens." if reason == "length" else ""
        raise TraceError(f"the server gave no answer (finish_reason {reason}).{hint}")
    counts = table(document, "usage")
    figures = {"input_tokens": counts.get("prompt_tokens"), "output_tokens": counts.get("completion_tokens")}
    usage: Event = {name: count for name, count in figures.items() if type(count) is int and count > 0}
    if isinstance(document.get("model"), str):
        usage["model"] = document["model"]
    answer = {"type": "message", "text": content, **({"truncated": True} if reason == "length" else {})}
    return [answer, {"type": "usage", **usage}] if usage else [answer]


def seconds_to_wait(header: str | None, now: float) -> float | None:
    """The wait that a Retry-After header asks for. It holds a number of seconds or a date."""
    from email.utils import mktime_tz, parsedate_tz

    try:
        seconds = float(header or "")
    except ValueError:
        try:
            seconds = mktime_tz(date) - now if (date := parsedate_tz(header or "")) else math.nan
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None
