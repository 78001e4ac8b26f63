"""Which workers may answer for an adapter, and what each has been sent."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from harness import __version__
from harness.cluster import host
from harness.cluster.link import ClusterError, Gone, Link
from harness.cluster.messages import PIECE, Offer, PackedAdapter, Parcel, Terms
from harness.errors import Interrupted
from harness.execution import cancellation

_TICK = 0.02
_GOODBYE = 2  # seconds
_SECOND_CHANCE = 10  # seconds after which a worker that did not answer is asked again


@dataclass(eq=False)
class Member:
    """One life of a worker. One that comes back at the same address knows nothing, and is a new member."""

    address: str
    threads: int
    busy: int = 0
    fault: str | None = None  # why it takes no part at all
    expires: float | None = None  # when that is forgotten, if it may pass
    begun: bool = False
    offers: dict[str, Offer] = field(default_factory=dict)
    has: set[str] = field(default_factory=set)  # digests
    sending: threading.Lock = field(default_factory=threading.Lock)


@dataclass(eq=False)
class Wanted:
    """An adapter, and the one version of its tool that may answer in this run."""

    packed: PackedAdapter
    parcel: Parcel
    version: str | None  # the client's; without one, that of most workers once they have been asked
    settled: bool = False
    lacking_since: float | None = None

    @property
    def name(self) -> str:
        return self.packed.config.name


class Roster:
    def __init__(self, link: Link, terms: Terms, warn: Callable[[str], None]) -> None:
        self.run = os.urandom(8).hex()
        self._link, self._terms, self._warn = link, terms, warn
        self._members: dict[str, Member] = {}
        self._refused: set[tuple[str, str]] = set()
        self._lock = threading.RLock()

    def fit(self, wanted: Wanted) -> tuple[list[Member], list[str]]:
        """The workers that may answer now, and why each other one may not. Raises ClusterError."""
        with self._lock:
            offers = {member: self._offer(member, wanted) for member in self._present()}
            if not wanted.settled and (versions := [o.version for o in offers.values() if not o.fault]):
                known = Counter(
                    sorted((version for version in versions if version is not None), reverse=True)
                )
                if wanted.version is None and known:
                    wanted.version = known.most_common(1)[0][0]
                wanted.settled = True
            faults = {member: _fault(offer, wanted) for member, offer in offers.items()}
            for member, fault in faults.items():
                subject = "" if member.fault else f" for {wanted.name}"
                if fault and not member.expires and (member.address, subject) not in self._refused:
                    self._refused.add((member.address, subject))
                    self._warn(f"the worker {member.address} is refused{subject}: {fault}.")
            fit = [member for member, fault in faults.items() if not fault]
            return fit, list(dict.fromkeys(filter(None, faults.values())))

    def take(self, wanted: Wanted, denied: set[Member], last: Member | None) -> Member:
        """The least busy worker, once one has a free thread: a call that only waits must not count as lost.

        `denied` and `last` are passed over while there is any other.
        """
        while not cancellation.current().cancelled:
            with self._lock:
                fit, faults = self.fit(wanted)
                wanted.lacking_since = None if fit else wanted.lacking_since or time.monotonic()
                fit = [member for member in fit if member not in denied] or fit
                fit = [member for member in fit if member is not last] or fit
                if free := [member for member in fit if member.busy < member.threads]:
                    member = min(free, key=lambda member: member.busy / member.threads)
                    member.busy += 1
                    return member
                if wanted.lacking_since and time.monotonic() - wanted.lacking_since > self._link.patience:
                    raise ClusterError(none_can(wanted, faults))
            cancellation.current().wait(_TICK)
        raise Interrupted

    def release(self, member: Member) -> None:
        with self._lock:
            member.busy -= 1

    def doubt(self, member: Member, cause: str) -> None:
        """It did not answer. Until Dask notices that too, it must not be given the same call again."""
        member.fault, member.expires = cause, time.monotonic() + _SECOND_CHANCE

    def send(self, member: Member, parcel: Parcel) -> None:
        """Raises Gone."""
        with member.sending:
            batches: list[list[str]] = []
            room = 0
            for digest in parcel.keys() - member.has:
                if not batches or len(parcel[digest]) > room:
                    batches.append([])
                    room = PIECE
                batches[-1].append(digest)
                room -= len(parcel[digest])
            for batch in batches:
                self._link.ask(member.address, host.receive, self.run, [parcel[digest] for digest in batch])
                member.has.update(batch)

    def dismiss(self) -> None:
        for member in list(self._members.values()):
            if member.begun and not member.expires:
                try:
                    self._link.ask(member.address, host.end, self.run, timeout=_GOODBYE)
                except Gone:
                    continue  # it clears the folder itself in time

    def _present(self) -> list[Member]:
        present, now = self._link.workers(), time.monotonic()
        self._members = {
            address: member
            for address, member in self._members.items()
            if address in present and not (member.expires and now > member.expires and not member.busy)
        }
        for address in sorted(present.keys() - self._members.keys()):
            self._members[address] = member = Member(address, present[address])
            self._greet(member)
        return list(self._members.values())

    def _greet(self, member: Member) -> None:
        ask, patience = self._link.ask, self._link.patience
        try:
            if (theirs := ask(member.address, host.version, timeout=patience)) != __version__:
                member.fault = f"it has eval-harness {theirs}, and this is {__version__}"
            else:
                member.fault, member.begun = ask(member.address, host.begin, self.run, self._terms), True
        except Gone as error:
            if "No module named" in str(error):
                member.fault = f"eval-harness {__version__} is not installed there ({error})"
            else:
                self.doubt(member, str(error))

    def _offer(self, member: Member, wanted: Wanted) -> Offer:
        if not member.fault and wanted.name not in member.offers:
            try:
                self.send(member, wanted.parcel)
                member.offers[wanted.name] = self._link.ask(
                    member.address, host.offer, self.run, wanted.packed
                )
            except Gone as error:
                self.doubt(member, str(error))
        return Offer(member.fault) if member.fault else member.offers[wanted.name]


def _fault(offer: Offer, wanted: Wanted) -> str | None:
    if offer.fault or offer.version == wanted.version:
        return offer.fault
    if offer.version is None:
        return "its version cannot be read there"
    return f'it has version "{offer.version}", and this run uses "{wanted.version}"'


def none_can(wanted: Wanted, faults: list[str]) -> str:
    return f"no worker can run {wanted.name}: {'; '.join(faults) or 'all have left the cluster'}"
