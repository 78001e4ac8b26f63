"""The embedded model as an agent: no key, no tools, and its skills always in context."""

from importlib.util import find_spec
from typing import Any

from harness.adapters.agents import local_model
from harness.adapters.agents.local_model import Sampling
from harness.adapters.agents.local_weights import ModelError
from harness.adapters.protocol import Adapter, Reply, Request
from harness.errors import InputError
from harness.trace.tree import Event
from harness.wording import install_advice

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
MODELS = {size: f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M", "1.7B")}
_LIBRARIES = ("ctranslate2", "huggingface_hub", "numpy", "tokenizers")
_INSTALL = install_advice("local") + "."
_MAX_TOKENS = 128
_TEMPERATURE = 0.4
_PROBE = Sampling(max_tokens=4, temperature=0, seed=1)


def repository(model: str | None) -> str:
    """The full name of a size, given as "135M", "SmolLM2-135M-Instruct" or in full."""
    for size, name in MODELS.items():
        if (model or DEFAULT_MODEL).lower() in (size.lower(), name.lower(), name.lower().partition("/")[2]):
            return name
    raise ModelError(f'there is no embedded model "{model}". Choose from: {", ".join(MODELS)}.')


class Local(Adapter):
    extra = "local"
    probe_on_request = True  # a probe would download a model
    can_judge = False  # its replies rank answers no better than chance
    conversations = "turn by turn"
    concurrency = 1  # it answers one prompt at a time, and waiting must not count as a trial's seconds

    def identity(self) -> dict[str, Any]:
        sampling = self._sampling(index=2)
        return {
            "type": "local",
            "default_model": DEFAULT_MODEL,
            "max_tokens": sampling.max_tokens,
            "temperature": float(sampling.temperature),
        }

    def version(self) -> str:
        return ""  # the weights decide the answers; an upgrade of the runtime should not repeat a suite

    def absent(self) -> str | None:
        missing = [name for name in _LIBRARIES if not find_spec(name)]
        return f"needs {', '.join(missing)}. {_INSTALL}" if missing else None

    def _sampling(self, index: int) -> Sampling:
        """The sampling of trial `index`. Only the first is greedy: greedy repeats would all be one trial."""
        temperature = _TEMPERATURE if self.config.temperature is None else self.config.temperature
        return Sampling(self.config.max_tokens or _MAX_TOKENS, temperature if index > 1 else 0, index)

    def call(self, request: Request) -> Reply:
        return self._answer(request, self._sampling(request.index))

    def probe(self, request: Request) -> Reply:
        """Reply OK if it generates anything: so small a model need not obey the probe's wording."""
        reply = self._answer(request, _PROBE)
        if reply.error or reply.ending != "finished":
            return reply
        if not reply.raw:
            return Reply(error=f"{self.name}: the model loaded but wrote nothing", permanent=True)
        return Reply([{"type": "message", "text": "OK"}, *reply.events[1:]], reply.raw)

    def _answer(self, request: Request, sampling: Sampling) -> Reply:
        try:
            if request.role == "judge":
                raise ModelError("the embedded model is too small to judge. Name other `judges`.")
            if reason := self.absent():
                raise ModelError(reason)
            name, system = repository(request.model or self.config.model), self.system_prompt(request)
            completion = local_model.load(name).complete(system, request.exchanges, sampling, request.timeout)
        except ModelError as error:
            return Reply(error=f"{self.name}: {error}", permanent=True)
        except ImportError as error:
            return Reply(error=f"{self.name}: {error}. {_INSTALL}", permanent=True)
        except (InputError, RuntimeError, MemoryError) as error:  # other tasks may still run
            return Reply(error=f"{self.name}: {str(error) or 'out of memory'}")
        events: list[Event] = []
        if completion.text:
            cut = {"truncated": True} if completion.truncated else {}
            events.append({"type": "message", "text": completion.text, **cut})
        if completion.text or not completion.timed_out:  # a silent timeout must not look like activity
            tokens = {"input_tokens": completion.input_tokens, "output_tokens": completion.output_tokens}
            events.append({"type": "usage", **tokens, "model": name})
        return Reply(events, completion.text.encode(), "timeout" if completion.timed_out else "finished")
