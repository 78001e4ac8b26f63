"""The floor: the same calls from a bare thread pool, with nothing stored. Usage: pool.py DEFINITIONS"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor


def call(script, prompt):
    return subprocess.run(["sh", script], input=prompt, capture_output=True, text=True, check=True).stdout


def trial(number):
    answer = call("agent.sh", f"Do task {number}.")
    return [call("judge.sh", f"Grade this: {answer}") for _ in range(3)]


with ThreadPoolExecutor(4) as pool:
    list(pool.map(trial, range(int(sys.argv[1]) * 18)))
