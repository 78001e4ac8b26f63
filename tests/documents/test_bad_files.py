"""A bad file gives a note at a bounded cost, and a fault of the machine gives none."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pptx
import pytest

from harness import limits
from harness.documents import MachineFault, is_document, is_picture, read_document, read_picture, reading
from tests.documents import samples
from tests.documents.samples import edited, image, run, saved, says, written

slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def nothing_remembered():
    reading._slot.cache_clear()


def memo(paragraphs=1):
    body = "<w:body>" + f"<w:p>{run('Hello')}</w:p>" * paragraphs
    return edited(saved(samples.word()), "word/document.xml", lambda xml: xml.replace("<w:body>", body))


def test_names():
    assert is_document("a/Memo.DOCX") and is_picture("a.JPG")
    assert not any(is_document(name) or is_picture(name) for name in ("docx", "a.svg", "a.pdf/b"))
    assert "format" in read_document("old.doc", b"x").problem
    assert read_document("a.pdf", b"").problem == "it is empty"


def test_judges_that_ask_at_once_share_one_child(monkeypatch):
    started, start, data = [], reading.process.run, memo()
    monkeypatch.setattr(
        reading.process, "run", lambda *args, **more: started.append(1) or start(*args, **more)
    )
    with ThreadPoolExecutor(3) as pool:
        documents = set(pool.map(read_document, ["a.docx", "a.docx", "b/c.docx"], [data] * 3))
    assert len(started) == 1 and documents.pop().text.endswith("\nHello")


def test_a_torn_picture_gives_a_note():
    assert "truncated" in read_picture(image((400, 400))[:-200]).problem


@slow
@pytest.mark.parametrize(
    ("name", "data", "problem"),
    [
        ("a.docx", b"# Markdown", "it could not be read as a Word file (File is not a zip file)"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "it is encrypted"),
        ("a.pptx", b"\xd0\xcf\x11\xe0", "it is in the format of Office 97 to 2003"),
        ("a.pdf", b"<html>", "it is not a PDF file"),
    ],
)
def test_what_is_not_what_its_name_says(name, data, problem):
    assert read_document(name, data) == ("", (), problem)


@slow
@pytest.mark.parametrize(
    ("password", "algorithm", "opens"),
    [("", "RC4-128", True), ("pw", "RC4-128", False), ("", "AES-256", False)],
)
def test_an_encrypted_pdf_reads_the_same_whatever_is_installed(password, algorithm, opens):
    pytest.importorskip("cryptography")  # with which pypdf could open the last
    writer = samples.pdf(says("Secret"))
    writer.encrypt(password, "owner", algorithm=algorithm)
    text, _, problem = read_document("a.pdf", written(writer))
    assert ("Secret" in text, problem) == (opens, None if opens else "it is encrypted")


@slow
def test_a_zip_bomb_is_not_unpacked():
    with (
        ZipFile(stream := BytesIO(memo()), "a", ZIP_DEFLATED) as archive,
        archive.open("zeros", "w") as member,
    ):
        for _ in range(257):
            member.write(bytes(limits.MB))
    assert read_document("a.docx", stream.getvalue()).problem == "it unpacks to over 256 MB"


@slow
@pytest.mark.parametrize(
    ("limit", "value", "problem"),
    [("SECONDS", 0.05, "over 0.05 s"), ("MEMORY_BYTES", 100 * limits.MB, "over 100 MB of memory")],
)
def test_the_child_stops_at_its_limits(monkeypatch, limit, value, problem):
    monkeypatch.setattr(limits, f"DOCUMENT_{limit}", value)
    assert read_document("a.docx", memo(400_000)).problem == f"reading it takes {problem}"


@slow
def test_a_million_rows_give_the_first_ones():
    rows = "<sheetData>" + "<row><c><v>1</v></c><c><v>2</v></c></row>" * 1_000_000
    book = openpyxl.Workbook()
    book.active["A1048576"] = 3
    data = edited(saved(book), "xl/worksheets/sheet1.xml", lambda xml: xml.replace("<sheetData>", rows))
    text, left_out, _ = read_document("a.xlsx", data)
    assert "A1: 1 | B1: 2" in text and len(text) < 150_000
    assert "sheet Sheet from row 100,002 on" in left_out


@slow
def test_an_entity_cannot_read_a_file(tmp_path):
    (private := tmp_path / "private").write_text("hunter2")
    entity = f'?><!DOCTYPE d [<!ENTITY e SYSTEM "{private.as_uri()}">]>'
    data = edited(
        memo(), "word/document.xml", lambda xml: xml.replace("?>", entity, 1).replace("Hello", "&e;")
    )
    assert "hunter2" not in repr(read_document("a.docx", data))


@slow
@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.pptx", "a.pdf"])
def test_random_damage_is_never_taken_for_the_machines(name):
    whole = {
        "a.docx": memo(),
        "a.xlsx": saved(openpyxl.Workbook()),
        "a.pptx": saved(pptx.Presentation()),
        "a.pdf": written(samples.pdf(says("Hello"))),
    }[name]
    seeded = random.Random(1)
    for _ in range(4):
        at = seeded.randrange(len(whole))
        text, _, problem = read_document(
            name, whole[:at] + seeded.randbytes(9) + whole[at + seeded.randrange(20) :]
        )
        assert bool(text) != bool(problem)


@slow
@pytest.mark.parametrize("fault", ["raise MemoryError", "import os; os.kill(os.getpid(), 9)", "import gone"])
def test_a_fault_of_the_machine_is_raised_and_not_remembered(tmp_path, monkeypatch, fault):
    (tmp_path / "sitecustomize.py").write_text(
        f"import zipfile\ndef fail(*_): {fault}\nzipfile.ZipFile.read = fail"
    )
    data = memo()
    with monkeypatch.context() as patch, pytest.raises(MachineFault):
        patch.setenv("PYTHONPATH", str(tmp_path))
        read_document("a.docx", data)
    assert "Hello" in read_document("a.docx", data).text


def test_a_child_that_cannot_start_is_the_machines_fault(monkeypatch):
    data = image()
    monkeypatch.setattr(sys, "executable", "/no/python")
    with pytest.raises(MachineFault, match="could not start"):
        read_picture(data)
