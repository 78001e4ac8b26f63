"""Any OpenAI-compatible endpoint, as a judge or as an agent without tools."""

import json
import os
import re
import time
from base64 import b64encode
from dataclasses import replace
from functools import cache
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from harness import limits
from harness.adapters.agents.openai_replies import Response, read_response
from harness.adapters.protocol import Adapter, Reply, Request
from harness.errors import InputError
from harness.execution import cancellation
from harness.files import encode
from harness.hashing import digest

DEFAULT_URL = "https://api.openai.com/v1"
_TICK = 0.05
_WITHOUT_IMAGES = (
    "\n\nThe pictures that are said above to be attached could not be sent to you. "
    "You have not seen them, so do not guess at what they show."
)


class OpenAI(Adapter):
    secret_variables = ("OPENAI_API_KEY",)
    probe_on_request = True  # a probe would use whatever key is set
    sees_images = True
    conversations = "turn by turn"
    _needs_newer_limit = False  # a server refused `max_tokens`, and asked for `max_completion_tokens`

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
        reply = self.probe(request)
        if request.role == "judge" and any(event.get("truncated") for event in reply.events):
            return replace(
                reply, error=f"{self.name}: its reply was cut at its token limit. Raise max_tokens."
            )
        return reply

    def probe(self, request: Request) -> Reply:
        """A call that may end at the token limit."""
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
            system, limit = self.system_prompt(request), self._limit_name
            body = self._body(request, system, limit)
            response = request.receipt.paid(
                f"response {digest(body)}", lambda: asyncio.run(_post(url, self._key, body, request.timeout))
            )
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
        # A refusal costs nothing, and only it tells what a model takes: a deployment may have any name.
        if limit == "max_tokens" and self.config.max_tokens and response.wants_newer_limit:
            self._needs_newer_limit = True
            return self._ask(request)
        if request.images and response.may_refuse_images:
            blind = replace(request, prompt=request.prompt + _WITHOUT_IMAGES, images=())
            return replace(self._ask(blind), dropped_images=True)
        return read_response(
            response, time.time(), "\n".join([system, *(words for _, words in request.exchanges)])
        )

    @property
    def _limit_name(self) -> str:
        """OpenAI's reasoning models refuse the older name, which is the only one that many other servers know."""
        newer = self._needs_newer_limit or self._address == DEFAULT_URL
        return "max_completion_tokens" if newer else "max_tokens"

    def _body(self, request: Request, system: str, limit: str) -> dict[str, Any]:
        urls = (f"data:{kind};base64,{b64encode(data).decode()}" for kind, data in request.images)
        pictures = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
        user = [{"type": "text", "text": request.prompt}, *pictures] if pictures else request.prompt
        turns = [("system", system), *request.exchanges[:-1], ("user", user)]
        body = {
            "model": request.model or self.config.model,
            "messages": [{"role": role, "content": words} for role, words in turns if words],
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
