"""Reading a judge's reply, and disarming text that a judge might quote into one.

The patterns are compiled at first use, which a run that calls no judge never reaches.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.adapters.program import plain_text
from harness.files import encode

QUOTED = " (quoted)"  # what `neutralise` puts behind a marker's word
_KEPT_CHARS, _JSON_TRIES = 1000, 200

_INVISIBLE = "[\u00ad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
_WORD_START = r"(?i)(?:(?<![^\W_])(?<![^\W_]_)|(?<=\\[nrt]))"  # also after a line break as JSON writes it
_COLON = r"[*_` \t]{0,20}:"
_MARKERS = rf"{_WORD_START}(score|reason|expectation[ #]{{0,3}}\d{{1,4}}){_COLON}"
_REASON = rf"{_WORD_START}reason{_COLON}[*_`\s]*(.*)"
_VALUE = r"""(?ix)
    [*_` \t]*+(?P<below>\n[*_`\s]*+)?(?P<score>[1-5])(?:\.0+)?[*_`]*+
    (?:[ \t]*(?:/|out[ ]of)[ \t]*5)?[*_`]*+
    (?:[.,;]?[*_` \t]*+(?:\n|\Z|[|]?[*_` \t]*reason\b)   # the end of the line, or the reason
      |(?(below)(?!))                                    # or, unless this may be the start of a list,
       (?:[ \t]+\(|[ \t]*[-–—][ \t]*|\.[ \t]+)           # a remark that gives no other number or scale
       (?!(?:out[ ])?of[ ](?!5\b)\d)[^\W\d])
