"""The embedded model's weights: downloaded once, converted once, and kept in the user's cache."""

import json
import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.execution import cancellation, descendants
from harness.files import remove
from harness.store.locks import Lock

_LAYOUT = "int8-1"  # a conversion that writes other bytes needs another name
_SOURCES = ("config.json", "tokenizer.json", "model.safetensors")


class ModelError(HarnessError):
    """The model cannot be had on this machine."""


def cache_folder() -> Path:
    if chosen := os.environ.get("EVAL_HARNESS_MODELS"):
        return Path(chosen).absolute()
    base = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    return Path(base or Path.home() / ".cache") / "eval-harness" / "models"


def prepare(repository: str) -> Path:
    """The folder of the converted model. Once it exists, this touches no network."""
    folder = cache_folder() / f"{repository.replace('/', '--')}-{_LAYOUT}"
    if folder.is_dir():
        return folder
    partial = Path(f"{folder}.partial")
    try:
        with Lock(f"{folder}.lock").held(cancellation.current()):
            if not folder.is_dir():
                remove(partial)
                convert(download(repository), partial)
                os.replace(partial, folder)
        return folder
    except OSError as error:
        raise ModelError(
            f"cannot write the model to {folder.parent}: {error.strerror or error}. "
            "Set EVAL_HARNESS_MODELS to a folder with 1 GB free."
        ) from None


def download(repository: str) -> dict[str, Path]:
    """The paths of the published files, fetched by way of Hugging Face's own cache and settings."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    bars = import_module("huggingface_hub.utils.tqdm")  # in its package, a class hides this module

    cached = {name: try_to_load_from_cache(repository, name) for name in _SOURCES}
    if all(isinstance(path, str) for path in cached.values()):
        return {name: Path(str(path)) for name, path in cached.items()}
    if descendants.owns_process():
        print(f"Downloading {repository} from huggingface.co (first use only)", file=sys.stderr, flush=True)
    hide = not (descendants.owns_process() and sys.stderr.isatty()) and not bars.are_progress_bars_disabled()
    if hide:
        bars.disable_progress_bars()
    try:
        return {name: Path(hf_hub_download(repository, name)) for name in _SOURCES}
    except Exception as error:  # the kinds depend on the hub client's version and its HTTP library
        cause = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise ModelError(
            f"cannot download {repository}: {cause}. Check that huggingface.co is reachable (HTTPS_PROXY "
            "and HF_ENDPOINT are honoured, and HF_HUB_OFFLINE must be unset), or copy "
            f"{cache_folder()} from a machine that has it, or choose another agent with --adapter."
        ) from None
    finally:
        if hide:  # the switch is global, and a host's own downloads keep their bars
            bars.enable_progress_bars()


def convert(sources: dict[str, Path], folder: Path, quantization: str = "int8") -> None:
    """Write a Llama-shaped checkpoint as a ctranslate2 model. Its own converter would need PyTorch."""
    tokenizer = sources["tokenizer.json"].read_bytes()
    try:
        config = json.loads(sources["config.json"].read_bytes())
        spec = _fill_spec(config, _tensor_reader(sources["model.safetensors"]))
        ids = json.loads(tokenizer)["model"]["vocab"]
        spec.register_vocabulary(sorted(ids, key=ids.get))
        spec.validate()
    except (KeyError, ValueError) as error:
        damaged = sources["model.safetensors"].parents[2]
        raise ModelError(f"the download is damaged ({error}). Delete {damaged} and run again.") from None
    spec.optimize(quantization)
    folder.mkdir()
    spec.save(str(folder))
    (folder / "tokenizer.json").write_bytes(tokenizer)
    for path in folder.iterdir():  # the folder's name will vouch for these, even after a power cut
        with path.open("rb+") as file:
            os.fsync(file.fileno())


def _tensor_reader(path: Path) -> Callable[[str], Any]:
    import numpy as np

    with path.open("rb") as file:
        size = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(min(size, path.stat().st_size)))

    def tensor(name: str) -> Any:
        cancellation.current().check()
        entry = header[f"model.{name}.weight"]
        if entry["dtype"] != "BF16":
            raise ValueError(f"{name} is {entry['dtype']}, not BF16")
        start, end = entry["data_offsets"]
        halves = np.fromfile(path, "<u2", (end - start) // 2, offset=8 + size + start)
        # numpy has no bfloat16, which is the upper half of a float32.
        return (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])

    return tensor


def _fill_spec(config: dict[str, Any], tensor: Callable[[str], Any]) -> Any:
    import numpy as np
    from ctranslate2 import specs

    heads, shared_heads = config["num_attention_heads"], config["num_key_value_heads"]
    spec = specs.TransformerDecoderModelSpec.from_config(
        config["num_hidden_layers"],
        heads,
        num_heads_kv=None if shared_heads == heads else shared_heads,
        activation=specs.Activation.SWISH,
        ffn_glu=True,
        rms_norm=True,
        rotary_dim=0,
        rotary_interleave=False,
        rotary_base=config["rope_theta"],
    )
    spec.config.bos_token, spec.config.eos_token = "<|im_start|>", "<|im_end|>"
    spec.config.unk_token = "<|endoftext|>"
    spec.config.layer_norm_epsilon = config["rms_norm_eps"]
    decoder = spec.decoder
    decoder.scale_embeddings = False
    decoder.embeddings.weight = decoder.projection.weight = tensor("embed_tokens")  # tied in every size
    decoder.layer_norm.gamma = tensor("norm")
    for number, layer in enumerate(decoder.layer):
        at, attention = f"layers.{number}", layer.self_attention
        attention.layer_norm.gamma = tensor(f"{at}.input_layernorm")
        attention.linear[0].weight = np.concatenate([tensor(f"{at}.self_attn.{x}_proj") for x in "qkv"])
        attention.linear[1].weight = tensor(f"{at}.self_attn.o_proj")
        layer.ffn.layer_norm.gamma = tensor(f"{at}.post_attention_layernorm")
        layer.ffn.linear_0.weight = tensor(f"{at}.mlp.gate_proj")
        layer.ffn.linear_0_noact.weight = tensor(f"{at}.mlp.up_proj")
        layer.ffn.linear_1.weight = tensor(f"{at}.mlp.down_proj")
    return spec
