"""The writer's replies: drafted cases and descriptions."""

from harness.store.store import Head
from harness.store.trials import Number, StoredUsage


class WritingHead(Head):
    """One reply of the writer. The record's body has the prompt, and its raw part the reply."""

    kind = "writings"
    travels = "when referred to"

    adapter: str
    model: str | None
    usage: StoredUsage
    seconds: Number
