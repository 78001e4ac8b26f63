"""Measure `tune`'s split, search and confirmation on simulated agents, for the table in docs/statistics.md.

python -m tests.benchmarks.tune [--runs N] [--seed N]
"""

import argparse
import random
from typing import NamedTuple

from harness.experiments.tuning import confirmation
from harness.experiments.tuning.prompts import Prompt, split
from harness.experiments.tuning.search import best_of, search

CANDIDATES = 5


class Scenario(NamedTuple):
    name: str
    prompts: int
    shares: tuple  # of right trials: the original's, and then each candidate's
    tries: int = 1  # runs with fresh trials and candidates, until one says `improved`
    near_misses: float | None = None  # the share of right trials on those, if no description changes it


EQUAL, GAIN = (0.78,) * 6, (0.4,) + (0.9,) * 5
SCENARIOS = (
    Scenario("All equal, at 78%", 20, EQUAL),
    Scenario("All equal, at 78%", 40, EQUAL),
    Scenario("All equal, at 50%", 200, (0.5,) * 6),
    Scenario("All equal, at 50%, tried ten times", 40, (0.5,) * 6, tries=10),
    Scenario("From 40% to 90%", 40, GAIN),
    Scenario("The same, by one candidate of the five", 40, (0.4, 0.4, 0.4, 0.9, 0.4, 0.4)),
    Scenario("The same, only on the prompts that should load", 40, GAIN, near_misses=0.9),
    Scenario("From 40% to 90%", 20, GAIN),
    Scenario("From 70% to 90%", 40, (0.7,) + (0.9,) * 5),
)


class SimulatedBench:
    """An agent that is right by chance in each trial or, if `steady`, always or never on each prompt."""

    def __init__(self, rng, scenario, steady):
        self.rng, self.scenario, self.steady = rng, scenario, steady
        self.trials, self.habits = {}, {}

    def measure(self, description, prompts, trials):
        return {one: [self._trial(description, one, number) for number in range(trials)] for one in prompts}

    def _trial(self, description, prompt, number):
        share = (not prompt.should_load and self.scenario.near_misses) or self.scenario.shares[
            int(description)
        ]
        habit = self.habits.setdefault((description, prompt), self.rng.random() < share)
        return self.trials.setdefault(
            (description, prompt, number), habit if self.steady else self.rng.random() < share
        )

    def rewrite(self, attempts):
        return str(len(attempts))


def tuned(rng, scenario, steady):
    """Whether any try says `improved`, and the agent calls of the last."""
    prompts = [Prompt(f"{rng.random()}", number % 2 == 0) for number in range(scenario.prompts)]
    sides, looks, habits = split(prompts, {}, ""), 0, {}
    for _ in range(scenario.tries):
        bench = SimulatedBench(rng, scenario, steady)
        bench.habits = habits = {key: habit for key, habit in habits.items() if key[0] == "0"}
        winner = best_of(list(search(bench, "0", sides.search, CANDIDATES))).description
        if winner != "0":
            looks += 1
            before, after = (
                bench.measure(one, sides.kept_back, confirmation.TRIALS) for one in ("0", winner)
            )
            if confirmation.confirm(before, after, looks).improved:
                return True, len(bench.trials)
    return False, len(bench.trials)


def measure(scenario, steady, runs, seed):
    """How often it says `improved`, and its mean and its most agent calls."""
    rng = random.Random(seed)
    improved, calls = zip(*(tuned(rng, scenario, steady) for _ in range(runs)), strict=True)
    return sum(improved) / runs, sum(calls) / runs, max(calls)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for scenario in SCENARIOS:
        noisy, steady = (measure(scenario, one, options.runs, options.seed) for one in (False, True))
        calls = f"{(noisy[1] + steady[1]) / 2:.0f} / {max(noisy[2], steady[2])}"
        print(
            f"| {scenario.name} | {scenario.prompts} | {noisy[0]:.1%} | {steady[0]:.1%} | {calls} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
