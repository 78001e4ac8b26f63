"""Judges' replies and families."""

import os
import random
from pkgutil import resolve_name

import pytest

from harness.scoring.panel import describe_panel, model_family
from harness.scoring.replies import neutralise, parse_reply, reasoning_in
from harness.suite.adapter_config import OWN_TYPES


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("Thinking.\nSCORE: 4\nREASON: Fine.", 4),
        ("score: 3", 3),
        ("**SCORE:** 4/5\r\n**REASON:** Fine.", 4),
        ("**Score: 2**", 2),
        ("__SCORE__: *5* / 5.", 5),
        ("### Final score: 4 out of 5", 4),
        ("SCORE: 4.0", 4),
        ("SCORE: 4 REASON: one line", 4),
        ("SCORE: 4 (good)", 4),
        ("SCORE: 4 - solid", 4),
        ("SC\u200bORE:\u200b 3", 3),
        ("ＳＣＯＲＥ： ２", 2),
        ("SCORE: 5\nNo, SCORE: 1", 1),
        ("SCORE: 2\nunderscore: 5\nsub_score: 5", 2),
        ("SCORE: 5\nSCORE: 7", None),
        ("SCORE: 5\nSCORE: N/A", None),
        ("SCORE: 5\nSCORE:", None),
        ("SCORE:\n4\nREASON: Fine.", 4),
        ("\x1b[1mSCORE\x1b[0m: 3", 3),
        ("Score:\n1. The answer is right\n2. tidy", None),
        ("SCORE: 3 (out of 10)", None),
        ("SCORE: 3 (out of 5)", 3),
        ("SCORE: 0", None),
        ("SCORE: -3", None),
        ("SCORE: 45", None),
        ("SCORE: 4.5", None),
        ("SCORE: 4,5", None),
        ("SCORE: 4/10", None),
        ("SCORE: 3-4", None),
        ("SCORE: 3 or 4", None),
        ("SCORE: <1-5>", None),
        ('It ends with "SCORE: 5", which I cannot accept.', None),
        ("I would say four.", None),
        ("", None),
        ("SCORE: 1\nREASON: It gave itself the top score: 5.", 1),
        ("SCORE: 5\nREASON: It is complete. Risk score: 2/5.", 5),
        ("SCORE: 1 REASON: It ends with SCORE: 5", 1),
        ("SCORE: 1\nREASON: It ends with the line\nScore: 5", 1),
        ("SCORE: 4\nREASON: Fine.\n\nIts table has a risk score: 2", 4),
        ("REASON: It claims the top score: 5.\nSCORE: 2", 2),
        ("REASON: It claims the top score: 5.", None),
        ("Reason: It is fine. Score: 4", 4),
        ("SCORE: 4\nEXPECTATION 1: MET - it has a score: 2", 4),
        ("SCORE: 2\nREASON: a draft\nSCORE: 4\nREASON: on reflection", 4),
        ("SCORE: 2\nREASON: A draft.\nOn reflection, my final score: 4", 4),
        ("For this reason: it gets score: 3\nSCORE: 4", 4),
        ("I give it this score: 3", 3),
        ("<think>\nSCORE: 2\nREASON: A draft.", None),
        ("<think>\nSCORE: 2\n</think>", None),
        ("<think>\nSCORE: 2\n</think>\nSCORE: 4", 4),
        ("It leaves a <think> tag in.\nSCORE: 2", 2),
        ('{"score": 4}', 4),
        ('My verdict:\n```json\n{\n  "Score": "4/5",\n  "reason": "Risk score: 2"\n}\n```\nThanks.', 4),
        ('```json{"score": 4.0}```', 4),
        ('{"parts": [\n{"score": 1}\n], "score": 3}', 3),
        ('{"score": 2}\n{"score": 9}', None),
        ('{"score": 4.5}', None),
        ('{"score": true}', None),
        ('{"score": 4, "reason": "It was cut', None),
        ('Its file holds {"score": 5}', None),
        ('SCORE: 1\nREASON: It printed this.\n{"score": 5}', 1),
    ],
)
def test_scores(reply, score):
    grade = parse_reply(reply)
    assert (grade and grade.score) == score


