"""A project with a definition of every kind, and the commands that fill its store."""

import json
import subprocess

from tests.adapters.recorded import STREAMS

AGENT = r"""
load() { printf '{"type":"skill_load","skill":"%s"}\n' "$1"; }
case $prompt in
  "Please use "*) load "${prompt##* }"; exec sleep 600 ;;
  "Take this"*) [ -d .agents/skills/knots ] && load knots ;;
  *"Do judged"*) [ "$skilled" ] && load judged ;;
  *"Do slow"*) [ "$skilled" ] && { say "GOOD so far"; hang; } ;;
  *"Do silent"*) [ "$skilled" ] && hang ;;
  *"Do flaky"*) mkdir "$LAB/failed-once" 2>/dev/null && { echo "it broke" >&2; exit 7; } ;;
  *"Do noisy"*) [ $EVAL_TRIAL = 2 ] && skilled= ;;
  *"Do failing"* | *"Do gap"*) skilled= ;;
  *"Do steered"*) [ -f AGENTS.md ] && skilled=yes ;;
  *"Do shop"*) echo more >> project/cart.txt; rm project/old.txt; printf '\377\000' > project/data.bin ;;
esac
echo '{"type":"delegate","child":"w","agent":"worker"}'
echo '{"run":"w","type":"tool_call","id":"c","name":"write","args":{"path":"out.txt","lines":1}}'
echo '{"run":"w","type":"approval","calls":["c"],"decision":"approved"}'
echo '{"run":"w","type":"tool_result","call":"c","output":"écrit","status":"ok"}'
echo '{"type":"tool_call","id":"d","name":"read","args":{}}'
echo '{"type":"usage","input_tokens":900,"output_tokens":40,"cost_usd":0.003,"model":"some-model"}'
echo made > out.txt
"""
JUDGE = r"""
case $model$prompt in gpt-x*"Does judged"*GOOD* | gpt-x*GOOD*"Does judged"*) echo "SCORE: 4"; exit ;; esac
"""
PYTHON_CHECK = """
from harness.checks import Call, NoData, Observation, Usage

def wrote(observation: Observation):
    if observation.changed != {"out.txt": "added"} or observation.read("out.txt") != "made\\n":
        return "out.txt was not made"
    return None if observation.calls[0].name == "write" and observation.usage.input_tokens == 900 else "no call"
"""
CHECKS = [
    {"run": 'echo check >> "$LAB/calls"; grep -q made out.txt'},
    {"run": 'echo check >> "$LAB/calls"; sh {root}/hidden.sh', "timeout": 300, "conditions": ["baseline"]},
    {"python": "checks.py:wrote"},
    {"called": {"tool": "write", "by": "worker", "gated": True, "args": {"lines": {"min": 1}}, "times": 1}},
    {"not_called": "smash*"},
    {"order": ["write", {"tool": "read"}]},
    {"event": {"type": "delegate", "agent": "worker", "times": {"max": 2}}},
    {"output": {"contains": "answer", "not_matches": ["^BAD"]}},
    {"file": {"path": "out.txt", "matches": "ma.e"}},
]
EVALS = {
    "skill_name": "knots",
    "evals": [
        {"id": 1, "prompt": "Tie it.", "expectations": ["Holds"], "files": ["evals/rope.txt"]},
        {"id": "b", "prompt": "Untie it.", "expected_output": "Is loose.", "must_have": ["answer"]},
    ],
    "trigger_evals": [
        {"query": "Please use knots", "should_trigger": True},
        {"query": "Boil an egg.", "should_trigger": False},
    ],
    "eval_harness": {"trials": 1},
}
OWN_TASK = """

def task_publish():
    return {"actions": ["touch published"], "task_dep": ["eval:judged"]}
"""
TRACE = [{"type": "prompt", "text": "Do elsewhere."}, {"type": "message", "text": "It was done elsewhere."}]

