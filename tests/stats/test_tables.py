import csv
import io
import json
import os
import random

import pytest

from harness.analysis.tables import csv_bytes, read_labels, read_ratings
from harness.errors import InputError
from harness.stats.reliability import reliability

PLAIN = "item,judge,score\ncafé,a,4\ncafé,b,3.5\nq2,a,10\nq2,b,\n"
RATINGS = {"café": {"a": 4, "b": 3.5}, "q2": {"a": 10}}
OBJECTS = [{"Item": i, "JUDGE": j, "score": s} for i, row in RATINGS.items() for j, s in row.items()]
LINES = "\n".join(map(json.dumps, OBJECTS))
SEMICOLONS = PLAIN.replace(",", ";").replace(".", ",")

FORMS = {
    "plain": PLAIN,
    **{name: PLAIN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")},
    "two encodings": PLAIN.encode().replace("é".encode(), b"\xe9", 1),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "tabs": PLAIN.replace(",", "\t"),
    "semicolons and decimal commas": SEMICOLONS,
    "a comma in a heading": SEMICOLONS.replace("score", "score;notes, if any"),
    "quoted decimal comma": PLAIN.replace("3.5", '"3,5"'),
    "sep line": "sep=~\n" + PLAIN.replace(",", "~"),
    "title": '"Scores; by judge, 2" wide\n,,\n\n' + SEMICOLONS,
    "blank rows": PLAIN.replace("\n", "\n\n,,\n"),
    "padding": PLAIN.replace(",", " ,\xa0"),
    "headings": PLAIN.replace("item,judge,score", "# ITEM,Judge:,Score (1-10)"),
    "more columns": "".join(f"x,{line},,\n" for line in PLAIN.splitlines()),
    "names typed two ways": PLAIN.replace("café,b", "CAFE\u0301,b").replace("q2,a", "q2,Ａ."),
    "two files joined": PLAIN + "\ufeff" + PLAIN,
    "units and total": PLAIN.replace("\n", "\n,,points\n", 1) + "Total,,17.5\n",
    "fence": f"```csv\n{PLAIN}```\n",
    "terminal debris": PLAIN.replace("q2,a", "\x1b[32mq2\x1b[0m\0,a"),
    "not available": PLAIN + "q2,c,N/A\nq2,d\n",
    "json lines": LINES + '\n\n{"item": "q2", "judge": "b", "score": null}',
    "json lines with asides": f"// scores\n```json\n{LINES}\n```",
    "json array": json.dumps(OBJECTS, indent=2),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path, "table"

    return save


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(saved, form):
    assert read_ratings(*saved(FORMS[form])) == RATINGS


def test_items_that_differ_only_in_case_stay_apart_when_one_judge_scored_both(saved):
    assert read_ratings(*saved("item,judge,score\nx,a,1\nX,a,2")) == {"x": {"a": 1}, "X": {"a": 2}}


def test_other_scores_show_that_a_comma_is_decimal(saved):
    assert read_ratings(*saved(SEMICOLONS + "q3;a;1,250"))["q3"] == {"a": 1.25}


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        ("", None, "is empty"),
        (b"PK\x03\x04", None, "Save the table as CSV"),
        ("item,judge,score\nq,a,\n", None, "has no scores"),
        ("Title\nitem,rater,score\n", 2, 'no column "judge"'),
        ("item,judge,score,Score\n", 1, 'two columns are named "score"'),
        (PLAIN + "q3,a,good", 6, '"good" is not a number'),
        (PLAIN + "q3,a,inf", 6, "is not a number"),
        (PLAIN + "q3,a,1e999", 6, "larger than the limit"),
        (PLAIN + 'q3,a,"1,250"', 6, "decimal or thousands"),
        (SEMICOLONS + "q3;a;1.250", 6, "decimal or thousands"),
        (PLAIN + "q3,a,4,5", 6, "has 4 cells"),
        (PLAIN + "q3;a;4", 6, 'not separated by ","'),
        (PLAIN + "q3,,4", 6, "the judge is missing"),
        (PLAIN + '"two\nlines",a,1\n,a,1', 8, "the item is missing"),
        (PLAIN + '"q3,a,1\nq4,a,1', 6, "not closed"),
        (PLAIN + "café,A,5", 6, "another score, on line 2"),
        (LINES + '\n{"item": ', 4, "not valid JSON"),
        (LINES + "\n7", 4, "is not an object"),
        (LINES + '\n{"item": 1, "judge": "a", "score": true}', 4, "must be a number or text"),
        (LINES + '\n{"item": 1, "score": 1}', 4, 'no column "judge"'),
        pytest.param('{"item": ' + "[" * 200_000, 1, "not valid JSON", id="deep"),
    ],
)
def test_a_bad_table_gets_its_line_and_cause(saved, content, line, cause):
    with pytest.raises(InputError) as caught:
        read_ratings(*saved(content))
    assert caught.value.line == line
    assert cause in caught.value.cause


def test_labels_skip_unscored_rows_and_match_known_items(saved):
    sheet = saved('Item;Answer;Score\nA1;"two\nlines; ""quoted""";4\nb2;x;\nc3;y;1\nTotal;;5')
    assert read_labels(*sheet, items=["a1", "b2", "c3"]) == {"a1": 4, "c3": 1}
    assert read_labels(*saved("item,score,label\nq,1,2")) == {"q": 2}
    assert read_labels(*saved("item,score\nsum,1"), items=["sum"]) == {"sum": 1}


@pytest.mark.parametrize(
    ("row", "cause"),
    [("item2,3", 'Did you mean "item1"'), ("item1,7", "not from 1 to 5"), ("item1,2", "another label")],
)
def test_bad_labels(saved, row, cause):
    with pytest.raises(InputError, match=f"table:3: .*{cause}"):
        read_labels(*saved(f"item,score\nitem1,1\n{row}"), items=["item1"], scale=(1, 5))


def test_written_cells_start_no_formula_and_read_back(saved):
    items = ["=1+1", "+a", "-b", "@c", "＝d", "'=e", "plain", 'x,"y"\n=z']
    answers = ["\t=1", "\r=1", "  =1", "\n-1", "=" * 200_000, None, -1, "\ud800\0"]
    data = csv_bytes(["item", "=answer", "score"], [(*row, 3) for row in zip(items, answers, strict=True)])
    for row in csv.reader(io.StringIO(data.decode("utf-8-sig"), newline="")):
        assert not any(cell.lstrip().startswith(tuple("=+-@＝")) or len(cell) > 32_767 for cell in row)
    assert read_labels(*saved(data)) == dict.fromkeys(items, 3)


def test_damaged_tables_are_read_or_refused(saved):
    rng, read = random.Random(1), 0
    samples = [form.encode() if isinstance(form, str) else form for form in FORMS.values()]
    pieces = [
        *(bytes([byte]) for byte in b'",;\t\n\r\0{}[]\\#.e-9\xff\xc3'),
        b"sep=",
        b"\\ud800",
        b"9" * 5000,
    ]
    rounds = int(os.environ.get("EVAL_FUZZ_ROUNDS", "600"))
    for _ in range(rounds):
        data = bytearray(rng.choice(samples))
        for _ in range(rng.randint(1, 4)):
            at = rng.randint(0, len(data))
            data[at : at + rng.choice([0, 0, 1, 8])] = rng.choice([*pieces, b"", rng.randbytes(2)])
        try:
            ratings = read_ratings(*saved(bytes(data)))
        except InputError as error:
            assert error.cause
        else:
            read += 1
            assert json.dumps(reliability(ratings), allow_nan=False, ensure_ascii=False).encode()
    assert rounds / 20 < read < rounds
