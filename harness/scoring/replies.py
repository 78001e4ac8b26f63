"""Reading a judge's reply, and disarming what an answer could plant for it."""

import re
import unicodedata
from typing import NamedTuple

from harness.adapters.program import plain_text
from harness.files import encode

# Compiled at first use, which a run that calls no judge never reaches.
_INVISIBLE = "[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
_WORD_START = r"(?i)(?:(?<![^\W_])(?<![^\W_]_)|(?<=\\[nrt]))"  # also after a line break as JSON writes it
_COLON = r"[*_` \t]{0,20}:"
_SCORE = rf"{_WORD_START}score{_COLON}"
_REASON = rf"{_WORD_START}reason{_COLON}[*_`\s]*(.*)"
_MARKERS = rf"{_WORD_START}(score|reason|expectation[ #]{{0,3}}\d{{1,4}}){_COLON}"
_VALUE = r"""(?ix)
    [*_` \t]*+(?P<below>\n[*_`\s]*+)?(?P<score>[1-5])(?:\.0+)?[*_`]*+
    (?:[ \t]*(?:/|out[ ]of)[ \t]*5)?[*_`]*+
    (?:[.,;]?[*_` \t]*+(?:\n|\Z|[|]?[*_` \t]*reason\b)   # the end of the line, or the reason
      |(?(below)(?!))                                    # or, unless this may be the start of a list,
       (?:[ \t]+\(|[ \t]*[-–—][ \t]*|\.[ \t]+)           # a remark that gives no other number or scale
       (?!(?:out[ ])?of[ ](?!5\b)\d)[^\W\d])
"""
_EXPECTATION = (
    rf"{_WORD_START}expectation[ #]{{0,3}}(\d{{1,4}}){_COLON}"
    r"[*_` \t]*(unmet|not[ ]met|met)(?![^\W_])[-–—:.,*_` \t]*(.*)"
)


class Grade(NamedTuple):
    score: int
    reason: str
    expectations: list[dict[str, object] | None]  # None where the judge gave no mark


def _normal(text: str) -> str:
    """`text` as a judge's adapter might pass it on: without escape codes, and with look-alikes folded."""
    text = re.sub(_CONTROLS, "", plain_text(encode(text)) if "\x1b" in text else text)
    return text if text.isascii() else re.sub(_INVISIBLE, "", unicodedata.normalize("NFKC", text))


def neutralise(text: str) -> str:
    """`text` with nothing that would read as a marker if a judge quoted it."""
    normal = _normal(text)
    return re.sub(_MARKERS, r"\1 (quoted)", normal) if re.search(_MARKERS, normal) else text


def parse_reply(reply: str, expectations: int = 0) -> Grade | None:
    """The grade at the last score marker. If that is invalid there is none: an earlier one may be planted."""
    text = _normal(reply).replace("\r\n", "\n")
    markers = list(re.finditer(_SCORE, text))
    if not markers or not (value := re.match(_VALUE, rest := text[markers[-1].end() :])):
        return None
    reasons = re.findall(_REASON, rest) or re.findall(_REASON, text)[-1:]
    marks = {int(number): (mark, evidence) for number, mark, evidence in re.findall(_EXPECTATION, text)}
    return Grade(
        int(value["score"]),
        reasons[0].strip(" \t*_")[:1000] if reasons else "",
        [
            {"met": marks[n][0].lower() == "met", "evidence": marks[n][1].strip()[:1000]}
            if n in marks
            else None
            for n in range(1, expectations + 1)
        ],
    )
