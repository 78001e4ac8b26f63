"""What each kind of document gives. The readers run in this process, which is quicker."""

from datetime import date
from io import BytesIO
from zipfile import ZipFile

import openpyxl
import pptx
import pytest
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml.ns import nsdecls
from docx.shared import Pt, RGBColor
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.styles import Font
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

from harness import limits
from harness.documents import excel, pdf, slides, word
from tests.documents import samples
from tests.documents.samples import edited, image, run, saved, says, written

SHEET = "xl/worksheets/sheet1.xml"


def read(reader, data):
    found = reader.read(data)
    return found["text"].splitlines(), found["left_out"]


def test_word_has_its_structure_and_formatting():
    document = samples.word()
    document.add_heading("Plan", 2)
    for text in "Plain.", "Also plain.", "- **pasted** Markdown":
        document.add_paragraph(text)
    paragraph = document.add_paragraph("Pay ")
    paragraph.add_run("no").bold = paragraph.add_run("w").bold = True
    paragraph.add_run(" please").font.color.rgb = RGBColor(255, 0, 0)
    document.add_paragraph().add_run("Large").font.size = Pt(20)
    for text in "First", "Second":
        document.add_paragraph(text, "List Number")
    document.add_paragraph("Dot", "List Bullet")
    table = document.add_table(2, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "a|b"
    table.cell(1, 1).text = "7"
    document.add_picture(BytesIO(image()))
    document.sections[0].footer.paragraphs[0].text = "ACME"
    lines, left_out = read(word, saved(document))
    assert lines[0] == "Page: 8.5 x 11 in, margins 1/1.25/1/1.25 in (top/right/bottom/left)"
    assert "Style Normal: Cambria, 11 pt, line spacing 1.15" in lines
    assert "Footer: ACME {Cambria, 11 pt}" in lines
    assert lines[lines.index("## Plan") + 1 :] == [
        "Plain.",
        "Also plain.",
        r"- \*\*pasted\*\* Markdown {marker typed as text}",
        "Pay **now** <font color=#FF0000>please</font> {black and #FF0000}",
        "Large {20 pt}",
        *("1. First", "2. Second", "- Dot", ""),
        *("[table]", r"| a\|b {spans 2 columns} |", "|  | 7 |", ""),
        "[picture]",
    ]
    assert left_out == ["1 picture"]


def test_word_has_what_lies_outside_plain_runs():
    document = samples.word(
        f'<w:p>{run("Pay in ")}<w:del w:author="Ann"><w:r><w:delText>30</w:delText></w:r></w:del>'
        f'<w:ins w:author="Ann">{run("60")}</w:ins><w:r><w:footnoteReference w:id="2"/></w:r></w:p>',
        f"<w:sdt><w:sdtContent><w:p>{run('In a control')}</w:p></w:sdtContent></w:sdt>",
        f"<w:p><w:r><w:pict><w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent></w:pict></w:r></w:p>",
        '<w:p><w:fldSimple w:instr=" TOC "/></w:p>',
        "<w:p><m:oMath><m:f><m:num><m:t>a</m:t></m:num><m:den><m:t>b</m:t></m:den></m:f></m:oMath></w:p>",
    )
    for kind, attributes in ("footnote", 'w:id="2"'), ("comment", 'w:id="0" w:author="Bob"'):
        xml = f"<w:{kind}s {nsdecls('w')}><w:{kind} {attributes}><w:p>{run('See.')}</w:p></w:{kind}></w:{kind}s>"
        part = Part(PackURI(f"/word/{kind}s.xml"), CONTENT_TYPE.XML, xml.encode())
        document.part.relate_to(part, getattr(RELATIONSHIP_TYPE, f"{kind.upper()}S"))
    lines, _ = read(word, saved(document))
    assert [line.partition(" {")[0] for line in lines[lines.index("") + 1 :]] == [
        "Pay in [deleted by Ann: 30][inserted by Ann: 60][footnote 2]",
        *("In a control", "[text box: Boxed]", "[field TOC]", "[equation: (a)/(b)]", ""),
        *("[footnote 2]: See.", "[comment 0] by Bob: See."),
    ]


def test_word_keeps_the_breaks_and_spaces_of_what_it_puts_on_one_line():
    box = f"<w:txbxContent><w:p>{run('Dear  Ann')}</w:p><w:p>{run('Pay now')}</w:p></w:txbxContent>"
    lines, _ = read(word, saved(samples.word(f"<w:p><w:r><w:pict>{box}</w:pict></w:r></w:p>")))
    assert lines[-1].partition(" {")[0] == "[text box: Dear  Ann<br>Pay now]"


def test_a_word_file_zipped_by_hand_is_read_and_called_incomplete():
    with ZipFile(stream := BytesIO(), "w") as archive:
        body = f"<w:body><w:p>{run('Hello')}</w:p></w:body>"
        archive.writestr("word/document.xml", f"<w:document {nsdecls('w')}>{body}</w:document>")
    lines, _ = read(word, stream.getvalue())
    assert lines[0].startswith("Incomplete file") and lines[-1] == "Hello"


def test_a_long_text_is_cut_and_says_so(monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_CHARS", 1000)
    found = word.read(saved(samples.word(f"<w:p>{run('word ' * 50)}</w:p>" * 9)))
    assert (len(found["text"]), found["left_out"]) == (1000, ["the text after its first 1,000 characters"])


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def test_excel_has_formulas_values_and_formats():
    book = workbook(["Cost", "12", date(2024, 1, 2)], [1.5, "=A2*2", "=A2*3"], [0.1 + 0.2, True])
    sheet = book.active
    for cell in sheet["A2"], sheet["A3"]:
        cell.number_format, cell.font = "0.0%", Font(name="Calibri", size=11, color="0000FF")
    sheet["A1"].comment, sheet.freeze_panes = Comment("Net", "me"), "A2"
    chart = BarChart()
    chart.add_data(Reference(sheet, 1, 2, 1, 3))
    sheet.add_chart(chart)
    book.create_sheet("Notes").sheet_state = "hidden"
    data = edited(saved(book), SHEET, lambda xml: xml.replace("A2*2</f><v", "A2*2</f><v>3</v><v"))
    lines, left_out = read(excel, data)
    assert {
        'A1: "Cost" | B1: "12" | C1: 2024-01-02',
        "A2: 1.5 | B2: =A2*2 → 3 | C2: =A2*3 → (not computed)",
        "A3: 0.3 | B3: TRUE",
        "Format of A2:A3: number format 0.0%, text #0000FF",
        "Comment on A1: Net",
        "Frozen: 1 rows, 0 columns",
        "  series: 'Sheet'!$A$2:$A$3",
        "## Sheet Notes {hidden}",
    } <= set(lines)
    assert left_out == ["the look of 1 chart"]


@pytest.mark.parametrize(("to_compute", "shown"), [(True, "(not computed)"), (False, "0")])
def test_a_zero_that_only_holds_a_formulas_place_is_no_value(to_compute, shown):
    book = workbook(["=1+1"])
    book.calculation.fullCalcOnLoad = to_compute
    data = edited(saved(book), SHEET, lambda xml: xml.replace("</f>", "</f><v>0</v>"))
    assert read(excel, data)[0][-1] == f"A1: =1+1 → {shown}"


def test_a_sparse_sheet_costs_only_its_cells():
    far = '<row r="1048576"><c r="XFD1048576"><v>2</v></c></row></sheetData>'
    merged = '<mergeCells><mergeCell ref="B2:XFC1048575"/></mergeCells>'
    data = edited(saved(workbook([1])), SHEET, lambda xml: xml.replace("</sheetData>", far + merged))
    assert read(excel, data)[0][-3:] == ["Merged: B2:XFC1048575", "A1: 1", "XFD1048576: 2"]


def test_a_long_sheet_keeps_its_totals_and_the_sheets_after_it(monkeypatch):
    book = workbook(*[[n] for n in range(100)], ["=SUM(A1:A100)"])
    book.create_sheet("Summary")["A1"] = "Fine"
    monkeypatch.setattr(excel, "_SHEET_CHARS", 50)
    lines, left_out = read(excel, saved(book))
    assert {"A1: 0", "A101: =SUM(A1:A100) → (not computed)", 'A1: "Fine"'} <= set(lines)
    assert left_out == ["86 rows of sheet Sheet"]
    monkeypatch.setattr(excel, "_CELLS", 9)
    assert read(excel, saved(book))[1] == ["sheet Sheet from row 6 on"]


def test_powerpoint_has_tables_charts_groups_and_notes():
    deck = pptx.Presentation()
    slide, place = deck.slides.add_slide(deck.slide_layouts[1]), [Inches(n) for n in (1, 2, 3, 4)]
    slide.shapes.title.text = "Sales"
    slide.shapes.add_table(1, 2, *place).table.cell(0, 1).text = "Q1"
    data = CategoryChartData()
    data.categories = ["North", "South"]
    data.add_series("2024", (3, 4.5))
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, *place, data)
    slide.shapes.add_group_shape().shapes.add_textbox(*place).text = "Inside"
    slide.shapes.add_picture(BytesIO(image()), *place)
    slide.notes_slide.notes_text_frame.text = "Smile."
    lines, left_out = read(slides, saved(deck))
    assert [line.partition(" {at")[0] for line in lines[3:]] == [
        "## Slide 1 {layout Title and Content}",
        *("[title]", "Sales", "[empty content placeholder]", "[table]", "|  | Q1 |"),
        "[chart: pie]",
        "  categories: North; South (Sheet1!$A$2:$A$3)",
        "  series 2024 (Sheet1!$B$1): 3; 4.5 (Sheet1!$B$2:$B$3)",
        *("[group]", "  [text]", "  Inside", "[picture: image.png]", "Notes: Smile."),
    ]
    assert "[table] {at 1, 2, 3, 4}" in lines
    assert left_out == ["the look of 1 chart", "1 picture"]


def test_a_pdf_tells_pages_of_text_from_scanned_and_blank_ones():
    scan = b"BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
    lines, left_out = read(pdf, written(samples.pdf(says("Invoice 7"), scan, b"")))
    assert list(filter(None, lines)) == [
        "Pages: 3 (8.5 x 11 in)",
        *("## Page 1", "Invoice 7", "## Page 2", "[no text to extract]", "## Page 3", "[blank]"),
    ]
    assert left_out == ["1 page with no text to extract (scanned or drawn)"]
