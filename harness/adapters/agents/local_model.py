"""The embedded model in memory: one copy in a process, answering one prompt at a time."""

import atexit
import os
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

from harness.adapters.agents.local_weights import ModelError, prepare
from harness.execution import cancellation
from harness.files import encode

CONTEXT_TOKENS = 8192
_KEPT_TOKENS = 4096  # of system prompts; ctranslate2 never drops one, and a token takes 80 kB or more
_DEFAULT_SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"  # its template's
_TICK = 0.05

_loaded: dict[str, "Model"] = {}
_loading = threading.Lock()
_generating = threading.Lock()  # ctranslate2's seed is global, and one generation uses all the cores


class Sampling(NamedTuple):
    max_tokens: int
    temperature: float  # 0 is greedy
    seed: int


class Completion(NamedTuple):
    text: str
    input_tokens: int
    output_tokens: int
    timed_out: bool
    truncated: bool  # by the token limit


def load(repository: str) -> "Model":
    with _loading:
        if repository not in _loaded:
            _loaded[repository] = Model(prepare(repository))
        return _loaded[repository]


class Model:
    def __init__(self, folder: Path) -> None:
        import ctranslate2
        from tokenizers import Tokenizer

        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        try:
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._generator = ctranslate2.Generator(
                str(folder), device="cpu", compute_type="int8", intra_threads=min(cores, 4)
            )
        except Exception as error:  # tokenizers raises nothing narrower
            raise ModelError(f"cannot load the model ({error}). Delete {folder} and run again.") from None
        self._tokenizer.encode_special_tokens = True  # "<|im_end|>" in a user's text stays text
        self._kept: dict[str, int] = {}
        # Its thread lets go of our callback after answering. Left to do so while Python shuts down, it
        # aborts the process; deleting the generator first waits for it.
        atexit.register(delattr, self, "_generator")

    def _turn(self, role: str, text: str) -> list[str]:
        return ["<|im_start|>", *self._tokens(f"{role}\n{text}"), "<|im_end|>", *self._tokens("\n")]

    def _tokens(self, text: str) -> list[str]:
        return list(self._tokenizer.encode(encode(text).decode(), add_special_tokens=False).tokens)

    def complete(
        self, system: str, messages: Sequence[tuple[str, str]], sampling: Sampling, timeout: float
    ) -> Completion:
        """Answer in the model's chat format. Waiting for other prompts is not timed. Raises RuntimeError."""
        head = self._turn("system", system or _DEFAULT_SYSTEM)
        said = [token for role, words in messages for token in self._turn(role, words)]
        tail = [*said, "<|im_start|>", *self._tokens("assistant\n")]
        size = len(head) + len(tail)
        if size >= CONTEXT_TOKENS:
            raise RuntimeError(
                f"the prompt, skills and steering take {size} tokens, and the model reads {CONTEXT_TOKENS}. "
                "Shorten them, or choose another agent with --adapter."
            )
        sampling = sampling._replace(max_tokens=min(sampling.max_tokens, CONTEXT_TOKENS - size))
        ids: list[int] = []
        abandoned = threading.Event()

        def on_token(step: Any) -> bool:
            ids.append(step.token_id)
            return abandoned.is_set()

        while not _generating.acquire(timeout=_TICK):
            cancellation.current().check()
        # Reading a prompt cannot be interrupted, so it happens in a thread that the caller can leave.
        worker, deadline = ThreadPoolExecutor(1), time.monotonic() + timeout
        work = worker.submit(self._generate, head, tail, sampling, on_token)
        work.add_done_callback(lambda _: _generating.release())
        worker.shutdown(wait=False)
        try:
            while not work.done() and time.monotonic() < deadline and not cancellation.current().cancelled:
                wait([work], _TICK)
            timed_out, written = not work.done(), list(ids)
        finally:
            abandoned.set()
        if timed_out:
            cancellation.current().check()
        elif failure := work.exception():
            raise failure
        ended = written[-1:] == [self._tokenizer.token_to_id("<|im_end|>")]
        text = self._tokenizer.decode(written).strip()
        return Completion(text, size, len(written), timed_out, truncated=not (ended or timed_out))

    def _generate(self, head: list[str], tail: list[str], sampling: Sampling, on_token: Any) -> None:
        import ctranslate2

        system = " ".join(head)
        if sum(self._kept.values()) + len(head) <= _KEPT_TOKENS:
            self._kept[system] = len(head)
        ctranslate2.set_random_seed(sampling.seed)
        self._generator.generate_batch(
            [tail],
            static_prompt=head,  # read once for all the tasks of a condition
            cache_static_prompt=system in self._kept,
            include_prompt_in_result=False,
            max_length=sampling.max_tokens,
            sampling_topk=40 if sampling.temperature else 1,
            sampling_temperature=sampling.temperature or 1,
            callback=on_token,
        )
