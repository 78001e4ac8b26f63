"""What Word, Excel and PowerPoint files share: a zip archive of XML parts, with charts and diagrams."""

from collections.abc import Iterator
from io import BytesIO
from typing import Any
from zipfile import ZipFile

from docx.oxml import parse_xml

from harness import limits
from harness.documents.extract import Extract, UnreadableDocument, listed, with_br_tags

Element = Any  # lxml has no types
Part = Any  # python-docx and python-pptx each have a class for it

RELATIONSHIP = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
EMU_PER_INCH = 914_400
_PACKAGE = "http://schemas.openxmlformats.org/package/2006/"
_DEFAULT_TYPES = "".join(
    f'<Default Extension="{suffix}" ContentType="application/octet-stream"/>'
    for suffix in ("xml", "png", "jpeg", "jpg")
)
_OLE = b"\xd0\xcf\x11\xe0"
_CHART_POINTS = 200  # of one series


def checked_archive(data: bytes, extract: Extract) -> BytesIO:
    """The file as a stream, once it is known to be an archive of a bearable size. Raises UnreadableDocument."""
    if data.startswith(_OLE):
        encrypted = "EncryptedPackage".encode("utf-16-le") in data
        raise UnreadableDocument(
            "it is encrypted" if encrypted else "it is in the format of Office 97 to 2003"
        )
    with ZipFile(BytesIO(data)) as archive:
        members = archive.infolist()
        if any(member.flag_bits & 1 for member in members):
            raise UnreadableDocument("it is encrypted")
        if sum(member.file_size for member in members) > limits.DOCUMENT_UNPACKED_BYTES:
            raise UnreadableDocument(f"it unpacks to over {limits.DOCUMENT_UNPACKED_BYTES // limits.MB} MB")
        if "_rels/.rels" in archive.namelist() and b"purl.oclc.org/ooxml" in archive.read("_rels/.rels"):
            raise UnreadableDocument("it is in the Strict Open XML format")
    extract.leave_out("its macros", any(member.filename.endswith("vbaProject.bin") for member in members))
    return BytesIO(data)


def completed(stream: BytesIO, main: str, extract: Extract) -> BytesIO:
    """The archive with the indexes that lead to its part `main`, which a file zipped by hand may lack."""
    indexes = {
        "[Content_Types].xml": f'<Types xmlns="{_PACKAGE}content-types">{_DEFAULT_TYPES}</Types>',
        "_rels/.rels": f'<Relationships xmlns="{_PACKAGE}relationships"><Relationship Id="r" Target="{main}" '
        f'Type="{RELATIONSHIP[1:-1]}/officeDocument"/></Relationships>',
    }
    with ZipFile(stream, "a") as archive:
        if missing := [name for name in indexes if name not in archive.namelist()]:
            extract.add(
                f"Incomplete file: it lacks {' and '.join(missing)}, without which Office does not open it"
            )
        for name in missing:
            archive.writestr(name, indexes[name])
    return stream


def name_of(element: Element) -> str:
    """An element's tag without its namespace."""
    return str(element.tag).rpartition("}")[2]


def xml_of(part: Part) -> Element:
    return parse_xml(part.blob)


def related(part: Part, kind: str) -> Iterator[Part]:
    """The parts that `part` refers to by a relationship whose type ends in `kind`."""
    for relationship in part.rels.values():
        if relationship.reltype.endswith("/" + kind) and not relationship.is_external:
            yield relationship.target_part


def drawn_text(element: Element | None) -> str:
    """The paragraphs of a shape, a title or a diagram, on one line."""
    paragraphs = [] if element is None else element.iter("{*}p")
    texts = ("".join(text.text or "" for text in paragraph.iter("{*}t")) for paragraph in paragraphs)
    return with_br_tags(" / ".join(filter(None, texts)))


def picture(element: Element, extract: Extract) -> str:
    """A picture's place in the text, with the description that its author gave it."""
    extract.leave_out("{n} picture{s}")
    described = (properties.get("descr") for properties in element.iter("{*}docPr", "{*}cNvPr"))
    return (
        f"[picture: {with_br_tags(words)}]" if (words := next(filter(None, described), "")) else "[picture]"
    )


def graphic(element: Element, part: Part, extract: Extract) -> str:
    """The chart or diagram in a frame of `part`. Anything else in a frame is only named."""
    if (chart := element.find(".//{*}graphicData/{*}chart")) is not None:
        return _chart(xml_of(part.rels[chart.get(RELATIONSHIP + "id")].target_part), extract)
    if (diagram := element.find(".//{*}relIds")) is not None:
        extract.leave_out("the look of {n} diagram{s}")
        words = drawn_text(xml_of(part.rels[diagram.get(RELATIONSHIP + "dm")].target_part))
        return f"[diagram: {words}]"
    extract.leave_out("{n} embedded object{s}")
    return "[embedded object]"


def _chart(space: Element, extract: Extract) -> str:
    plots = [plot for plot in space.iterfind(".//{*}plotArea/*") if name_of(plot).endswith("Chart")]
    if not plots:  # a waterfall or another of the newer kinds, which have a format of their own
        extract.leave_out("{n} chart{s}")
        return "[chart]"
    extract.leave_out("the look of {n} chart{s}")
    title = _title(space.find("{*}chart/{*}title"))
    axes = listed(_title(axis) for axis in space.iterfind(".//{*}plotArea/*/{*}title"))
    facts = [
        *map(_plot_kind, plots),
        title and f'title "{title}"',
        axes and f"axis titles: {axes}",
        space.find(".//{*}legend") is not None and "legend",
        any(shown.get("val") in ("1", "true") for shown in space.iter("{*}showVal", "{*}showPercent"))
        and "data labels",
    ]
    lines = []
    for series in (series for plot in plots for series in plot.iterfind("{*}ser")):
        for child in series:
            if (
                name_of(child) in ("cat", "xVal")
                and (line := f"categories: {_data(child, extract)}") not in lines
            ):
                lines.append(line)
            elif name_of(child) in ("val", "yVal", "bubbleSize"):
                lines.append(
                    f"series {_data(series.find('{*}tx'), extract)}".strip() + f": {_data(child, extract)}"
                )
    return "\n  ".join([f"[chart: {listed(facts)}]", *lines])


def _plot_kind(plot: Element) -> str:
    settings = {name_of(child): child.get("val") for child in plot}
    kind = "column" if settings.get("barDir") == "col" else name_of(plot).removesuffix("Chart")
    return f"stacked {kind}" if settings.get("grouping") in ("stacked", "percentStacked") else kind


def _title(title: Element | None) -> str:
    return "" if title is None else drawn_text(title) or title.findtext(".//{*}v") or ""


def _data(source: Element | None, extract: Extract) -> str:
    """The values that a chart holds for a range, and the range."""
    if source is None:
        return ""
    points = {int(point.get("idx", 0)): point.findtext("{*}v") or "" for point in source.iter("{*}pt")}
    count = max(points, default=-1) + 1
    extract.leave_out(f"the points of a chart after its first {_CHART_POINTS}", count > _CHART_POINTS)
    values = "; ".join(points.get(index, "") for index in range(min(count, _CHART_POINTS)))
    values, cells = values or source.findtext("{*}v") or "", source.findtext(".//{*}f")
    return with_br_tags(f"{values} ({cells})" if cells and values else cells or values)
