"""Small documents for tests."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image


def saved(document, *args, **options):
    document.save(stream := BytesIO(), *args, **options)
    return stream.getvalue()


def image(size=(40, 30), format="PNG", mode="RGB", colour="red", **options):
    return saved(Image.new(mode, size, colour), format, **options)


def edited(data, member, edit):
    """An archive with one member's text passed through `edit`."""
    with ZipFile(BytesIO(data)) as old, ZipFile(stream := BytesIO(), "w", ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name).decode()) if name == member else old.read(name))
    return stream.getvalue()


def word(*blocks):
    """A python-docx document whose body begins with this XML."""
    document = docx.Document()
    for block in reversed(parse_xml(f"<w:body {nsdecls('w', 'm')}>{''.join(blocks)}</w:body>")):
        document.element.body.insert(0, block)
    return document


def run(text):
    return f'<w:r><w:t xml:space="preserve">{text}</w:t></w:r>'


def pdf(*pages):
    """A pypdf writer with a page for each content stream."""
    from pypdf import PdfWriter
    from pypdf.generic import DictionaryObject, NameObject, StreamObject

    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    font = named(Type=NameObject("/Font"), Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for content in pages:
        page, stream = writer.add_blank_page(612, 792), StreamObject()
        stream.set_data(content)
        page.update(named(Resources=named(Font=named(F=font)), Contents=writer._add_object(stream)))
    return writer


def written(writer):
    writer.write(stream := BytesIO())
    return stream.getvalue()


def says(words):
    return b"BT /F 12 Tf 72 700 Td (%s) Tj ET" % words.encode()