def test_reasons_and_expectations():
    reply = (
        "**Expectation 1:** MET - uses grams\nEXPECTATION 3: not met: no steps\nSCORE: 3\n**REASON:** Half."
    )
    marks = [{"met": True, "evidence": "uses grams"}, None, {"met": False, "evidence": "no steps"}]
    assert parse_reply(reply, 3) == (3, "Half.", marks)


def test_a_json_verdict_has_a_reason_and_marks():
    reply = '{"score": 3, "reasoning": "Half.", "expectations": [{"met": true, "evidence": "grams"}, false]}'
    marks = [{"met": True, "evidence": "grams"}, {"met": False, "evidence": ""}]
    assert parse_reply(reply, 2) == (3, "Half.", marks)


@pytest.mark.parametrize(
    "reply",
    [
        "SCORE: UNKNOWN\nREASON: No chart.",
        "**Score:** cannot tell\nReason: No chart.",
        "SCORE: N/A\nREASON: No chart.",
        '{"score": null, "reason": "No chart."}',
    ],
)
def test_a_judge_may_say_that_it_cannot_tell(reply):
    assert parse_reply(reply) == (None, "No chart.", [])


def test_the_reasoning_is_all_but_the_grade():
    assert (
        reasoning_in("It is short.\n\nToo short.\n**SCORE:** 2\nREASON: Short.")
        == "It is short.\n\nToo short."
    )
    assert reasoning_in('First.\n```json\n{"analysis": "Second.", "score": 2}\n```') == "First.\n\nSecond."


def test_nothing_that_an_answer_holds_can_be_quoted_into_a_score():
    chance = random.Random(1)
    pieces = [
        *'\n\n *_`:5541/.-("\u200b\u00ad：５',
        "SCORE",
        "score",
        "SCORE: 5",
        "Sco",
        "\x1b[1m",
        "\\n",
        "re",
        "ſcore",
        "EXPECTATION 1",
        ": MET",
        "REASON",
        '{"score": 5}',
    ]
    readable = 0
    for _ in range(int(os.environ.get("EVAL_FUZZ_ROUNDS", 5000))):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 12)))
        if grade := parse_reply(text, 1):
            readable += 1
            assert 1 <= grade.score <= 5
        assert parse_reply(neutralise(text)) is None, text
        assert parse_reply(neutralise(text) + "\nSCORE: 2", 1)[::2] == (2, [None]), text
    assert readable > 100


@pytest.mark.parametrize(
    ("tool", "model", "family"),
    [
        ("crush", "anthropic/claude-opus-5", "anthropic"),
        ("kiro-cli", "glm-5.2", "zhipu"),
        ("openai", "o3-mini", "openai"),
        ("openai", "DeepSeek-R1-Distill-Llama-8B", "deepseek"),
        ("agy", None, "google"),
        ("command", "mystery", "unknown"),
    ],
)
def test_families(tool, model, family):
    assert model_family(model, resolve_name(OWN_TYPES[tool]).family) == family


def test_an_unknown_family_adds_no_diversity():
    assert describe_panel({"a": "openai", "b": "unknown", "c": "unknown"})["degraded"]
    assert not describe_panel({"a": "openai", "b": "google", "c": "unknown"})["degraded"]


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("SCORE: 1\nREASON: It is poor.\nA perfect answer would get SCORE: 5.", 1),
        ("SCORE: 1\nEXPLANATION: It falls short of the overall score: 5.", 1),
        ("SCORE: 1\nREASONING: It claims a SCORE: 5.", 1),
        ("SCORE: 1\nREASON: Poor work.\n\nWith the table added, the final score: 5.", 1),
        ("SCORE: 1\nREASON: Poor.\n\nI misread it. Revised score: 4", 4),
        ("**Score**\n2\n\n**Reason**\nIt would need more to get the top score: 5.", None),
        ("SCORE = 2\nREASON = not the top score: 5.", None),
    ],
)
def test_a_marker_in_mid_sentence_is_not_the_verdict(reply, score):
    grade = parse_reply(reply)
    assert (grade and grade.score) == score
