"""A vote: one judge's PASS or FAIL on one model grader, for one attempt of a trial."""

from harness.store.judgments import OfAttempt
from harness.store.store import Digest, Store, blob_address
from harness.store.trials import Number, StoredUsage


class VoteHead(OfAttempt):
    kind = "votes"

    judge: str
    adapter: str
    model: str | None
    passed: bool | None  # None where the judge could not tell
    reason: str | None
    is_cut: bool  # the judge had no room for all of the work
    usage: StoredUsage
    seconds: Number
    ballot: Digest | None = None  # the blob of the judge's prompt

    def references(self, store: Store) -> list[str]:
        return [blob_address(self.ballot)] if self.ballot else []
