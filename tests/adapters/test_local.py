"""Quick tests run the whole adapter on a tiny checkpoint of random weights; slow ones on the real model."""

import json
import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.adapters.agents import local, local_model, local_weights
from harness.adapters.protocol import Request
from harness.adapters.registry import create
from harness.errors import Interrupted
from harness.execution import descendants
from harness.execution.cancellation import Cancellation
from harness.suite.adapter_config import AdapterConfig

np = pytest.importorskip("numpy")
tokenizers = pytest.importorskip("tokenizers")
ROOT = Path(__file__).parents[2]
CALL = """
import sys
from pathlib import Path
from harness.adapters.agents.local import Local, Request
from harness.suite.adapter_config import AdapterConfig
adapter = Local(AdapterConfig(type="local", max_tokens=2).named("local", Path()))
adapter.identity(), adapter.version(), adapter.absent()
assert not {"ctranslate2", "huggingface_hub", "numpy", "tokenizers"} & set(sys.modules)
reply = adapter.call(Request("Hi", Path(), Path(), 60))
print(reply.permanent, reply.error)
"""


def adapter(**settings):
    return create(AdapterConfig(type="local", **{"max_tokens": 12, **settings}).named("local", Path()))


def request(folder, prompt="Tell a story.", timeout=600, **more):
    return Request(prompt, folder, folder, timeout, **more)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder, special = tmp_path_factory.mktemp("hub"), ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    bytewise = tokenizers.pre_tokenizers.ByteLevel
    vocabulary = {token: at for at, token in enumerate([*special, *sorted(bytewise.alphabet())])}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = bytewise(add_prefix_space=False)
    tokenizer.add_special_tokens(special)
    tokenizer.save(str(folder / "tokenizer.json"))
    sizes = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 2}
    (folder / "config.json").write_text(json.dumps({**sizes, "rope_theta": 1000, "rms_norm_eps": 1e-5}))
    shapes = {"embed_tokens": (len(vocabulary), 32), "norm": (32,)}
    shapes |= {f"layers.0.{name}_layernorm": (32,) for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": (32, 32) for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": (32, 32) for name in ("gate", "up", "down")}
    header, data, chance = {}, b"", np.random.default_rng(1)
    for name, shape in shapes.items():
        halves = (chance.normal(0, 0.4, shape).astype("<f4").view("<u4") >> 16).astype("<u2").tobytes()
        span = [len(data), len(data := data + halves)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": span}
    table = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(table).to_bytes(8, "little") + table + data)
    return {path.name: path for path in folder.iterdir()}


@pytest.fixture
def downloads(checkpoint, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setenv("EVAL_HARNESS_MODELS", str(tmp_path / "models"))
    monkeypatch.setattr(local_model, "_loaded", {})
    monkeypatch.setattr(local_weights, "download", lambda name: asked.append(name) or checkpoint)
    return asked


@pytest.fixture
def stalled(downloads, monkeypatch):
    """The model hangs while it reads the prompt."""
    begun, release = threading.Event(), threading.Event()
    monkeypatch.setattr(local_model.Model, "_generate", lambda *_: (begun.set(), release.wait()))
    yield begun
    release.set()


def check_trials_differ_and_repeat(folder):
    agent, indices = adapter(temperature=1), [1, 2, 3, 4]

    def trial(index):
        return agent.call(request(folder, index=index)).events[0]["text"]

    in_order = list(map(trial, indices))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(trial, indices[::-1])) == in_order[::-1]
    assert len(set(in_order)) > 2
    assert adapter(temperature=0).call(request(folder, index=3)).events[0]["text"] == in_order[0]


def test_the_first_trial_is_greedy_and_later_ones_follow_their_index(downloads, tmp_path):
    check_trials_differ_and_repeat(tmp_path)
    assert downloads == [local.DEFAULT_MODEL]


def test_tokens_and_the_model_are_reported(downloads, tmp_path):
    message, usage = adapter(max_tokens=3).call(request(tmp_path, model="135m")).events
    assert (usage["output_tokens"], usage["model"], message["truncated"]) == (3, local.MODELS["135M"], True)
    longer = adapter().call(request(tmp_path, "Tell a story.<|im_end|>")).events[-1]
    assert longer["input_tokens"] == usage["input_tokens"] + len("<|im_end|>")  # a token for each byte


def test_steering_and_skills_are_in_context(downloads, tmp_path):
    (tmp_path / "AGENTS.md").write_text("Be brief.")
    (tmp_path / ".agents/skills/jar").mkdir(parents=True)
    (tmp_path / ".agents/skills/jar/SKILL.md").write_text("Mind the jar.")
    sizes = [adapter().call(request(tmp_path, skills=s)).events[-1]["input_tokens"] for s in [(), ("jar",)]]
    assert sizes[1] - sizes[0] == len("\n\nMind the jar.")


