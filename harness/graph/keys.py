"""What a trial's key is made of. The planner, replay and gc all ask here."""

from harness.graph.tools import Endpoint
from harness.hashing import digest
from harness.suite.model import Condition, Definition, Fixture
from harness.suite.settings import Settings
from harness.workspace.fixtures import fixture_digest


def trial_family(
    settings: Settings,
    agent: Endpoint,
    prompt: str,
    fixture: Fixture | None,
    condition: Condition,
    stop_on: tuple[str, ...],
) -> str:
    """The digest of all that the agent can see. With a trial's index and the tool's version, it gives the key.

    What is empty stays out, so a part that is added later changes no key that does not use it.
    """
    named = agent.tool.adapter.shows_steering_names
    parts = {
        "prompt": prompt,
        "fixture": fixture and (fixture.repo or fixture.install or fixture.files) and fixture_digest(fixture),
        "skills": {skill.name: skill.digest for skill in condition.skills},
        "steering": [[name if named else "", text] for name, text in condition.steering],
        "adapter": agent.tool.digest,
        "model": agent.model,
        "epoch": settings.epoch,
        "sandbox": settings.sandbox != "none" and [settings.sandbox, settings.sandbox_network],
        "stop_on": sorted(stop_on),
    }
    return digest({name: part for name, part in parts.items() if part})


def stop_on_of(definition: Definition) -> tuple[str, ...]:
    """The skills whose loading ends a trial of this definition, since that is all that activation asks."""
    return (definition.skill or "",) if definition.kind == "activation" else ()
