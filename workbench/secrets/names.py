"""Whether a setting holds a secret, going by its name and the look of its value."""

import re
from functools import lru_cache

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_KINDS_OF_KEY = "api|secret|private|access|account|signing|encryption|master|licen[cs]e|auth"
# These patterns read a name as lower-case words with spaces between.
_SECRET = re.compile(
    rf"(?:pass ?(?:word|wd|phrase)s?|secret|token|credentials?|authorization|cookie|(?:{_KINDS_OF_KEY}) ?key"
    r"|\b(?:db|pg|require)?(?:pass|pwd))(?: (?:value|base|b|hex|old|new))*$"
)
_PERHAPS_SECRET = re.compile(r"password|passwd|secret|\b(?:token|key|auth|pat|pw|salt|signature|jwt)\b")
_NO_SECRET = re.compile(
    r"\b(?:no|use|ask|has|is|with|skip|max|min|num|first|second|last|single)\b"
    r"|\b(?:page|next|continuation|resume|sync|fencing|lock|lease|cancel|cancellation|idempotency) token$"
    r"|\b(?:routing|binding|partition|shard|sort|cache|primary|public|idempotency|message|gpg) key$"
    r"|\b(?:url|uri|endpoint|host|file|path|dir|sock|name|user|username|id|arn|type|header|prefix|queue)$"
)
_PLACEHOLDER = re.compile(
    r"(?i:true|false|yes|no|on|off|none|null|nil|undefined|\[?(?:redacted|filtered|hidden)\]?)"
    r"|[*.…]*|<[^<>]*>|\$\{[^{}]*\}?|\$\(.*|\$[A-Z_][A-Z0-9_]*|%s|\{\w*\}"
)
_LOCATION = re.compile(
    r"(?:~|\.{0,2})/[\w.@/ -]*|[\w./-]+\.(?:json|pem|key|txt|ya?ml|toml|env|p12)|[a-z][\w+:]*://.*"
)
_BASE64 = re.compile(r"(?=.*[A-Z])(?=.*\d)[A-Za-z0-9+/]{20,}")
_SHORT_NUMBER = re.compile(r"-?[\d.]{1,9}")
_RANDOM = re.compile(r"(?=\D*\d)(?=[^A-Za-z]*[A-Za-z])\S{12,}")


def words(name: str) -> str:
    """`DB_PASSWORD`, `--db-password` and `dbPassword` are all "db password"."""
    return " ".join(_WORD.findall(name)).lower()


@lru_cache(4_096)
def is_secret_name(name: str) -> bool:
    """Its last word decides, so that `TOKEN_URL` and `MAX_TOKENS` are none."""
    spoken = words(name)
    return name != "PWD" and bool(_SECRET.search(spoken)) and not _NO_SECRET.search(spoken)


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def looks_random(value: str) -> bool:
    return bool(_RANDOM.fullmatch(value))


def is_ordinary(name: str, value: str) -> bool:
    """Even under a secret's name: a switch, a count, or the place where the secret is."""
    if _SHORT_NUMBER.fullmatch(value):
        return "passw" not in name.lower()
    return is_placeholder(value) or bool(_LOCATION.fullmatch(value) and not _BASE64.fullmatch(value))


def holds_secret(name: str, value: str) -> bool:
    """For a variable, a flag or a header. Where the name leaves doubt, as `STRIPE_KEY` does, the value decides."""
    spoken = words(name)
    is_likely = _PERHAPS_SECRET.search(spoken) and not _NO_SECRET.search(spoken) and looks_random(value)
    return bool(is_secret_name(name) or is_likely) and not is_ordinary(name, value)
