"""The workload for inspect-ai. `eval_set` skips finished tasks, which makes its second run the no-op."""

from inspect_ai import Task, eval_set
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.solver import solver
from inspect_ai.util import subprocess


@solver
def agent():
    async def solve(state, generate):
        state.output.completion = (await subprocess(["sh", "agent.sh"], input=state.input_text)).stdout
        return state

    return solve


@scorer(metrics=[mean()])
def judge():
    async def score(state, target):
        reply = await subprocess(["sh", "judge.sh"], input=f"Grade this: {state.output.completion}")
        return Score(value=int(reply.stdout.split()[1]))

    return score


tasks = [
    Task(
        name=f"d{number}-{condition}",
        dataset=[Sample(input=f"Do d{number} {task}.") for task in range(3)],
        solver=agent(),
        scorer=[judge() for _ in range(3)],
        epochs=3,
    )
    for number in range(10)
    for condition in ("with-skill", "baseline")
]
done, _ = eval_set(
    tasks, log_dir="logs", model="mockllm/model", max_subprocesses=4, max_tasks=4, display="none"
)
raise SystemExit(not done)
