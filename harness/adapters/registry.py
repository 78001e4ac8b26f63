"""From an adapter's settings to an instance of its class. Only the class that is asked for is imported."""

import contextlib
from pkgutil import resolve_name

from harness.adapters.protocol import Adapter
from harness.errors import InputError, UsageError
from harness.suite.adapter_config import OWN_TYPES, AdapterConfig, ThirdPartyConfig
from harness.suite.settings import Settings


class AdapterError(UsageError):
    """Another package's adapter is missing or broken, or its settings are wrong."""


def create(config: AdapterConfig, model: str | None = None) -> Adapter:
    """The adapter with these settings, and with `model` in place of theirs if it is given. Raises AdapterError."""
    config = config.named(config.name, config.root, model=model or config.model)
    if not isinstance(config, ThirdPartyConfig):
        built_in: type[Adapter] = resolve_name(OWN_TYPES[config.type])
        return built_in(config)
    try:
        found = resolve_name(config.class_path())
        if not (isinstance(found, type) and issubclass(found, Adapter)):
            raise TypeError(f"{config.class_path()} is not a subclass of harness.adapters.Adapter")
        adapter = found(config.as_model(found.config_model))
        adapter.identity()  # every use begins with it
        return adapter
    except InputError as error:
        raise AdapterError(str(error)) from None
    except (Exception, SystemExit) as error:  # importing a module can raise anything
        cause = f'adapter "{config.name}" cannot be loaded: {type(error).__name__}: {str(error).rstrip(".")}.'
        raise AdapterError(str(config.error(f"{cause} Install or mend its package."))) from error


def secret_variables(settings: Settings) -> set[str]:
    """The variables to redact whatever they are called: each `api_key_env`, and the agent's and judges' own."""
    names = {config.api_key_env for config in settings.adapters.values() if config.api_key_env}
    for name in {settings.adapter, *settings.other_tools}:
        with contextlib.suppress(AdapterError):  # then it is not called either
            names.update(create(settings.adapters[name]).secret_variables)
    return names
