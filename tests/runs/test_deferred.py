import json

from tests.runs.free import free

LEDGER = "docs/development/deferred-runs.md"


def record(lab, day, *rows):
    lines = [dict(zip(("id", "adapter", "status", "reason"), row, strict=False)) for row in rows]
    lab.write(
        f"results/2030-01-{day:02}T00-00-00Z/scores.jsonl", "".join(json.dumps(x) + "\n" for x in lines)
    )


def test_a_skip_is_owed_until_its_adapter_gives_a_verdict(lab):
    lab.adapter("other", command=["sh", "{root}/agent.sh"])
    lab.define(trials=1, adapters=["other"])
    lab.run(code=2)
    assert "needs adapter: other" in free(lab, "deferred").out
    assert not (lab.root / LEDGER).exists()
    free(lab, "deferred", "--update")
    owed = f"| one | other | needs adapter: other | {lab.latest.name[:10]} |"
    assert (
        (lab.root / LEDGER).read_text().endswith(f"| Filled |\n| --- | --- | --- | --- | --- |\n{owed}  |\n")
    )
    lab.run("--adapter", "other")
    assert "No run is owed" in free(lab, "deferred", "--update").out
    assert (
        (lab.root / LEDGER)
        .read_text()
        .endswith(f"{owed} {lab.latest.name[:10]}: PASS in {lab.latest.name} |\n")
    )


def test_only_a_verdict_settles_a_debt_and_lost_access_needs_a_later_one(lab):
    lab.write("definitions/retired/gone.yaml", "id: gone\n")
    record(lab, 1, ("early", "crush", "FAIL"), ("locked", "codex", "PASS"))
    needs = [(name, "kiro-cli", "SKIP", "needs adapter: agy, crush") for name in ("early", "erred", "gone")]
    record(lab, 2, *needs, ("locked", "codex", "SKIP", "no access"), ("later", "codex", "SKIP", "no access"))
    record(
        lab, 3, ("erred", "crush", "ERROR"), ("later", "codex", "PASS"), ("locked", "crush", "PASS"), needs[1]
    )
    owed = {
        debt["id"]: (debt["adapters"], debt["since"]) for debt in free(lab, "deferred", "--json").json["owed"]
    }
    assert owed == {"erred": (["agy", "crush"], "2030-01-02"), "locked": (["codex"], "2030-01-02")}
    assert [debt["id"] for debt in free(lab, "deferred", "latest", "--json").json["owed"]] == ["erred"]
    free(lab, "deferred", "no-such-run", code=3)


def test_a_skill_that_an_agent_never_loads_is_not_owed_a_run_under_it(lab):
    row = {"id": "manual", "adapter": "claude-code", "status": "SKIP", "skipped_for": "adapter"}
    lab.write("results/2030-01-01T00-00-00Z/scores.jsonl", json.dumps(row | {"reason": "it is manual-only"}))
    assert free(lab, "deferred", "--json").json["owed"] == []


def test_a_ledger_that_people_wrote_keeps_every_other_byte(lab):
    text = """\ufeff# Owed

| Def (id) | Required adapter | Reason | Notes | Owed since | Filled |
|:--|---|---|---|---|---|
| Vision (`ran`)   | `crush` | images \\| video | keep | 2030-01-02 |%s|
| too-early | crush | by hand | | 2030-01-02 | — |
| by-hand | crush | needs adapter: crush | | 2029-01-01 | on the laptop |
%s
Prose below.
""".replace("\n", "\r\n")
    ledger = lab.write(LEDGER, (text % (" — ", "")).encode())
    record(lab, 1, ("too-early", "crush", "PASS"), ("by-hand", "codex", "SKIP", "needs adapter: crush"))
    record(lab, 3, ("ran", "crush", "FAIL"), ("new", "codex", "SKIP", "no access: a|b\n<b>"))
    added = "| new | codex | no access: a\\|b &lt;b> |  | 2030-01-03 |  |\r\n"
    for _ in range(2):
        assert [debt["id"] for debt in free(lab, "deferred", "--update", "--json").json["owed"]] == [
            "too-early",
            "new",
        ]
        assert ledger.read_bytes() == (text % (" 2030-01-03: FAIL in 2030-01-03T00-00-00Z ", added)).encode()


def test_lost_access_that_a_person_made_good_is_owed_again_only_after_another_skip(lab):
    record(lab, 1, ("one", "codex", "SKIP", "no access"))
    free(lab, "deferred", "--update")
    ledger = lab.root / LEDGER
    ledger.write_text(ledger.read_text().replace("|  |", "| on the laptop |"))
    assert free(lab, "deferred", "--json").json["owed"] == []
    record(lab, 2, ("one", "codex", "SKIP", "no access"))
    assert [debt["since"] for debt in free(lab, "deferred", "--json").json["added"]] == ["2030-01-02"]
