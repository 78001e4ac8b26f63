"""Reading a judge's reply, and disarming what an answer could plant for it."""

import re
import unicodedata
from typing import NamedTuple

_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_WORD_START = r"(?<![^\W_])(?<![^\W_]_)"
_COLON = r"[*_` \t]{0,20}:"
_SCORE = re.compile(rf"{_WORD_START}score{_COLON}", re.I)
_REASON = re.compile(rf"{_WORD_START}reason{_COLON}[*_`\s]*(.*)", re.I)
_MARKERS = re.compile(rf"{_WORD_START}(score|reason|expectation[ #]{{0,3}}\d{{1,4}}){_COLON}", re.I)
_VALUE = re.compile(
    r"""[*_`\s]*([1-5])(?:\.0+)?[*_`]*
    (?:[ \t]*(?:/|out[ ]of)[ \t]*5)?[*_`]*
    (?:[.,;]?[*_` \t]*(?:\n|\Z|[|]?[*_` \t]*reason\b)     # the end of the line, or the reason
      |(?:[ \t]+\(|[ \t]*[-–—][ \t]*|\.[ \t]+)[^\W\d])    # or a remark that is no second number
    """,
    re.I | re.X,
)
_EXPECTATION = re.compile(
    rf"{_WORD_START}expectation[ #]{{0,3}}(\d{{1,4}}){_COLON}"
    r"[*_` \t]*(unmet|not[ ]met|met)\b[-–—:.,*_` \t]*(.*)",
    re.I,
)


class Grade(NamedTuple):
    score: int
    reason: str
    expectations: list[dict[str, object] | None]  # None where the judge gave no mark


def _normal(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))


def neutralise(text: str) -> str:
    """`text` with nothing that would read as a marker if a judge quoted it."""
    normal = _normal(text)
    return _MARKERS.sub(r"\1 (quoted)", normal) if _MARKERS.search(normal) else text


def parse_reply(reply: str, expectations: int = 0) -> Grade | None:
    """The last score marker decides. An invalid one voids the reply: an earlier one may have been planted."""
    text = _normal(reply).replace("\r\n", "\n")
    markers = list(_SCORE.finditer(text))
    if not markers or not (value := _VALUE.match(text, markers[-1].end())):
        return None
    reasons = _REASON.findall(text, markers[-1].end()) or _REASON.findall(text)[-1:]
    marks = {int(number): (mark, evidence) for number, mark, evidence in _EXPECTATION.findall(text)}
    return Grade(
        int(value[1]),
        reasons[0].strip(" \t*_")[:1000] if reasons else "",
        [
            {"met": marks[n][0].lower() == "met", "evidence": marks[n][1].strip()[:1000]}
            if n in marks
            else None
            for n in range(1, expectations + 1)
        ],
    )
