"""A PDF as text: its pages, comments, links, bookmarks and the values of its form."""

import re
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from typing import Any

from pypdf import PageObject, PdfReader
from pypdf.errors import DependencyError

from harness.documents.extract import Extract, UnreadableDocument, listed, with_br_tags

_PAGES = 300
_PAINTING = (b"S", b"s", b"f", b"F", b"f*", b"B", b"B*", b"b", b"b*")
_SCANNED = "{n} page{s} with no text to extract (scanned or drawn)"


def read(data: bytes) -> dict[str, Any]:
    extract = Extract()
    if b"%PDF-" not in data[:1024]:
        raise UnreadableDocument("it is not a PDF file")
    try:
        pdf = PdfReader(BytesIO(data))
        if pdf.is_encrypted and not pdf.decrypt(""):
            raise UnreadableDocument("it is encrypted")
        _document(pdf, extract)
    except DependencyError as error:
        raise UnreadableDocument(
            "it is encrypted" if "AES" in str(error) else "its compression is unusual"
        ) from None
    return extract.result()


def _document(pdf: PdfReader, extract: Extract) -> None:
    pages = pdf.pages[:_PAGES]
    extract.leave_out(f"{{n}} page{{s}} after the first {_PAGES}", len(pdf.pages) - len(pages))
    sizes = Counter(_size(page) for page in pages)
    extract.add(f"Pages: {len(pdf.pages)} ({listed(sizes)})")
    if pdf.is_encrypted:
        extract.add("Encrypted, and opens without a password")
    if pdf.metadata and pdf.metadata.title:
        extract.add(f"Title: {with_br_tags(str(pdf.metadata.title))}")
    if bookmarks := "; ".join(_bookmarks(pdf.outline)):
        extract.add(f"Bookmarks: {bookmarks}")
    for name, field in (pdf.get_fields() or {}).items():
        if field.get("/FT") or "/V" in field:
            label = f" ({with_br_tags(str(field['/TU']))})" if field.get("/TU") else ""
            value = "(signed)" if field.get("/FT") == "/Sig" and "/V" in field else field.get("/V", "")
            extract.add(f"Form field {name}{label}: {with_br_tags(str(value)) or '(empty)'}")
    extract.leave_out("{n} attached file{s}", len(pdf.attachments))
    for number, page in enumerate(pages, 1):
        if extract.full:
            break
        extract.add("", f"## Page {number}")
        try:
            _page(page, extract)
        except (MemoryError, ImportError, DependencyError):
            raise
        except Exception:  # one damaged page must not cost the others
            extract.add("[damaged page]")
            extract.leave_out("{n} damaged page{s}")


def _size(page: PageObject) -> str:
    sides = [f"{float(side) / 72:.3g}" for side in (page.mediabox.width, page.mediabox.height)]
    return " x ".join(sides) + " in" + (f" rotated by {page.rotation}" if page.rotation % 360 else "")


def _bookmarks(outline: list[Any]) -> Iterator[str]:
    for item in outline:
        yield f"({'; '.join(_bookmarks(item))})" if isinstance(item, list) else with_br_tags(str(item.title))


def _page(page: PageObject, extract: Extract) -> None:
    operators: Counter[bytes] = Counter()
    text = page.extract_text(visitor_operand_before=lambda operator, *_: operators.update([operator]))
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    extract.add(*lines)
    drawn = operators[b"Do"] + operators[b"INLINE IMAGE"]
    shapes = sum(operators[operator] for operator in _PAINTING)
    if not lines:
        extract.add("[no text to extract]" if drawn or shapes else "[blank]")
        extract.leave_out(_SCANNED, bool(drawn or shapes))
    else:
        if pictures := drawn and len(page.images):
            extract.add("[picture]" if pictures == 1 else f"[{pictures} pictures]")
            extract.leave_out("{n} picture{s}", pictures)
        extract.leave_out("the lines and shapes on {n} page{s}", shapes > 8)  # fewer are rules and fills
        undecoded = len(re.findall("[\x00-\x08\x0e-\x1f\ufffd]", text)) > len(text) / 10
        extract.leave_out("the words of {n} page{s} whose fonts do not name their letters", undecoded)
    for reference in page.annotations or ():
        annotation = reference.get_object()
        if annotation and (line := _annotation(annotation)):
            extract.add(line)


def _annotation(annotation: Any) -> str:
    kind = str(annotation.get("/Subtype", "")).lstrip("/")
    if kind == "Link":
        return (
            f"[link: {annotation['/A']['/URI']}]" if "/A" in annotation and "/URI" in annotation["/A"] else ""
        )
    if kind in ("Widget", "Popup"):  # a form's field, or the window of another annotation
        return ""
    words = with_br_tags(str(annotation["/Contents"])) if "/Contents" in annotation else ""
    return f"[{kind} annotation{words and ': '}{words}]"