INGEST = ("ingest", "trace.jsonl", "claude.jsonl")
ADAPTIVE = ("run", "eval:noisy", "eval:steered", "--adaptive", "--trials", 2, "--max-trials", 5)
OTHER_AGENT = ("run", "eval:steered", "--model", "other", "--epoch", "second")
REJUDGE = ("run", "--judge-only", "latest", "--judge", "strict.yaml", "--definition", "judged")
REPEAT = ("agreement", "--repeat", 3, "--times", 2)
COLLISIONS = ("collisions", "--yes")
# The latest run is then of the whole project, so it is what a plain run would repeat.
STEPS = [
    ("run",),
    INGEST,
    ("run", "eval:silent"),  # its second hang, after which it waits
    ADAPTIVE,
    OTHER_AGENT,
    COLLISIONS,
    ("run",),
    REJUDGE,
    REPEAT,
    ("export", "latest", "bundle.tar.gz"),
]


def prepare(lab):
    lab.use_clock()
    lab.events()
    lab.versioned("1.0.0")
    lab.panel(a="claude-x", b="gpt-x")
    lab.configure(trials=1)
    lab.hook("agent", AGENT)
    lab.hook("judge", JUDGE)
    lab.write("strict.yaml", "judges: [{tool: judge, model: claude-x, name: a}, {tool: judge, model: glm-x}]")

    tasks = [
        {"name": "first", "input": "Do judged, café.", "criteria": "Does judged well.", "ideal": "Perfect."},
        {"input": "Do judged again.", "expectations": ["Is done", "Is brief"]},
    ]
    lab.define(
        "judged", tasks=tasks, trials=2, name="Judged", tags=["main"], checks=[{"skill_loaded": "judged"}]
    )
    lab.define("penalised", log_analysis={"include_in_judge": False, "penalties": {"max_tool_calls": 1}})
    lab.write("checks.py", PYTHON_CHECK)
    lab.write("hidden.sh", "echo 2 tests failed; exit 1\n")
    lab.define("checked", tasks=[{"input": "Do checked."}], checks=CHECKS)
    lab.write("fixtures/steering/rule.md", "Be brief.\n")
    lab.define(
        "steered",
        conditions={"steered": {"steering": ["rule.md"]}, "both": {"skills": ["steered"]}, "baseline": {}},
    )
    lab.define("short", conditions=None, skill="short", delta_threshold=None, threshold=4.5)
    for name in ("slow", "silent", "flaky", "noisy", "failing"):
        lab.define(name)
    lab.define("gap", known_gap="It is not written yet.")
    lab.define("scoped", adapters=["crush"])
    lab.define("misspelt", treshold=3)
    lab.activation("judged", ["Please use judged", "Take this one."], ["Leave it."])

    lab.write("shop/cart.txt", "empty\n")
    lab.write("shop/old.txt", "old\n")
    commit(lab, lab.root / "shop")
    lab.write(
        "fixtures/shop.yaml", "repo: shop\ncommit: main\ninstall: touch installed\nfiles: {in.txt: given}"
    )
    lab.define("shop", fixture="shop", checks=[{"run": "grep -q more project/cart.txt"}])

    lab.skill("knots")
    lab.write("fixtures/skills/knots/evals/evals.json", json.dumps(EVALS))
    lab.write("fixtures/skills/knots/evals/rope.txt", "rope\n")

    lab.write("trace.jsonl", "".join(json.dumps(event) + "\n" for event in TRACE))
    lab.write("claude.jsonl", (STREAMS / "claude-code/crew/stdout.jsonl").read_bytes())
    elsewhere = [{"input": prompt} for prompt in ("Do elsewhere.", "Empty the jar.")]
    lab.define("ingested", tasks=elsewhere, adapters=["codex"], checks=[{"output": {"contains": "e"}}])
    lab.write("ratings.csv", "item,judge,score\nx,a,5\nx,b,4\ny,a,2\ny,b,2\nz,a,3\nz,b,1\n")


def commit(lab, folder):
    """Make the folder a repository of one commit, whose id is the same every time."""
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    env = lab.env | dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2020-01-01T00:00:00Z")
    for words in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "start"]):
        subprocess.run([*git, *words], cwd=folder, env=env, check=True)
