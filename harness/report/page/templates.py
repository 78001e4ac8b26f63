"""The page's templates, style and script, and the policy that lets only those run."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2

from harness import __version__
from harness.analysis.work.steps import plain
from harness.report import matrix, text, verdicts
from harness.report.page import changes, links, plots
from harness.wording import cut_middle

_STAMP = re.compile(r"(?:activation-)?(\d{4}-\d\d-\d\d)T(\d\d)[-:](\d\d)[-:](\d\d)[\d.]*Z(?:-\d+)?")
_SCRIPTS = ("text.js", "attachments.js", "trial.js", "navigation.js")
_TEXT_CHARS = 200_000  # which only a damaged run folder passes


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def inlined() -> dict[str, str]:
    """The style, the script, and a policy under which nothing else runs, is fetched or becomes markup."""
    style, script = _asset("report.css"), '"use strict";\n' + "\n".join(map(_asset, _SCRIPTS))
    style_hash, script_hash = (
        base64.b64encode(hashlib.sha256(source.encode()).digest()).decode() for source in (style, script)
    )
    policy = (
        f"default-src 'none'; style-src 'sha256-{style_hash}'; script-src 'sha256-{script_hash}'; img-src data:; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    )
    return {"style": style, "script": script, "policy": policy}


def _moment(stamp: str) -> str:
    """A timestamp, or a run that is named after one, as people write it."""
    match = _STAMP.fullmatch(stamp)
    return "{} {}:{}:{} UTC".format(*match.groups()) if match else stamp


def _readable(value: Any) -> Any:
    return cut_middle(plain(value), _TEXT_CHARS) if type(value) is str else value


@cache
def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        finalize=_readable,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["moment"] = _moment
    environment.globals |= {"text": text, "plots": plots, "links": links, "verdicts": verdicts}
    environment.globals |= {"KINDS": changes.KINDS, "NOT_NEEDED": matrix.NOT_NEEDED, "version": __version__}
    return environment
