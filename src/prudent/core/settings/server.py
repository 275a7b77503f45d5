"""How the server runs, and whom it lets in. Knows no web framework."""

import ipaddress
import os
from dataclasses import dataclass

from prudent.core import checks
from prudent.core.errors import InputError

KEY_VARIABLE = "PRUDENT_API_KEY"


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    """See `prudent serve --help`."""

    host: str = "127.0.0.1"
    port: int = 8000
    no_auth: bool = False
    allow_host: tuple[str, ...] = ()
    allow_origin: tuple[str, ...] = ()
    log_prompts: bool = False
    shadow: bool = False
    strict: bool = False
    metric: str | None = None
    deadline: float = 120.0
    active: int = 16
    queue: int = 64
    body_limit: int = 1_000_000
    sample_limit: int = 128
    token_limit: int = 4096

    def __post_init__(self) -> None:
        checks.whole("port", self.port, 0, 65_535)
        checks.number("deadline", self.deadline, 0.001, 86_400)
        checks.whole("active", self.active, 1, 1024)
        checks.whole("queue", self.queue, 0)
        for name in ("body_limit", "sample_limit", "token_limit"):
            checks.whole(name.replace("_", "-"), getattr(self, name), 1)
        if not (is_loopback(self.host) or self.key or self.no_auth):
            raise InputError(
                f"other machines could reach {self.host or 'every address'}; set a key in "
                f"{KEY_VARIABLE}, or add --no-auth to let anyone in"
            )

    @property
    def key(self) -> str:
        return os.environ.get(KEY_VARIABLE, "").strip()


def address_in(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    address = address_in(host)
    return address.is_loopback if address else host == "localhost"