"""
_CANNOT_TELL = r"""(?ix)[*_`\s]*+
    (?:unknown|n/a|(?:cannot|can[ ]not|can['’]t|unable[ ]to)[ _](?:tell|determine|judge|assess))(?![^\W_])
"""
_EXPECTATION = (
    rf"{_WORD_START}expectation[ #]{{0,3}}(\d{{1,4}}){_COLON}"
    r"[*_` \t]*(unmet|not[ ]met|met)(?![^\W_])[-–—:.,*_` \t]*(.*)"
)
# These four describe what stands before a marker on its line.
_LINE_START = r"[-*_`#|\d.) \t]*"
_SENTENCE_START = r"(?:.*[-–—.!?|;,)])?[*_` \t]*"
_JUDGES_OWN = r"(?i)(?:.*\W)?(?:my|final|overall|revised|corrected|updated)[*_` \t]+"
_REVISION = (
    r"(?i)(?:.*[-–—.!?|;,)])?[*_` \t]*(?:(?:so|my|final|overall|revised|corrected|updated)[*_`, \t]+)*"
)
_OTHER_SCORE = r"(?i)\b(top|full|perfect|max\w*|min\w*|(high|low)(er|est)|best)[*_` \t]+$"
_UNREAD_SCORE = r"(?im)^[-*_`# \t]*score[*_` \t]*(=|$)"  # the judge's own, in a form that is not read
_THINKING = r"(?is)\A\s*<(think|thinking|reasoning)>(?:.*?(</\1>)|.*)|\A.*?^(</think>)"
_JSON_SCORE = r'(?i)"(score)"(?=\s*:)'


class Grade(NamedTuple):
    score: int | None  # None where the judge cannot tell
    reason: str
    expectations: list[dict[str, object] | None]  # None where the judge gave no mark


class _JsonVerdict(NamedTuple):
    start: int
    end: int
    fields: dict[str, Any]  # by their names in lower case


def _normal(text: str) -> str:
    """`text` as a judge's adapter might pass it on: without escape codes, and with look-alikes folded."""
    text = re.sub(_CONTROLS, "", plain_text(encode(text)) if "\x1b" in text else text)
    return text if text.isascii() else re.sub(_INVISIBLE, "", unicodedata.normalize("NFKC", text))


def neutralise(text: str) -> str:
    """`text` with nothing that would read as a verdict if a judge quoted it."""
    normal = _normal(text)
    if not any(
        map(normal.lower().__contains__, ("score", "reason", "expectat"))
    ):  # far quicker than a pattern
        return text
    if any(_grade_of(found.fields, 0) for found in _json_verdicts(normal)):
        text = normal = re.sub(_JSON_SCORE, rf'"\1{QUOTED}"', normal)
    return re.sub(_MARKERS, rf"\1{QUOTED}", normal) if re.search(_MARKERS, normal) else text


def fenced(text: str) -> str:
    """`text` in a fence that nothing in it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", text))])
    return f"{fence}\n{text}\n{fence}"


def ends_in_thought(reply: str) -> bool:
    """Whether the reply stops inside its opening block of thinking, and so was cut short."""
    thinking = re.match(_THINKING, reply, re.M)
    return bool(thinking and not (thinking[2] or thinking[3]))


def parse_reply(reply: str, expectations: int = 0) -> Grade | None:
    """The judge's last verdict. If that is invalid there is none: an earlier one is a draft, or planted."""
    text = re.sub(_THINKING, "", _normal(reply).replace("\r\n", "\n"), count=1, flags=re.M)
    verdict = [None, *_json_verdicts(text)][-1]
    prose = text[: verdict.start] + "\n" + text[verdict.end :] if verdict else text
    marker, is_plain = _score_marker(prose)
    grade = marker and _grade_at(prose, marker.end(), expectations)
    if verdict and not (marker and is_plain and (grade or marker.start() > verdict.start)):
        return _grade_of(verdict.fields, expectations, prose)
    return grade or None


def reasoning_in(reply: str) -> str:
    """All that a judge wrote beside the lines that its grade is read from."""
    text = _normal(reply).replace("\r\n", "\n")
    if verdict := [None, *_json_verdicts(text)][-1]:
        read = ("score", "reason", "expectations")
        more = [value for name, value in verdict.fields.items() if name not in read and type(value) is str]
        before = re.sub(r"```\w*\s*\Z", "", text[: verdict.start])
        text = "\n".join([before, *more, text[verdict.end :].lstrip().removeprefix("```")])
    graded = rf"(?im)^[-*_`# \t]*(?:(?:reason|expectation[ #]*\d+){_COLON}.*|score{_COLON}.{{0,16}})$\n?"
    return re.sub(r"</?think(?:ing)?>", "", re.sub(graded, "", text)).strip()


def _score_marker(text: str) -> tuple[re.Match[str] | None, bool]:
    """The marker of the judge's own score, and whether it is plainly that, not just the only one there is."""
    markers = list(re.finditer(_MARKERS, text))
    plain: re.Match[str] | None = None
    in_prose = after_reason = None
    has_led = False
    reason_end = 0  # of the last reason or expectation, which may quote anything
    for marker, following in zip(markers, [*markers[1:], None], strict=False):
        at, word = marker.start(), marker[1]
        before = text[max(0, at - 200) : at].rpartition("\n")[2]
        leads = bool(re.fullmatch(_LINE_START, before))
        if word.lower() != "score":
            follows_score = plain and "\n" not in text[plain.end() : at]
            if leads or word.isupper() or follows_score:
                reason_end = _end_of_reason(text, at, closing=bool(plain) and word.lower() == "reason")
        elif at < reason_end and not (leads and following and following[1].lower() == "reason"):
            after_reason = marker if re.fullmatch(_SENTENCE_START, before) else after_reason
        elif leads or re.fullmatch(_REVISION, before):
            plain, has_led = marker, has_led or leads
        elif word.isupper() or re.fullmatch(_JUDGES_OWN, before):
            plain = plain if has_led else marker  # in mid-sentence, it does not undo a line of its own
        elif not re.search(_OTHER_SCORE, before) and not re.search(_UNREAD_SCORE, text):
            in_prose = marker
    return plain or after_reason or in_prose, bool(plain)


def _end_of_reason(text: str, start: int, *, closing: bool) -> int:
    """Where a reason ends: with its line or, if it closes a verdict, with the line that ends its sentence."""
    end = re.compile(r"""[.!?]["'*_`) \t]*\n|\n[ \t]*\n""" if closing else r"\n").search(text, start)
    return end.end() if end else len(text)


def _grade_at(text: str, start: int, expectations: int) -> Grade | None:
    rest = text[start:]
    if not (value := re.match(_VALUE, rest)) and not re.match(_CANNOT_TELL, rest):
        return None
    reasons = re.findall(_REASON, rest) or re.findall(_REASON, text)[-1:]
    reason = reasons[0].strip(" \t*_")[:_KEPT_CHARS] if reasons else ""
    return Grade(int(value["score"]) if value else None, reason, _marks(text, expectations))


def _marks(text: str, expectations: int) -> list[dict[str, object] | None]:
    marks: dict[int, dict[str, object]] = {
        int(number): {"met": mark.lower() == "met", "evidence": evidence.strip()[:_KEPT_CHARS]}
        for number, mark, evidence in re.findall(_EXPECTATION, text)
    }
    return [marks.get(number + 1) for number in range(expectations)]


def _json_verdicts(text: str) -> Iterator[_JsonVerdict]:
    """The JSON objects with a score of their own that begin a line or a fence."""
    if not re.search(_JSON_SCORE, text):
        return
    decoder, end, failures = json.JSONDecoder(strict=False), 0, 0
    for opening in re.finditer(r'(?m)(?:^|```\w*)[ \t]*(?=\{\s*")', text):
        if opening.end() >= end and failures < _JSON_TRIES:  # a failure may read the whole text
            try:
                value, end = decoder.raw_decode(text, opening.end())
            except (ValueError, RecursionError):
                failures += 1
                continue
            if "score" in (fields := {name.lower(): item for name, item in value.items()}):
                yield _JsonVerdict(opening.end(), end, fields)


def _grade_of(fields: dict[str, Any], expectations: int, prose: str = "") -> Grade | None:
    """The grade in a JSON verdict. Its expectations may be marked in the `prose` around it."""
    written = "unknown" if fields["score"] is None else str(fields["score"])
    if not (grade := _grade_at(written, 0, 0)):
        return None
    reasons = (fields.get(name) for name in ("reason", "reasoning", "explanation", "rationale"))
    reason = next((reason for reason in reasons if isinstance(reason, str)), "")
    marks, listed = _marks(prose, expectations), fields.get("expectations")
    if isinstance(listed, list) and len(listed) == expectations:
        marks = [_json_mark(entry) or mark for entry, mark in zip(listed, marks, strict=True)]
    return Grade(grade.score, reason.strip()[:_KEPT_CHARS], marks)


def _json_mark(entry: object) -> dict[str, object] | None:
    fields = entry if isinstance(entry, dict) else {"met": entry}
    met, evidence = fields.get("met", fields.get("passed")), str(fields.get("evidence") or "")
    return {"met": met, "evidence": evidence[:_KEPT_CHARS]} if isinstance(met, bool) else None
