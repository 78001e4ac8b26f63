"""Reading what an OpenAI-compatible endpoint answered, and the faults that servers send with status 200."""

import math
import re
from typing import Any, NamedTuple

from harness.adapters.protocol import Reply
from harness.trace.events import parse_json
from harness.trace.fields import Record, table, tables, text
from harness.trace.tree import Event, TraceError
from harness.wording import one_line

# Some chat templates put the opening tag in the prompt, so that only the closing one is in the reply.
_THINKING = r"(?s)\s*<(think|thinking)>.*?(?:</\1>\s*|\Z)|(?:(?!<think>).)*?^</think>[ \t]*\n\s*"
# Tokenisers split text at least this finely: at each word, group of digits and run of signs.
_PIECE = r"[\u3040-\ud7af]{1,3}|[^\w\s]?[^\W\d\u3040-\ud7af]+|\d{1,3}|[^\w\s]+"
_SMALLEST_CONTEXT = 200  # a lower count is a placeholder, or leaves out what the server had cached
# Ollama keeps a whole context's worth of a prompt that is too long, or half of that and two tokens.
_OLLAMA_CUTS = {2**power + more for power in range(11, 21) for more in (0, 2)}


class Response(NamedTuple):
    status: int
    retry_after: str | None
    body: bytes

    @property
    def wants_newer_limit(self) -> bool:
        return self.status in (400, 422) and b"max_completion_tokens" in self.body

    @property
    def may_refuse_images(self) -> bool:
        """Whether pictures could be why it failed. Servers of text-only models have no one way to say so."""
        named = re.search(rb"(?i)image|multi-?modal|\bvision", self.body)
        return self.status in (400, 413, 415, 422) or (self.status in (404, 500, 501) and bool(named))


def read_response(response: Response, now: float, prompt: str = "") -> Reply:
    """The reply in a response to `prompt`."""
    try:
        document = parse_json(response.body)
    except TraceError:
        document = None
    holders = [table(document), *tables(document, "choices")[:1]]
    fault = next((holder["error"] for holder in holders if holder.get("error")), None)
    if response.status == 200 and not fault:
        try:
            return Reply(_events(document), response.body, error=_cut_prompt_error(document, prompt))
        except TraceError as error:
            return Reply(raw=response.body, error=str(error))
    # OpenRouter has sent its 200 by the time that a provider fails, and gives the true status in the body.
    code = str(table(fault).get("code"))
    status = int(code) if response.status == 200 and re.fullmatch("[45][0-9][0-9]", code) else response.status
    said = fault.get("message") if isinstance(fault, dict) else fault
    words = one_line(str(said or response.body.decode("utf-8", "replace")))
    hint = ". Check base_url and the model's name." if status == 404 else ""
    return Reply(
        error=f"HTTP {status}" + (words and f": {words.rstrip('.')}") + hint,
        permanent=code == "insufficient_quota" or status in (301, 302, 307, 308, 401, 402, 403, 404, 405),
        retry_after=seconds_to_wait(response.retry_after, now) if status == 429 or status >= 500 else None,
        http_status=status,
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
    if "think" in content and (thinking := re.match(_THINKING, content, re.M)):
        content = content[thinking.end() :]
    if reason == "length" and not content.strip():
        raise TraceError("its reply was cut at its token limit, before any answer. Raise max_tokens.")
    if reason in ("error", "content_filter") or not content.strip():
        raise TraceError(f"the server gave no answer (finish_reason {reason}).")
    counts = table(document, "usage")
    figures = {
        "input_tokens": _count(counts, "prompt_tokens"),
        "output_tokens": _count(counts, "completion_tokens"),
    }
    usage: Event = {name: count for name, count in figures.items() if count}
    if isinstance(document.get("model"), str):
        usage["model"] = document["model"]
    answer = {"type": "message", "text": content, **({"truncated": True} if reason == "length" else {})}
    return [answer, {"type": "usage", **usage}] if usage else [answer]


def _count(counts: Record, name: str) -> int:
    return count if type(count := counts.get(name)) is int and count > 0 else 0


def _is_cut(prompt: str, tokens_read: int) -> bool:
    """Whether a server that counted `tokens_read` cannot have read all of `prompt`."""
    return _SMALLEST_CONTEXT <= tokens_read < len(prompt) and tokens_read < 0.8 * len(
        re.findall(_PIECE, prompt)
    )


def _cut_prompt_error(document: Record, prompt: str) -> str | None:
    counts = table(document, "usage")
    read = _count(counts, "prompt_tokens")
    # Some gateways count cached tokens beside the prompt's, and not among them.
    cached = _count(table(counts, "prompt_tokens_details"), "cached_tokens")
    cached += _count(counts, "cache_read_input_tokens") + _count(counts, "cache_creation_input_tokens")
    if text(document, "system_fingerprint") == "fp_ollama":
        cut = read in _OLLAMA_CUTS or _is_cut(prompt, read)
    else:
        cut = _is_cut(prompt, read + cached)
    if not cut:
        return None
    return (
        f"the server cut the prompt: it read only {read} tokens. Raise the model's context length "
        "(OLLAMA_CONTEXT_LENGTH for Ollama), or for a judge set max_prompt_chars."
    )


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
