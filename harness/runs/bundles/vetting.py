"""Whether the records of an unpacked bundle are what their addresses say, and fit to be read by a run."""

import re

from pydantic import ValidationError

from harness.runs.bundles.bundle import BundleError
from harness.runs.references import RECORD
from harness.store import records
from harness.store.records import Damaged
from harness.store.store import DIGEST, KINDS, Head, Record, Store, address, blob_address, fault_of, kind_of


def vet_store(store: Store) -> None:
    """Raise BundleError at the first file that is not a sound record or blob in its place."""
    for path in sorted(store.root.rglob("*")):
        where = path.relative_to(store.root).as_posix()
        if path.is_dir() or where == "format.json":
            continue
        try:
            if re.fullmatch(DIGEST, path.name) and where == blob_address(path.name):
                store.blob(path.name)
            else:
                _vet_record(store, where)
        except Damaged as error:
            raise BundleError(str(error)) from None
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            fault = fault_of(error) if isinstance(error, ValidationError) else error
            raise BundleError(f"{store.shown(where)} is not a well-formed record ({fault})") from None


def _vet_record(store: Store, where: str) -> None:
    kind, parts = KINDS.get(kind_of(where), Head), re.fullmatch(RECORD, where, re.ASCII)
    if parts is None or kind.travels == "never":
        raise BundleError(f"{store.shown(where)} is nothing that a store takes")
    data = store.verified(where)
    head, variant = kind.parse(records.part(data, "head")), parts["variant"] or ""
    if not head.date:
        raise ValueError('no usable "date"')
    if head.key != parts["key"] or where != address(kind.kind, head.key, variant) or not head.fits(variant):
        raise BundleError(f"{store.shown(where)} holds a record that belongs at another address")
    head.vet(Record(store, where, head, data))
