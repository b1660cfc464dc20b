"""Network addresses, which may hold a password anywhere after their scheme."""

import hashlib
import re
from urllib.parse import SplitResult, quote, urlsplit

from scd_edge.errors import InputError

_SECRET_PARTS = re.compile(
    r"(?P<scheme>\b[a-z][a-z0-9+]*:/{1,2})(?=[^\s;,]).*?(?=; |$)|[^\s/:]+:\S+@", re.IGNORECASE
)


def split_address(url: str, schemes: tuple[str, ...]) -> SplitResult:
    """No error repeats more of the address than its scheme."""
    scheme = re.match(r"([a-z][a-z0-9+]*)://", url, re.IGNORECASE)
    if not scheme or scheme[1].lower() not in schemes:
        subject = f"{scheme[1]} addresses are not supported" if scheme else "an address is not one"
        raise InputError(f"{subject}; start it with {' or '.join(schemes)}, then ://")
    try:
        parts = urlsplit(url)
        if (
            (parts.hostname or "").encode("idna")
            and parts.port != 0
            and "@" not in "".join(parts[2:])
        ):
            return parts
    except ValueError:
        pass
    raise InputError(
        f"an {scheme[1]} address cannot be read; check its host and port, and in a password "
        "write # / ? @ [ ] as %23 %2F %3F %40 %5B %5D, or use `password:` in a --config file"
    )


def with_login(parts: SplitResult, user: str | None, password: str | None) -> str:
    """Separate fields are encoded, once. An address is otherwise left as it is."""
    if user is not None or password is not None:
        name = parts.username or "" if user is None else quote(user, safe="")
        secret = parts.password or "" if password is None else quote(password, safe="")
        parts = parts._replace(netloc=f"{name}:{secret}@{parts.netloc.rpartition('@')[2]}")
    return parts.geturl()


def name_for(parts: SplitResult) -> str:
    """The host, and a few hashed digits that tell its streams apart."""
    host = re.sub(r"[^A-Za-z0-9]+", "-", parts.hostname or "").strip("-")[:50]
    return f"{host}-{short_hash(f'{parts.port}{parts.path}?{parts.query}')}"


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:4]


def without_secrets(text: str) -> str:
    """For messages that repeat what a user typed, which may be an address in the wrong place."""
    return _SECRET_PARTS.sub(lambda found: f"{found['scheme'] or ''}...", text)
