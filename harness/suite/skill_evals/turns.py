"""The conversation of a case in an evals file: its "turns" or "messages", and our own keys."""

from typing import Any, NamedTuple

from pydantic import ValidationError

from harness.suite.conversation import Conversation
from harness.suite.schema import ConversationFile
from harness.suite.skill_evals.criteria import Pair, first_key, is_blank, is_known, listed, plain_keys

TURN_KEYS = ("turns", "messages", "follow_ups", "followups", "follow_up_prompts")
KEYS = (*TURN_KEYS, "replies", "max_turns")
_WORDS = ("prompt", "user", "content", "input", "message", "text", "query", "user_message", "say")
_LABELS = ("role", "turn", "id", "name", "index")


class Turns(NamedTuple):
    prompt: str
    conversation: Conversation | None
    criteria: list[Pair]  # those of single turns, each under a key that names its turn
    unread: list[str]


def read_turns(prompt: str, keys: dict[str, Any]) -> Turns:
    """A case's messages. Without a `prompt`, the first is that. Raises ValueError, with words that follow "task N"."""
    said, criteria, unread = [prompt] if prompt else [], [], []
    for key in (key for key in TURN_KEYS if key in keys):
        for position, entry in enumerate(listed(keys[key])):
            turn = plain_keys(entry) if isinstance(entry, dict) else {"prompt": entry}
            if (role := turn.get("role", "user")) not in ("user", "human"):
                raise ValueError(f'has a message of the {role} in "{key}". Only the user\'s can be sent.')
            if not (words := first_key(turn, _WORDS)):
                raise ValueError(f'has an entry in "{key}" that is neither text nor {{"prompt": TEXT}}.')
            if position or said != [turn[words]]:  # some files give the prompt once more
                said.append(turn[words])
            rest = {name: x for name, x in turn.items() if name not in (words, *_LABELS) and not is_blank(x)}
            criteria += [(f"in_turn_{len(said)}", listed(x)) for name, x in rest.items() if _is_wanted(name)]
            unread += [f"{key}.{name}" for name in rest if not _is_wanted(name)]
    if not (said[1:] or "replies" in keys):
        return Turns(said[0] if said else "", None, criteria, [*unread, *keys.keys() & {"max_turns"}])
    try:
        own = {key: keys[key] for key in ("replies", "max_turns") if key in keys}
        conversation = ConversationFile.model_validate({"turns": said[1:], **own}).conversation
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "max_turns"
        raise ValueError(f'has a bad "{place}": {fault["msg"].removeprefix("Value error, ")}.') from None
    return Turns(said[0] if said else "", conversation, criteria, unread)


def _is_wanted(key: str) -> bool:
    """Whether a key of one turn says what the agent should do there, so that judges can be shown it as it is."""
    return is_known(key) and not key.startswith(("must_", "forbidden_", "failure_"))
