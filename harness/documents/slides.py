"""A PowerPoint file as text: each slide's shapes, tables, charts, notes and comments."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pptx.package import Package
from pptx.parts.presentation import PresentationPart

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
from harness.documents.office import EMU_PER_INCH, RELATIONSHIP, Element, Part, name_of, related, xml_of

_PLACEHOLDERS = {"title": "title", "ctrTitle": "title", "subTitle": "subtitle", "ftr": "footer"}
_PLACEHOLDERS |= {"sldNum": "slide number", "dt": "date"}


def read(data: bytes) -> dict[str, Any]:
    extract = Extract()
    part = Package.open(office.checked_archive(data, extract)).main_document_part
    if not isinstance(part, PresentationPart):
        raise UnreadableDocument("it is not a PowerPoint file")
    deck = part.presentation
    size = f" ({_inches(deck.slide_width, deck.slide_height, between=' x ')} in)" if deck.slide_width else ""
    extract.add(f"Slides: {len(deck.slides)}{size}. A shape's place is left, top, width, height in inches.")
    for theme in map(xml_of, related(part, "theme")):
        fonts = listed(font.get("typeface") for font in theme.iterfind(".//{*}fontScheme/*/{*}latin"))
        extract.add(f"Theme fonts: {fonts}")
    for number, slide in enumerate(deck.slides, 1):
        if extract.full:
            break
        extract.add("", *_slide(number, slide, extract))
    return extract.result()


def _inches(*lengths: int | None, between: str = ", ") -> str:
    return between.join(f"{round((length or 0) / EMU_PER_INCH, 2):g}" for length in lengths)


def _slide(number: int, slide: Any, extract: Extract) -> Iterator[str]:
    root = slide.element
    background = _colour(root.find("{*}cSld/{*}bg/{*}bgPr"))
    facts = [
        *(f"layout {layout.slide_layout.name}" for layout in related(slide.part, "slideLayout")),
        background and f"background {background}",
        root.get("show") in ("0", "false") and "hidden",
        root.find(".//{*}transition/*") is not None and "transition",
        root.find("{*}timing//{*}spTgt") is not None and "animated",
    ]
    yield tagged(f"## Slide {number}", facts)
    for fill in root.iterfind("{*}cSld/{*}bg//{*}blipFill"):
        yield "Background: " + office.picture(fill, extract)
    places = {shape.element: (shape.left, shape.top, shape.width, shape.height) for shape in slide.shapes}
    yield from _shapes(root.find("{*}cSld/{*}spTree"), places, slide.part, extract)
    notes = slide.notes_slide.notes_text_frame if slide.has_notes_slide else None
    if notes is not None and notes.text.strip():
        yield f"Notes: {with_br_tags(notes.text)}"
    for comments in map(xml_of, related(slide.part, "comments")):
        for comment in comments.iter("{*}cm"):
            yield f"Comment: {with_br_tags(comment.findtext('{*}text') or office.drawn_text(comment))}"


def _shapes(
    tree: Iterable[Element], places: Mapping[Element, tuple[int, ...]], part: Part, extract: Extract
) -> Iterator[str]:
    for shape in tree:
        kind = name_of(shape)
        place = shape in places and places[shape][2] is not None and f"at {_inches(*places[shape])}"
        if kind == "AlternateContent":
            yield from _shapes(shape[0], places, part, extract)
        elif kind == "grpSp":
            yield tagged("[group]", [place])
            yield from ("  " + line for line in _shapes(shape, places, part, extract))
        elif kind == "pic":
            plays = any(True for _ in shape.iter("{*}videoFile", "{*}audioFile"))
            extract.leave_out("{n} video or sound clip{s}", plays)
            yield tagged("[video or sound]" if plays else office.picture(shape, extract), [place])
        elif kind == "graphicFrame" and (table := shape.find(".//{*}tbl")) is not None:
            yield tagged("[table]", [place, *_fonts(table)])
            for row in table.iterfind("{*}tr"):
                yield table_row("\n".join(_paragraphs(cell, part)) for cell in row.iterfind("{*}tc"))
        elif kind == "graphicFrame":
            first, *rest = office.graphic(shape, part, extract).split("\n")
            yield from (tagged(first, [place]), *rest)
        elif kind in ("sp", "cxnSp"):
            yield from _shape(shape, place, part, extract)


def _shape(shape: Element, place: object, part: Part, extract: Extract) -> Iterator[str]:
    lines, holder = list(_paragraphs(shape, part)), shape.find(".//{*}nvPr/{*}ph")
    outline, fill = shape.find("{*}spPr/{*}prstGeom"), _colour(shape.find("{*}spPr"))
    if holder is not None:
        role = _PLACEHOLDERS.get(holder.get("type"), "content")
        role = role if lines else f"empty {role} placeholder"
    else:
        form = "shape" if outline is None else outline.get("prst")
        role = "text" if lines and form in ("rect", "shape") else form
    if shape.find("{*}spPr/{*}blipFill") is not None:
        lines.insert(0, office.picture(shape, extract))
    yield tagged(f"[{role}]", [place, fill and f"fill {fill}", *_fonts(shape)])
    yield from lines


def _colour(properties: Element | None) -> str:
    colour = None if properties is None else properties.find("{*}solidFill/*")
    return "" if colour is None else ("#" if name_of(colour) == "srgbClr" else "") + colour.get("val", "")


def _fonts(shape: Element) -> Iterator[str]:
    """The fonts, sizes and colours that a shape sets. Those that it takes from its layout are not given."""
    for properties in shape.iter("{*}rPr", "{*}defRPr"):
        if name_of(properties.getparent()) in ("r", "fld", "pPr"):
            faces = (font.get("typeface", "") for font in properties.iterfind("{*}latin"))
            yield from (face for face in faces if not face.startswith("+"))  # "+mn-lt" is the theme's
            yield f"{float(properties.get('sz')) / 100:g} pt" if properties.get("sz") else ""
            yield _colour(properties)


def _paragraphs(shape: Element, part: Part) -> Iterator[str]:
    for paragraph in shape.iterfind("{*}txBody/{*}p"):
        text = "".join(_run(run, part) for run in paragraph).replace("****", "").strip()
        if text:
            level = next((int(each.get("lvl", 0)) for each in paragraph.iterfind("{*}pPr")), 0)
            bullet = "- " if paragraph.find("{*}pPr/{*}buChar") is not None else ""
            numbered = "(numbered) " if paragraph.find("{*}pPr/{*}buAutoNum") is not None else ""
            yield "  " * min(level, 8) + bullet + numbered + text


def _run(run: Element, part: Part) -> str:
    if name_of(run) == "br":
        return "<br>"
    if name_of(run) == "m":
        return f"[equation: {equation(run)}]"
    text = literal("".join(each.text or "" for each in run.iter("{*}t")))
    for properties in run.iterfind("{*}rPr"):
        for name, mark in (("i", "_"), ("b", "**")):
            text = marked(text, mark, mark) if properties.get(name) in ("1", "true") else text
        for click in properties.iterfind("{*}hlinkClick"):
            if (link := part.rels.get(click.get(RELATIONSHIP + "id"))) and link.is_external:
                text = f"[{text}]({link.target_ref})"
    return text
