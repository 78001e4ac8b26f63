"""Which variables hold secrets, by their names and values."""

import os
import re

_SECRET_NAME = re.compile(
    r"(?i)((^|_|API|ACCESS|PRIVATE)KEY|TOKEN)S?(_|\d|$)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE"
    r"|(^|_)(AUTH|PASS|PAT|DSN)(_|$)"
)
# These say something about a secret, as COOKIE_DOMAIN and AUTH_PROVIDER do, and are not it.
_ABOUT_A_SECRET = re.compile(
    r"(?i)_(DOMAIN|HOST|HOSTNAME|NAME|USER|USERNAME|EMAIL|PROVIDER|TYPE|METHOD|MODE|SCHEME|ALGORITHM|BACKEND"
    r"|STORE|HELPER|REGION|ISSUER|AUDIENCE|SCOPES?|SAME_?SITE|TTL|TIMEOUT|EXPIRY|LIFETIME|LENGTH|LIMIT"
    r"|FILE|PATH|DIR|SOCK)$"
)
_ADDRESS_NAME = re.compile(r"(?i)_(URL|URI|ENDPOINT)$")
# A host and plain words: no user, no query, and no part that could be a token.
_PLAIN_ADDRESS = re.compile(r"https?://[\w.-]+(:\d+)?(/[a-z._-]{0,15}\d?)*")
RANDOM = re.compile(r"(?=[A-Za-z]*\d)[A-Za-z\d]{16}|[A-Za-z]{24}")
URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
SHORTEST = 8  # shorter values would match ordinary text
# So would these stock values of test services and switches, outside a URL.
STOCK = ("password", "postgres", "changeme", "rabbitmq", "minioadmin", "localhost", "disabled", "required")


def has_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def is_setting(name: str, value: str) -> bool:
    """Whether it is like MAX_TOKENS=1000000 or COOKIE_DOMAIN=example.com, whose masking would damage answers."""
    describes = _ABOUT_A_SECRET.search(name) or (
        _ADDRESS_NAME.search(name) and _PLAIN_ADDRESS.fullmatch(value)
    )
    if describes and not RANDOM.search(value):
        return True
    counts = value.isdigit() and "TOKENS" in name.upper()
    return counts or name.startswith("GIT_CONFIG_KEY") or (os.path.isabs(value) and os.path.exists(value))


def holds_secret(name: str, value: str) -> bool:
    """Whether a variable has a value that must not be stored, and that is no stock value of a test service."""
    whole = [value.strip()] if has_secret_name(name) and not is_setting(name, value) else []
    return any(len(one) >= SHORTEST and one not in STOCK for one in (*URL_PASSWORD.findall(value), *whole))
