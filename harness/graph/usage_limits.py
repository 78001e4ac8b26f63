"""Telling a usage limit that lasts for hours from a rate limit that passes. Providers say which only in words.

The patterns are compiled at first use, which a run without a failure never reaches.
"""

import re
import time

from harness.adapters.protocol import Reply

LONGEST_WAIT = 300  # seconds; a server that asks for more is left for the next run

_LIMIT = (
    r"(?i)\bhit your (?!rate )(?:[\w-]+ ){0,3}limit\b"  # Claude Code and Codex
    r"|\b(?:usage|session|\d+-hour|daily|weekly|monthly)[ _](?:request )?limit[ _](?:has been )?(?:reached|exceeded)"
    r"|\bout of extra usage\b|\breached your (?:[\w-]+ ){0,2}usage limit"
    r"|\b(?:exhausted|reached) your daily\b|\bquota will reset after\b|TerminalQuotaError"  # Gemini
)
_QUOTA = r"(?i)(?:requests|tokens|models)[ -]?per[ -]?day|\binsufficient_quota\b"  # within a 429
_RESET = (
    r"(?i)\b(?:try again|resets?|regain access)(?: (at|in|after|on))? "
    r"(?=(?:[a-z]{3,9} )?\d)(.{1,60}?)(?=\.\s|\.?$|\.?[\]\"]| [·∙|]| \(HTTP)"
)
_EPOCH = r"""(?i)(?:\||resets_?at"?: ?)(\d{10})\b"""
_AMOUNT = r"(?i)(\d+(?:\.\d+)?) ?(ms|[dhms])"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}


def usage_limit(reply: Reply) -> str | None:
    """What to tell the user, if this reply is a refusal that no retry within the run could outlast."""
    error = reply.error or ""
    if reply.retry_after is not None and reply.retry_after > LONGEST_WAIT:
        when: str | None = _at(time.time() + reply.retry_after)
    else:
        is_limit = re.search(_LIMIT, error) or (reply.rate_limited and re.search(_QUOTA, error))
        when = _when(error) if is_limit else None
    return f"it has reached a usage limit; run again {when} ({error})" if when else None


def _when(error: str) -> str | None:
    """When the limit ends, in words; None if that is soon enough to wait for."""
    if epoch := re.search(_EPOCH, error):
        return _at(int(epoch[1]))
    if not (reset := re.search(_RESET, error)):
        return "tomorrow" if re.search(r"(?i)daily|per[ -]?day", error) else "once that is lifted"
    word, moment = (reset[1] or "at").lower(), reset[2]
    if word in ("at", "on"):
        return f"after {moment}"
    seconds = sum(float(amount) * _SECONDS[unit.lower()] for amount, unit in re.findall(_AMOUNT, moment))
    return f"in {moment}" if seconds > LONGEST_WAIT else None


def _at(moment: float) -> str:
    latest = time.time() + 366 * _SECONDS["d"]  # a header may hold any number
    return time.strftime("after %Y-%m-%d %H:%M %Z", time.localtime(min(moment, latest) + 59))
