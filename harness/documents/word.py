"""A Word file as Markdown. It walks the XML, as python-docx's own text lacks tracked changes and notes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, groupby, islice
from typing import Any

from docx.package import Package

from harness.documents import office
from harness.documents.equations import equation
from harness.documents.extract import (
    Extract,
    UnreadableDocument,
    listed,
    literal,
    marked,
    table_row,
    tagged,
    with_br_tags,
)
from harness.documents.office import RELATIONSHIP, Element, Part, name_of, related, xml_of
from harness.documents.word_styles import (
    TWIPS_PER_INCH,
    Lists,
    Styles,
    W,
    is_on,
    nearest,
    number,
    shading,
    value,
)

_MARKS = {
    "b": ("**", "**"),
    "i": ("*", "*"),
    "u": ("<u>", "</u>"),
    "strike": ("~~", "~~"),
    "highlight": ("<mark>", "</mark>"),
    "vanish": ("[hidden: ", "]"),
}
_POSITIONS = {"superscript": ("<sup>", "</sup>"), "subscript": ("<sub>", "</sub>")}
_CHANGES = {"ins": "inserted", "del": "deleted", "moveFrom": "moved away", "moveTo": "moved here"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "cr": "<br>", "noBreakHyphen": "-"}
_REFERENCES = {"footnoteReference": "footnote", "endnoteReference": "endnote", "commentReference": "comment"}
_WRAPPERS = ("sdt", "sdtContent", "customXml", "smartTag", "AlternateContent", "Choice", "dir", "bdo")
_PLAIN = ("left-aligned", "black", "default font", "default size", "line spacing 1")
_TYPED_MARKER = re.compile(r"(?:#+|[-*•]|\d{1,2}[.)])\s")
_SAMPLE = 2000  # the paragraphs from which each style's usual look is taken
Marks = tuple[tuple[str, str], ...]


def read(data: bytes) -> dict[str, Any]:
    extract = Extract()
    archive = office.completed(office.checked_archive(data, extract), "word/document.xml", extract)
    document = Package.open(archive).main_document_part
    if (body := xml_of(document).find(W + "body")) is None:
        raise UnreadableDocument("it is not a Word file")
    writer = _Writer(document, body, extract)
    sections = list(body.iter(W + "sectPr"))
    extract.add(*dict.fromkeys(map(_page, sections)), *writer.usual_looks())
    extract.add(*dict.fromkeys(writer.headers_and_footers(sections)), "")
    for line in writer.blocks(body, document):
        extract.add(line)
        if extract.full:
            break
    extract.add("", *writer.notes())
    return extract.result()


def _page(section: Element) -> str:
    def inches(path: str, *names: str) -> list[str]:
        return [f"{number(value(section, path, name)) / TWIPS_PER_INCH:.3g}" for name in names]

    margins = "/".join(inches("pgMar", "top", "right", "bottom", "left"))
    columns = number(value(section, "cols", "num"))
    facts = [
        value(section, "pgSz") is not None and " x ".join(inches("pgSz", "w", "h")) + " in",
        value(section, "pgSz", "orient") == "landscape" and "landscape",
        value(section, "pgMar") is not None and f"margins {margins} in (top/right/bottom/left)",
        columns > 1 and f"{columns:g} columns",
    ]
    return f"Page: {listed(facts) or 'default'}"


def _children(element: Element) -> Iterator[Element]:
    """An element's children, with those of content controls and the like in their place."""
    for child in element:
        if name_of(child) in _WRAPPERS:
            yield from _children(child)
        else:
            yield child


def _in_table(paragraph: Element) -> bool:
    return name_of(paragraph.getparent()) == "tc"


def _changed(text: str, change: Element) -> str:
    author = f" by {change.get(W + 'author')}" if change.get(W + "author") else ""
    return f"[{_CHANGES[name_of(change)]}{author}: {text}]" if text else ""


