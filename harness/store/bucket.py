"""A bucket or folder that holds a shared store, through obstore. Its faults come with their cures."""

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from harness.errors import HarnessError, UsageError
from harness.wording import install_advice, one_line

_LOGINS = {
    "s3": "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION",
    "gs": "GOOGLE_SERVICE_ACCOUNT_KEY or GOOGLE_APPLICATION_CREDENTIALS",
    "az": "AZURE_STORAGE_ACCOUNT_NAME, with AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_KEY",
    "file": "the folder's permissions",
}
_REFUSAL = r"\b40[13]\b|(?i:forbidden|unauthori[sz]ed|denied|credential|token request|read-only file)"
_RETRIES = {"max_retries": 3, "retry_timeout": timedelta(seconds=20)}


class BucketFault(HarnessError):
    """A request to the bucket failed. `is_refusal` tells refused credentials from an outage."""

    def __init__(self, cause: str, *, is_refusal: bool = False) -> None:
        super().__init__(cause)
        self.is_refusal = is_refusal


class Bucket:
    """The objects below one URL. Making one sends no request, and raises UsageError for a bad URL."""

    def __init__(self, url: str, setting: str) -> None:
        self.url, (self._scheme, self._folder) = url, _checked(url, setting)
        if not find_spec("obstore"):
            raise UsageError(f"{setting} needs obstore. {install_advice('remote')}.")
        self._setting = setting
        self._objects: Any = None
        self.tags: dict[str, str] = {}  # of each object that was seen; it changes with the object

    def open(self, *, create: bool) -> None:
        """Get ready for requests. A folder is made only where its parent is there, as a share may be unmounted."""
        from obstore.exceptions import BaseError
        from obstore.store import LocalStore, from_url

        if folder := self._folder:
            with self._asking():
                if create and folder.parent.is_dir():
                    folder.mkdir(exist_ok=True)
                if not folder.is_dir():
                    raise BucketFault(f"there is no folder {folder}. Mount it, or make it")
                self._objects = LocalStore(folder)
            return
        try:
            options: Any = {"retry_config": _RETRIES}  # client options would hide the environment's
            self._objects = from_url(self.url.rstrip("/"), **options)
        except (BaseError, ValueError) as error:
            cure = f"Check the URL, and {_LOGINS[self._scheme]}."
            raise UsageError(
                f"{self._setting}: {self.url} cannot be opened: {_gist(error)}. {cure}"
            ) from None

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, OSError) as error:
            if re.search(_REFUSAL, re.sub(r"\w+://\S+|\S*[0-9a-f]{40}\S*", "", str(error))):
                cause = f"it refused the credentials ({_gist(error)}). Check {_LOGINS[self._scheme]}"
                raise BucketFault(cause, is_refusal=True) from None
            if re.search("NoSuchBucket|ContainerNotFound|bucket does not exist", str(error)):
                raise BucketFault("there is no such bucket. Make it, or correct the URL") from None
            if "BadScheme" in str(error):
                raise BucketFault("its endpoint has no TLS. To allow that, set AWS_ALLOW_HTTP=true") from None
            raise BucketFault(f"it could not be reached ({_gist(error)})") from None

    def paths(self, folder: str) -> list[str]:
        """The paths of all objects below a folder."""
        with self._asking():
            return [self._seen(one["path"], one) for one in self._objects.list(folder).collect()]

    def get(self, path: str, most: int) -> bytes | None:
        """An object's bytes, or None if there is none. One of over `most` bytes reads as empty."""
        with self._asking(), contextlib.suppress(FileNotFoundError):
            self._seen(path, (found := self._objects.get(path)).meta)
            return bytes(found.bytes()) if found.meta["size"] <= most else b""
        return None

    def _seen(self, path: str, meta: Any) -> str:
        self.tags[path] = re.sub(r"[^\w-]", "", meta["e_tag"] or os.urandom(8).hex())
        return path

    def has(self, path: str) -> bool:
        with self._asking(), contextlib.suppress(FileNotFoundError):
            return bool(self._objects.head(path))
        return False

    def create(self, path: str, data: bytes) -> bool:
        """Write an object unless there is one, and say whether this was the first."""
        from obstore.exceptions import AlreadyExistsError

        with self._asking(), contextlib.suppress(AlreadyExistsError):
            return bool(self._seen(path, self._objects.put(path, data, mode="create", use_multipart=False)))
        return False

    def replace(self, path: str, data: bytes) -> None:
        with self._asking():
            self._seen(path, self._objects.put(path, data, use_multipart=False))


def _checked(url: str, setting: str) -> tuple[str, Path | None]:
    """A URL's scheme, and its folder if it is one of files."""
    scheme, _, rest = url.partition("://")
    if scheme in _LOGINS and re.search("[@?]", rest) and scheme != "file":
        raise UsageError(f"{setting} must hold no login or query. Give those in {_LOGINS[scheme]}.")
    if scheme == "file" and re.match("(localhost)?/.", rest):
        return scheme, Path(url2pathname(urlsplit(url).path))
    if scheme in _LOGINS and scheme != "file" and re.fullmatch(r"[\w.-]+(/\S*)?", rest):
        return scheme, None
    forms = "s3://BUCKET/PATH, gs://BUCKET/PATH, az://CONTAINER/PATH or file:///ABSOLUTE/FOLDER"
    endpoint = " Another S3 server's address goes in AWS_ENDPOINT_URL." if scheme.startswith("http") else ""
    raise UsageError(f'{setting} must be {forms}, not "{re.sub(r"//.*@", "//", url)}".{endpoint}')


def _gist(error: Exception) -> str:
    """The part of a library's long message that says what happened, without any signed address."""
    first = re.sub(r"\?\S+", "", str(error).partition("\n\nDebug source")[0])
    code = re.search(r"<Code>(\w+)</Code>", first)
    return code[1] if code else one_line(first.rpartition(" - ")[2])[:200].rstrip(".")
