"""Conversations on the embedded model, on a cluster, and from a CLI's saved session."""

import json

import pytest

from tests.checks.test_older_sessions import HEADER, asks, event, says
from tests.conversations.talking import CITY, trials, trip, words

pytestmark = pytest.mark.slow


def test_the_embedded_model_remembers_the_first_turn(lab):
    from harness.adapters.agents.local_weights import cache_folder
    from tests.test_examples import download_settings

    checks = [{"output": {"contains": "biscuit"}, "turn": 2}]
    asked = "Translate to French: The biscuit is on the table."
    task = {"input": asked, "turns": ["Repeat the English sentence."], "checks": checks}
    lab.define(tasks=[task], conditions={"plain": {}}, trials=1)
    lab.run("--adapter", "local", env=download_settings() | {"EVAL_HARNESS_MODELS": str(cache_folder())})
    assert (lab.row()["score"], len(words(trials(lab)["plain"]))) == (5, 4)


def test_a_simulated_user_and_each_turns_files_come_back_from_a_cluster(lab):
    pytest.importorskip("distributed")
    checks = [{"file": {"path": "booking.txt", "matches": r"\ALisbon\n\Z"}, "turn": 2}]
    trip(lab, user="You want Lisbon.", replies=CITY, turns=["A window seat."], checks=checks)
    assert "Calls made: 2 agent, 4 judge" in lab.run("--cluster", "local", "-n", "2").out
    assert lab.row()["with_score"] == 5 and trials(lab)["with-skill"]["head"]["user_calls"] == 1


def test_a_saved_session_is_one_trace_with_its_tokens_only_for_a_conversation(lab):
    tokens = event("token_count", info={"total_token_usage": {"input_tokens": 30, "output_tokens": 4}})
    session = [HEADER, asks("Book my trip."), says("Which city?"), asks("Lisbon"), says("Booked."), tokens]
    lines = "\n".join(map(json.dumps, session))
    trip(lab)
    assert len(lab.run("ingest", "-", "--json", stdin=lines).json["traces"]) == 2
    trip(lab, turns=["Lisbon"], checks=[{"output": {"contains": "Booked"}, "turn": 2}])
    assert len(lab.run("ingest", "-", "--json", stdin=lines).json["traces"]) == 1
    heads = [json.loads(path.read_bytes())["head"] for path in lab.records("ingested")]
    assert [head["usage"][:2] for head in heads if head.get("turns") == 2] == [[30, 4]]
    assert lab.run("replay", "--json").json["summary"]["passed"] == 1
