"""Whether the records of an unpacked bundle are what their addresses say, and fit to be read by a run."""

import json
import re
from collections.abc import Mapping
from typing import Any

from harness.files import relative_path
from harness.graph.specs import trial_key
from harness.hashing import digest
from harness.runs.bundles.bundle import BundleError
from harness.runs.references import RECORD, key_of, kind_of
from harness.store import records
from harness.store.records import Damaged
from harness.store.store import Record, Store, address, blob_address
from harness.store.trials import Trial
from harness.suite.model import Fixture
from harness.workspace.fixtures import is_commit

_DIGEST = re.compile("[0-9a-f]{40}")
_FIELDS: dict[str, dict[str, Any]] = {
    "trials": {
        **dict.fromkeys(("digest", "ending", "prompt", "family", "tool", "tool_version", "adapter"), str),
        **dict.fromkeys(
            ("sees", "usage", "loaded", "missing", "blobs", "skills", "steering", "stop_on"), list
        ),
        **dict.fromkeys(("number", "calls", "repeats"), int),
        **dict.fromkeys(("timeout", "seconds"), int | float),
        **dict.fromkeys(("model", "reported_model"), str | None),
        "origin": dict,
    },
    "judgments": {"trial": str, "read": str, "score": int, "reason": str | None, "expectations": object},
    "checks": {"trial": str, "outcome": str, "detail": str},
    "tools": {"version": str},
    "pins": {"commit": str},
}


def vet_store(store: Store) -> None:
    """Raises Unfit at the first file that is not a sound record or blob in its place."""
    setups: set[str] = set()
    for path in sorted(store.root.rglob("*")):
        where = path.relative_to(store.root).as_posix()
        try:
            if path.is_dir() or where == "format.json":
                continue
            if _DIGEST.fullmatch(path.name) and where == blob_address(path.name):
                store.blob(path.name)
            elif re.fullmatch(RECORD, where, re.ASCII) and kind_of(where) in _FIELDS:
                data = store.verified(where)
                record = Record(store, where, records.part(data, "head"), data)
                _vet_record(record)
                if (setup := record.head.get("setup")) and setup not in setups:
                    setups.add(setup)
                    _vet_setup(store, setup)
            else:
                raise BundleError(f"{store.shown(where)} is nothing that a store takes")
        except Damaged as error:
            raise BundleError(str(error)) from None
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise BundleError(f"{store.shown(where)} is not a well-formed record ({error})") from None


def _vet_record(record: Record) -> None:
    kind, head, key = kind_of(record.address), record.head, key_of(record.address)
    for name, types in {"key": str, "date": str, **_FIELDS[kind]}.items():
        if name not in head or not isinstance(head[name], types):
            raise ValueError(f'no usable "{name}"')
    places = [address(kind, key, variant) for variant in _variants(record)]
    derived = trial_key(head["family"], head["number"], head["tool_version"]) if kind == "trials" else key
    if record.address not in places or not key == head["key"] == derived:
        raise BundleError(
            f"{record.store.shown(record.address)} holds a record that belongs at another address"
        )
    if kind == "trials":
        if digest([record.part("body"), head["ending"]]) != head["digest"]:
            raise BundleError(
                f"{record.store.shown(record.address)} has a trace that does not match its digest"
            )
        trial = Trial(record)
        blobs = [*head["blobs"], head.get("setup"), *(change.blob for change in trial.load()[1])]
        _require(all(blob is None or _DIGEST.fullmatch(blob) for blob in blobs), "a blob's name")
        _require(all(isinstance(part, int | float | None) for part in head["usage"]), "its usage")
        _require(bool(_DIGEST.fullmatch(head["tool"])) and "definition" in head["origin"], "its origin")
    _require(
        kind != "judgments" or (1 <= head["score"] <= 5 and bool(_DIGEST.fullmatch(head["read"]))),
        "its score",
    )
    _require(kind != "checks" or head["outcome"] in ("passed", "failed"), "its outcome")
    _require(kind != "pins" or is_commit(head["commit"]), "its commit")


def _variants(record: Record) -> list[str]:
    head = record.head
    match kind_of(record.address):
        case "trials" if head["ending"] == "timeout":
            return [f"timeout-{head['timeout']:g}"]
        case "judgments":
            return ["", head["read"][:16]]
        case "tools":
            return [digest(head["version"])[:16]]
        case "pins":
            return re.findall(r"\.([0-9a-f]{8})\.json$", record.address)
    return [""]


def _vet_setup(store: Store, setup: str) -> None:
    """A check that rebuilds the workspace writes these paths, and hands this commit to git."""
    if not (store.root / blob_address(setup)).exists():
        return
    manifest = json.loads(store.blob(setup))
    groups: list[Mapping[str, Any]] = [manifest["files"], manifest["appended"]]
    if "fixture" in manifest:
        fixture = Fixture(**manifest["fixture"])
        _require(not fixture.repo or is_commit(fixture.commit), "its fixture's commit")
        groups.append(fixture.files)
    for path, (blob, _) in (item for group in groups for item in group.items()):
        if relative_path(path) is None:
            raise BundleError(f'a trial\'s workspace has the path "{path}", which leaves the folder')
        _require(bool(_DIGEST.fullmatch(blob)), "a blob's name")


def _require(holds: bool, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is wrong")