class _Writer:
    def __init__(self, document: Part, body: Element, extract: Extract) -> None:
        self._document, self._extract = document, extract
        self._styles, self._lists = Styles(document), Lists(document)
        # Each style's commonest look is said once. A paragraph then says only where it differs.
        self._look = lru_cache(maxsize=_SAMPLE)(self._styles.look)
        counts: dict[str, Counter[tuple[tuple[str, str], ...]]] = defaultdict(Counter)
        for paragraph in islice(body.iter(W + "p"), _SAMPLE):
            if look := self._look(paragraph):
                counts[self._group(paragraph)][tuple(look.items())] += 1
        self._usual = {group: dict(looks.most_common(1)[0][0]) for group, looks in counts.items()}

    def _group(self, paragraph: Element) -> str:
        return self._styles.name(paragraph) + (" in tables" if _in_table(paragraph) else "")

    def usual_looks(self) -> Iterator[str]:
        for group, look in self._usual.items():
            yield f"Style {group}: {listed(words for words in look.values() if words not in _PLAIN) or 'plain'}"

    def headers_and_footers(self, sections: list[Element]) -> Iterator[str]:
        for section in sections:
            for reference in section.iter(W + "headerReference", W + "footerReference"):
                kind = reference.get(W + "type")
                if kind == "first" and not is_on(value(section, "titlePg")):
                    continue
                part = self._document.rels[reference.get(RELATIONSHIP + "id")].target_part
                pages = {"first": " of the first page", "even": " of even pages"}.get(kind, "")
                if text := self._inside(xml_of(part), part):
                    yield f"{name_of(reference)[:6].title()}{pages}: {text}"

    def notes(self) -> Iterator[str]:
        for kind in _REFERENCES.values():
            for part in related(self._document, kind + "s"):
                for note in xml_of(part).iterfind(W + kind):
                    if note.get(W + "type", "normal") == "normal":  # the others are the lines above the notes
                        author = f" by {note.get(W + 'author')}" if note.get(W + "author") else ""
                        yield f"[{kind} {note.get(W + 'id')}]{author}: {self._inside(note, part)}"

    def _inside(self, container: Element, part: Part) -> str:
        return with_br_tags("\n".join(self.blocks(container, part)))

    def blocks(self, container: Element, part: Part) -> Iterator[str]:
        for child in _children(container):
            kind = name_of(child)
            if kind == "p":
                if text := self._paragraph(child, part):
                    yield from ("", text) if text.startswith("#") else (text,)
            elif kind == "tbl":
                yield from chain([""], self._table(child, part), [""])
            elif kind in _CHANGES:
                yield from (_changed(line, child) for line in self.blocks(child, part))
            elif kind == "altChunk":
                self._extract.leave_out("{n} embedded document{s}")
                yield "[embedded document]"

    def _table(self, table: Element, part: Part) -> Iterator[str]:
        style = value(table, "tblPr/tblStyle")
        ruled = any(is_on(edge.get(W + "val")) and edge.get(W + "val") != "nil" for edge in _edges(table))
        yield tagged("[table]", [style and f"style {style}", ruled and "borders"])
        for row in (row for row in _children(table) if name_of(row) == "tr"):
            cells = []
            for cell in (cell for cell in _children(row) if name_of(cell) == "tc"):
                span = number(value(cell, "tcPr/gridSpan"))
                facts = [
                    shading(value(cell, "tcPr/shd", "fill")),
                    span > 1 and f"spans {span:g} columns",
                    value(cell, "tcPr/vMerge") in ("", "continue") and "merged with the cell above",
                ]
                cells.append(tagged(self._inside(cell, part), facts))
            changes = [
                f"row {word}" for tag, word in _CHANGES.items() if value(row, f"trPr/{tag}") is not None
            ]
            yield tagged(table_row(cells), [is_on(value(row, "trPr/tblHeader")) and "header row", *changes])

    def _paragraph(self, paragraph: Element, part: Part) -> str:
        text, sources = self._inline(paragraph, part).strip(), self._styles.sources(paragraph)
        label = self._lists.next_label(sources)
        if text:
            level, style = self._styles.heading_level(paragraph), self._styles.name(paragraph)
            typed = not (level or label) and _TYPED_MARKER.match(text) and "marker typed as text"
            text = f"{'#' * level} {label.lstrip()}{text}" if level else label + text
            look = self._look(paragraph)
            usual = self._usual.get(self._group(paragraph), {})
            own = [
                words
                for aspect, words in look.items()
                if words != usual.get(aspect, words in _PLAIN and words)
            ]
            evident = level or label or style in ("Normal", "Body Text") or not usual or _in_table(paragraph)
            reformatted = any(True for _ in paragraph.iter(W + "pPrChange", W + "rPrChange"))
            text = tagged(
                text, [not evident and style, typed, *own, reformatted and "formatting changed, tracked"]
            )
        if is_on(value(paragraph, "pPr/pageBreakBefore")):
            text = "[page break]\n" + text
        return text + "\n[section break]" if value(paragraph, "pPr/sectPr") is not None else text

    def _inline(self, container: Element, part: Part) -> str:
        """The text of a paragraph or of a stretch of it. Runs with the same marks are joined."""
        pieces = [piece for child in _children(container) if (piece := self._piece(child, part))[1]]
        texts = []
        for marks, group in groupby(pieces, key=lambda piece: piece[0]):
            text = "".join(text for _, text in group)
            for opening, closing in marks:
                text = marked(text, opening, closing)
            texts.append(text)
        return "".join(texts)

    def _piece(self, element: Element, part: Part) -> tuple[Marks, str]:
        kind = name_of(element)
        if kind == "r":
            sources = self._styles.run_sources(element)
            marks = [mark for tag, mark in _MARKS.items() if is_on(nearest(sources, f"rPr/{tag}"))]
            if position := _POSITIONS.get(value(element, "rPr/vertAlign") or ""):
                marks.append(position)
            if (colour := value(element, "rPr/color")) not in (None, "auto", "000000"):
                paragraph = next(element.iterancestors(W + "p"))
                if " and " in self._look(paragraph).get("colour", ""):
                    marks.append((f"<font color=#{colour}>", "</font>"))
            return tuple(marks), "".join(self._content(child, part) for child in _children(element))
        if kind in _CHANGES:
            return (), _changed(self._inline(element, part), element)
        if kind == "hyperlink":
            link, text = part.rels.get(element.get(RELATIONSHIP + "id")), self._inline(element, part)
            return (), f"[{text}]({link.target_ref})" if link else text
        if kind == "fldSimple":
            return (), _field(element.get(W + "instr", "")) + self._inline(element, part)
        if kind in ("oMath", "oMathPara"):
            return (), f"[equation: {equation(element)}]"
        return (), f"[comment {element.get(W + 'id')} starts]" if kind == "commentRangeStart" else ""

    def _content(self, element: Element, part: Part) -> str:
        kind = name_of(element)
        if kind in ("t", "delText"):
            return literal(element.text or "")
        if kind == "br":
            return "[page break]" if element.get(W + "type") == "page" else "<br>"
        if kind == "instrText":
            return _field(element.text or "")
        if kind in _REFERENCES:
            return f"[{_REFERENCES[kind]} {element.get(W + 'id')}]"
        if kind == "sym":
            return f"[symbol {element.get(W + 'char')} of {element.get(W + 'font')}]"
        if kind == "fldChar" and (box := element.find(f"{W}ffData/{W}checkBox")) is not None:
            checked = value(box, "checked")
            return "☒" if is_on(value(box, "default") if checked is None else checked) else "☐"
        if kind == "ruby":
            return "".join(self._inline(base, part) for base in element.iterfind(W + "rubyBase"))
        return (
            self._drawing(element, part)
            if kind in ("drawing", "pict", "object")
            else _CHARACTERS.get(kind, "")
        )

    def _drawing(self, drawing: Element, part: Part) -> str:
        is_framed = any(drawing.find(f".//{{*}}{tag}") is not None for tag in ("chart", "relIds"))
        if is_framed or name_of(drawing) == "object":
            return office.graphic(drawing, part, self._extract)
        found = list(self._drawn(drawing, drawing, part))
        self._extract.leave_out("{n} drawing{s}", not found)
        return " ".join(found) or "[drawing]"

    def _drawn(self, element: Element, drawing: Element, part: Part) -> Iterator[str]:
        for child in _children(element):
            kind = name_of(child)
            if kind == "txbxContent":
                yield f"[text box: {self._inside(child, part)}]"
            elif kind in ("blip", "imagedata"):
                yield office.picture(drawing, self._extract)
            elif kind == "textpath" and child.get("string"):
                yield f"[watermark or word art: {child.get('string')}]"
            else:
                yield from self._drawn(child, drawing, part)


def _edges(table: Element) -> list[Element]:
    return [*table.iterfind(f"{W}tblPr/{W}tblBorders/*"), *table.iterfind(f".//{W}tcBorders/*")]


def _field(instruction: str) -> str:
    """A field's code, such as PAGE or TOC. Its last result follows as ordinary text."""
    words = " ".join(instruction.replace("\\* MERGEFORMAT", "").split())
    return f"[field {words[:200]}]" if words and not words.startswith(("PAGEREF", "FORMCHECKBOX")) else ""
