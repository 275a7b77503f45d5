"""How the server runs, and whom it lets in. Knows no web framework."""

import ipaddress
import os
from dataclasses import dataclass

from prudent.core.errors import InputError
from prudent.core.settings.base import Settings, setting

KEY_VARIABLE = "PRUDENT_API_KEY"


@dataclass(frozen=True, kw_only=True)
class ServerSettings(Settings):
    """Where it listens, how it is rolled out, and its limits."""

    host: str = setting("127.0.0.1", f"Any but loopback needs a key in {KEY_VARIABLE}.")
    port: int = setting(8000, "0 takes a free one.", high=65_535)
    no_auth: bool = setting(False, "Listen beyond loopback with no key.")
    allow_host: tuple[str, ...] = setting((), "A name that it goes by.", metavar="NAME")
    allow_origin: tuple[str, ...] = setting((), "A site that may call it.", metavar="URL")
    log_prompts: bool = setting(False, "Print each prompt and its answer.")
    shadow: bool = setting(False, "Never hedge or withhold; only say so in the field prudent.")
    strict: bool = setting(False, "Refuse a policy, request or answer whose certificate is void.")
    metric: str | None = setting(None, "For scoring translations; else the built-in one.")
    deadline: float = setting(
        600.0,
        "Seconds for a request and its wait; when passing through, for a silence and for judging.",
        low=0.001,
        high=86_400,
    )
    active: int = setting(16, "Requests worked on at once.", low=1, high=1024)
    queue: int = setting(64, "Requests that may wait; more get 429.")
    body_limit: int = setting(1_000_000, "Bytes in a request, but for inline images.", low=1)
    image_limit: int = setting(20_000_000, "Bytes of inline images in a request.")
    sample_limit: int = setting(128, "Samples in a request.", low=1)
    token_limit: int | None = setting(None, "The most tokens in any reply.", low=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (is_loopback(self.host) or self.key or self.no_auth):
            raise InputError(
                f"other machines could reach {self.host or 'every address'}; set a key in "
                f"{KEY_VARIABLE}, or add `no_auth` to let anyone in"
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