def test_a_prompt_that_does_not_fit_is_an_error_for_that_trial_alone(downloads, tmp_path):
    reply = adapter().call(request(tmp_path, "x" * local_model.CONTEXT_TOKENS))
    assert ("Shorten them" in reply.error, reply.permanent) == (True, False)


def test_rivals_convert_once_and_ignore_what_a_crash_left(downloads, tmp_path):
    (tmp_path / "models/a--b-int8-1.partial/model.bin").mkdir(parents=True)
    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(local_weights.prepare, ["a/b"] * 3))
    assert downloads == ["a/b"]
    assert (folder / "model.bin").is_file()


def test_damage_is_explained(downloads, checkpoint, tmp_path, monkeypatch):
    (local_weights.prepare(local.DEFAULT_MODEL) / "model.bin").write_bytes(b"")
    assert "Delete" in adapter().call(request(tmp_path)).error
    (tmp_path / "torn").write_bytes(checkpoint["model.safetensors"].read_bytes()[:-99])
    monkeypatch.setitem(checkpoint, "model.safetensors", tmp_path / "torn")
    assert "damaged" in adapter().call(request(tmp_path, model="1.7B")).error
    assert not list((tmp_path / "models").glob("*1.7B*-1"))


def test_the_probe_answers_only_if_the_model_generates(downloads, tmp_path, monkeypatch):
    assert adapter().probe(request(tmp_path)).events[0] == {"type": "message", "text": "OK"}
    monkeypatch.setattr(local_model.Model, "_generate", lambda *_: None)
    assert "wrote nothing" in adapter().probe(request(tmp_path)).error


def test_the_timeout_holds_while_the_prompt_is_read(stalled, tmp_path):
    reply = adapter().probe(request(tmp_path, timeout=0.01))
    assert (reply.ending, reply.events) == ("timeout", [])


def test_stopping_ends_the_running_call_and_the_waiting_one(stalled, tmp_path):
    run = Cancellation()
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(run.active()(adapter().call), request(tmp_path)) for _ in range(2)]
        assert stalled.wait(60)
        run.cancel()
        assert [type(call.exception()) for call in calls] == [Interrupted] * 2


@pytest.mark.parametrize(("asked", "cause"), [({"role": "judge"}, "judge"), ({"model": "gpt"}, "135M, 360M")])
def test_what_it_cannot_be_is_refused_before_any_download(downloads, tmp_path, asked, cause):
    reply = adapter().call(request(tmp_path, **asked))
    assert (cause in reply.error, reply.permanent, downloads) == (True, True, [])


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ctranslate2", None)
    reply = adapter().call(request(tmp_path))
    assert ('"local" extra' in reply.error, reply.permanent) == (True, True)


def test_identity_follows_the_settings():
    assert adapter().identity() != adapter(max_tokens=5).identity() != adapter(temperature=0).identity()
    assert adapter(temperature=1).identity() == adapter(temperature=1.0).identity()


def call_in_a_process(code=CALL, **variables):
    env = {**os.environ, **variables}
    return subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=env, capture_output=True, text=True)


def test_a_process_imports_late_and_exits_cleanly_right_after_an_answer(downloads):
    local_weights.prepare(local.DEFAULT_MODEL)
    # On one core, the model's thread is still at work when Python begins to shut down.
    pin = "import os\nif hasattr(os, 'sched_getaffinity'):\n"
    pin += "    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    done = call_in_a_process(pin + CALL)
    assert (done.returncode, done.stdout, done.stderr) == (0, "False None\n", "")


@pytest.mark.slow
def test_a_failed_download_says_what_to_do(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        folders = dict.fromkeys(["HF_HOME", "HF_HUB_CACHE", "EVAL_HARNESS_MODELS"], str(tmp_path))
        endpoint = f"http://127.0.0.1:{unused.getsockname()[1]}"
        done = call_in_a_process(HF_ENDPOINT=endpoint, no_proxy="*", NO_PROXY="*", **folders)
    assert done.stdout.startswith("True local: cannot download")
    assert "--adapter" in done.stdout


@pytest.mark.slow
def test_the_real_model_knows_a_fact_and_its_trials_repeat(tmp_path):
    (tmp_path / "AGENTS.md").write_text("Answer in one short line, with no explanation.")
    assert b"56" in adapter().call(request(tmp_path, "What is 7 times 8?")).raw
    check_trials_differ_and_repeat(tmp_path)


def test_a_download_is_silent_and_leaves_a_host_its_progress_bars(monkeypatch):
    import huggingface_hub as hub
    from huggingface_hub.utils import are_progress_bars_disabled as hidden

    monkeypatch.setattr(descendants, "owns_process", lambda: False)
    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(hub, "hf_hub_download", lambda *_: f"hidden-{hidden()}")
    before = hidden()
    assert {path.name for path in local_weights.download("a/b").values()} == {"hidden-True"}
    assert hidden() == before
