"""Which files are documents and which are pictures, by their names."""

from posixpath import splitext

_SUFFIXES = {
    "Word": ".docx .docm .dotx .dotm",
    "Excel": ".xlsx .xlsm .xltx .xltm",
    "PowerPoint": ".pptx .pptm .potx .potm .ppsx .ppsm",
    "PDF": ".pdf",
    "picture": ".png .jpg .jpeg .gif .webp",
    "unsupported": ".doc .xls .xlsb .ppt .odt .ods .odp",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


def kind_of(name: str) -> str | None:
    return _KINDS.get(splitext(name)[1].lower())


def is_document(name: str) -> bool:
    return kind_of(name) not in (None, "picture")


def is_picture(name: str) -> bool:
    return kind_of(name) == "picture"
