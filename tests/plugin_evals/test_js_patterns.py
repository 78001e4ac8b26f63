import pytest

from harness.js_patterns import JsPattern


@pytest.mark.parametrize(
    ("source", "flags", "text", "count"),
    [
        (r"(?<word>a)\k<word>", "i", "aA aa", 2),
        (r"\d", "", "٣", 0),  # Python's \d takes any digit
        ("a$", "", "a\n", 0),  # and its $ matches before a last line break
        ("[^]", "", "a\n", 2),
        (r"(?<=a+)b", "", "aab", 1),
        ("(?i:a)b", "", "Ab AB", 1),
        ("a", "y", "aaba", 2),
        ("a", "y", "ba", 0),
        ("a", "", "\ud800a", 1),
    ],
)
def test_patterns_match_as_in_javascript(source, flags, text, count):
    pattern = JsPattern(source, flags)
    assert (pattern.count_in(text), pattern.is_in(text)) == (count, count > 0)


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        ("[", "", "Unbalanced"),
        ("(?i)a", "", "give the flag i"),
        ("a", "x", "not flags"),
        ("a", "ii", "not flags"),
    ],
)
def test_a_bad_pattern_says_why(source, flags, cause):
    with pytest.raises(ValueError, match=cause):
        JsPattern(source, flags)
