"""Breaks one call of one of a command's functions. See `breaking` in tests/growth/breaking.py."""

import functools
import itertools
import json
import os
import pkgutil

owner, name, number, how, role = json.loads(os.environ.pop("BREAK", "null")) or [None] * 5


def _broken(original, count=itertools.count(1)):  # noqa: B008
    @functools.wraps(original)
    def function(*args, **keywords):
        is_meant = not role or any(
            getattr(one, "role", None) == role and "exactly: OK" not in one.prompt for one in args
        )
        if is_meant and next(count) == number:
            if how == "killed":
                os.kill(os.getpid(), 9)
            raise RuntimeError("can't start new thread") if how == "threads" else MemoryError
        return original(*args, **keywords)

    return function


if owner:
    setattr(found := pkgutil.resolve_name(owner), name, _broken(getattr(found, name)))
