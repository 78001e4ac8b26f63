import json

import pytest

from harness import limits
from harness.trace.formats import atif
from harness.trace.tree import TraceError
from tests.adapters.mutations import fuzz
from tests.adapters.scripted_cli import seen


def trajectory(name, *steps, **more):
    return {
        "schema_version": "ATIF-v1.7",
        "agent": {"name": name, "model_name": "m"},
        "steps": [*steps],
        **more,
    }


def says(words, tokens=None, source="agent", **more):
    return {"source": source, "message": words, "metrics": {"prompt_tokens": tokens}, **more}


def uses(tool, args=None, **result):
    call = {"tool_call_id": "c", "function_name": tool, "arguments": args or {}}
    return says("", tool_calls=[call], observation={"results": [{"source_call_id": "c", **result}]})


def delegates(**ref):
    return uses("task", subagent_trajectory_ref=[ref])


def ingest(folder, files):
    for name, document in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(document))
    root = folder / next(iter(files))
    return seen(atif.to_events([json.loads(path.read_text()) for path in [root, *atif.companions(root)]]))


LEAF = trajectory("leaf", uses("Skill", {"skill": "jar"}), says("Leaf.", 1), trajectory_id="t")
MIDDLE = trajectory("middle", delegates(trajectory_id="t"), trajectory_id="t", subagent_trajectories=[LEAF])
ROOT = trajectory(
    "lead",
    says("Be good.", source="system"),
    says([{"type": "text", "text": "Empty it."}, {"type": "image", "source": {}}], source="user"),
    uses("bash", {"command": "ls"}, content="jar"),
    delegates(trajectory_id="t"),
    uses("read_file", {"path": "skills/gone/SKILL.md"}, extra={"is_error": True}),
    says("Done.", 10, model_name="m-2"),
    subagent_trajectories=[MIDDLE],
    final_metrics={"total_prompt_tokens": 10, "total_cost_usd": 0.5},
)


def test_embedded_sub_agents_nest_although_every_id_repeats():
    trial = seen(atif.to_events([ROOT]))
    assert (trial.prompt, trial.answer, trial.model, trial.skills) == ("Empty it.", "Done.", "m-2", ("jar",))
    assert [(call.name, call.by, call.status) for call in trial.calls] == [
        ("bash", "root", "ok"),
        ("task", "root", "ok"),
        ("task", "middle", "ok"),
        ("Skill", "leaf", "ok"),
        ("read_file", "root", "error"),
    ]
    assert tuple(trial.usage) == (11, None, 0.5)


def test_final_figures_that_include_sub_agents_are_not_added_to_them():
    assert (
        seen(atif.to_events([{**ROOT, "final_metrics": {"total_prompt_tokens": 11}}])).usage.input_tokens
        == 11
    )


def test_sub_agents_and_continuations_in_other_files(tmp_path):
    steps = delegates(trajectory_path="sub/a.json"), delegates(trajectory_path="/logs/agent/b.json")
    trial = ingest(
        tmp_path,
        {
            "t.json": trajectory("lead", *steps, continued_trajectory_ref="t2.json"),
            "sub/a.json": trajectory("a", delegates(trajectory_path="deep.json")),
            "sub/deep.json": trajectory("deep", uses("dig")),
            "b.json": trajectory("b", uses("bake")),
            "t2.json": trajectory("lead", {**steps[0], "is_copied_context": True}, says("Done.")),
        },
    )
    assert [call.by for call in trial.calls] == ["root", "a", "deep", "root", "b"]
    assert (trial.answer, trial.missing) == ("Done.", ())


def test_a_missing_file_is_a_missing_child_and_takes_no_siblings_place(tmp_path):
    steps = [delegates(session_id=name, trajectory_path=f"{name}.json") for name in "ab"]
    files = {"t.json": trajectory("lead", *steps), "b.json": trajectory("b", uses("bake"), session_id="b")}
    trial = ingest(tmp_path, files)
    assert (trial.missing, trial.agents["subagent-2"]) == (("subagent-1",), "b")


@pytest.mark.parametrize(
    "name", ["../other.json", "t.json", "s3://bucket/x.json", "\0", "x" * 9000, "\ud800"]
)
def test_references_never_lead_out_of_the_folder_or_in_circles(tmp_path, name):
    files = {"run/t.json": trajectory("lead", delegates(trajectory_path=name)), "other.json": LEAF}
    assert ingest(tmp_path, files).missing == ("subagent-1",)


def test_an_embedded_sub_agent_that_no_step_names_still_counts():
    assert seen(atif.to_events([trajectory("lead", says("Hi"), subagent_trajectories=[LEAF])])).skills == (
        "jar",
    )


def test_a_result_without_a_call_id_answers_the_steps_call():
    step = uses("bash", source_call_id=None, content="screen")
    assert seen(atif.to_events([trajectory("lead", step)])).calls[0].output == "screen"


@pytest.mark.parametrize(
    ("records", "cause"),
    [
        ([{"steps": []}], "schema_version"),
        ([trajectory("lead", says("Hi", source="user"))], "no step by the agent"),
        ([trajectory("lead", says("Hi", source="tool"))], "source"),
        ([trajectory("lead", says("Hi", "many"))], "not a number"),
        ([trajectory("lead", says("Hi"), continued_trajectory_ref="t2.json")], "continues in t2.json"),
        ([ROOT, ROOT], "second trajectory"),
    ],
)
def test_what_is_not_a_whole_trajectory_is_refused(records, cause):
    with pytest.raises(TraceError, match=cause):
        atif.to_events(records)


def test_nesting_has_a_limit():
    document = LEAF
    for _ in range(limits.TRACE_DEPTH + 1):
        document = {**MIDDLE, "subagent_trajectories": [document]}
    with pytest.raises(TraceError, match="nest deeper"):
        atif.to_events([document])


def test_damaged_records():
    split = [trajectory("lead", delegates(trajectory_path="a"), continued_trajectory_ref="b"), LEAF, ROOT]
    assert fuzz(atif, [ROOT], split) == {"read", "refused"}
