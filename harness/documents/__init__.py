"""Documents as text, and pictures as model APIs accept them. The libraries load only in a child process."""

from harness.documents.kinds import is_document, is_picture
from harness.documents.reading import (
    DocumentText,
    MachineFault,
    Picture,
    read_document,
    read_picture,
    readers_version,
)

__all__ = [
    "DocumentText",
    "MachineFault",
    "Picture",
    "is_document",
    "is_picture",
    "read_document",
    "read_picture",
    "readers_version",
]
