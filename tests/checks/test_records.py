"""Records' heads: whatever a run can write is read back as it was, or it would be paid for again."""

import json

from harness.store import records
from harness.store.failures import FailureOnTrial, TrialFailure, find_failures, save_failure
from harness.store.judgments import JudgmentHead, find_absence, save_absence
from harness.store.setups import SetupManifest
from harness.store.store import Store, address
from harness.store.trials import Origin, TrialHead, TrialInputs, find_trial, save_trial, trial_key
from harness.trace.observation import Usage, observe
from harness.trace.tree import build_tree

ODD = "half a pair \ud83d, a stray byte \udcff and a null \0"


def inputs(text="text", **fields):
    return TrialInputs(
        **{
            "key": trial_key("f", 1, "1.0"),
            "family": "f",
            "number": 1,
            "prompt": text,
            "skills": [text],
            "steering": [text],
            "stop_on": [],
            "adapter": text,
            "tool": "0" * 40,
            "tool_version": "1.0",
            "model": None,
            "epoch": text,
            "timeout": 60,
            "origin": Origin(definition=text, condition=text, treatment=True),
            "setup": "1" * 40,
            **fields,
        }
    )


def saved(store, events, changes=(), given=None):
    """A finished trial with these events, in the store."""
    trace = observe(build_tree(events))
    return save_trial(
        store, given or inputs(), trace, changes, ending="finished", seconds=0, sees=[], offered=(), raw=""
    )


def test_odd_text_and_numbers_come_back_as_they_were(tmp_path):
    events = [
        {"type": "skill_load", "skill": ODD},
        {"type": "usage", "input_tokens": 1.5, "output_tokens": 2**62, "cost_usd": 0, "model": ODD},
        {"type": "usage", "output_tokens": 2**62},
    ]
    trial = saved(Store(tmp_path), events, given=inputs(ODD, tool_version=None))
    head = find_trial(Store(tmp_path), [trial.key], 60).head
    assert head == trial.head
    assert (head.prompt, head.loaded, head.reported_model) == (ODD, [ODD], ODD)
    assert repr((head.usage, head.timeout, head.seconds)) == repr((Usage(1.5, 2**63, 0), 60, 0))
    assert "redacted" not in records.part((tmp_path / trial.record.address).read_bytes(), "head")


def test_failures_come_back_as_those_of_a_trial_or_of_work_on_one(tmp_path):
    of_trial = TrialFailure(**dict(inputs()), cause=ODD, hung=True)
    on_trial = FailureOnTrial(key=of_trial.key, trial="t", adapter="a", model=None, cause=ODD)
    written = [save_failure(Store(tmp_path), head, None).head for head in (of_trial, on_trial)]
    assert [record.head for record in find_failures(Store(tmp_path), of_trial.key)] == written


def test_a_head_of_the_wrong_shape_is_a_damaged_record(tmp_path):
    trial = saved(Store(tmp_path), [{"type": "message", "text": "hi"}])
    path = tmp_path / trial.record.address
    path.write_bytes(records.seal(records.part(path.read_bytes(), "head") | {"calls": "3"}))
    store = Store(tmp_path, "store")
    assert find_trial(store, [trial.key], 60) is None
    assert list(store.damaged.values()) == [
        f'store/{trial.record.address} is damaged: it has no usable "calls"'
    ]


def test_an_absence_holds_for_one_judge_and_one_attempt(tmp_path):
    store = Store(tmp_path / "one")
    trial = saved(store, [{"type": "message", "text": "hi"}])
    other = saved(Store(tmp_path / "other"), [{"type": "message", "text": "another attempt"}])
    save_absence(store, trial, "a", "no key")
    save_absence(store, trial, "a", "another cause")
    assert find_absence(Store(store.root), trial, "a").head.cause == "no key"
    assert not find_absence(store, trial, "b")
    assert not find_absence(store, other, "a")


def test_the_first_sound_record_stays_and_a_damaged_one_is_put_aside(tmp_path):
    first = saved(Store(tmp_path), [{"type": "message", "text": "first"}])
    path = tmp_path / first.record.address
    written = path.read_bytes()
    assert saved(Store(tmp_path), [{"type": "message", "text": "second"}]).load()[0].answer == "first"
    assert path.read_bytes() == written
    path.write_bytes(written[:-9])
    assert saved(Store(tmp_path), [{"type": "message", "text": "third"}]).load()[0].answer == "third"
    assert [kept.read_bytes() for kept in tmp_path.glob("damaged/*")] == [written[:-9]]


def test_the_oddest_heads_that_the_last_release_could_write_are_sound(tmp_path):
    usage = [2**64, 0.5, None]
    trial = saved(Store(tmp_path), [{"type": "message", "text": "hi"}])
    odd_trial = records.part(trial.record.store.verified(trial.record.address), "head") | {
        "usage": usage,
        "timeout": float("inf"),
        "seconds": 1e-9,
        "offered": None,
        "missing": [ODD],
    }
    odd_judgment = {
        "key": trial.key,
        "trial": trial.key,
        "read": trial.digest,
        "judge": ODD,
        "adapter": ODD,
        "model": None,
        "score": 1,
        "reason": ODD * 1000,
        "expectations": [None, {"met": False, "evidence": ODD}],
        "usage": usage,
        "seconds": 0,
        "reported_model": None,
    }
    for kind, fields in ((TrialHead, odd_trial), (JudgmentHead, odd_judgment)):
        Store(tmp_path).put(address(kind.kind, trial.key), records.seal(fields))
        head = Store(tmp_path).find(kind, trial.key).head
        assert records.seal(head.model_dump(exclude_unset=True)) == records.seal(fields)


def test_a_setup_may_list_a_file_whose_name_is_not_text(tmp_path):
    store, blob = Store(tmp_path), "0" * 40
    listed = {"files": {"stray-\udcff": [blob, True]}, "appended": {}, "git": False}
    manifest = SetupManifest.load(store, store.put_blob(json.dumps(listed).encode()))
    assert manifest.files == {"stray-\udcff": (blob, True)}
