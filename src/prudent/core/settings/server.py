"""The settings that say how the server runs and whom it lets in."""

import ipaddress
import os
from dataclasses import dataclass
from pathlib import Path

from prudent.core.errors import InputError
from prudent.core.settings.base import Settings, setting

KEY_VARIABLE = "PRUDENT_API_KEY"


@dataclass(frozen=True, kw_only=True)
class ServerSettings(Settings):
    """Where the server listens, how it is rolled out, and its limits."""

    host: str = setting(
        "127.0.0.1",
        "The address to listen on. One that other machines can reach needs a key in "
        f"{KEY_VARIABLE}.",
    )
    port: int = setting(8000, "The port to listen on. With 0, a free one is taken.", high=65_535)
    no_auth: bool = setting(False, "Let other machines use the server with no API key.")
    allow_host: tuple[str, ...] = setting(
        (), "A host name by which clients may address the server.", metavar="NAME"
    )
    allow_origin: tuple[str, ...] = setting(
        (), "The origin of a web site whose pages may call the server.", metavar="URL"
    )
    log: Path | None = setting(
        None,
        "Append each request, reply and verdict to this file, which only you can read. `prudent "
        "label`, `calibrate` and `audit` read it as it is.",
        metavar="FILE",
    )
    log_prompts: bool = setting(
        False, "Print each request, reply and verdict, as the log has them."
    )
    shadow: bool = setting(
        False,
        "Never hedge or withhold a reply. Only report what the policy would have done, in the "
        "reply's field `prudent`.",
    )
    strict: bool = setting(
        False, "Refuse any policy, request or answer for which the certificate does not hold."
    )
    metric: str | None = setting(
        None, "The metric that scores translations. By default it is the built-in one."
    )
    deadline: float = setting(
        600.0,
        "The seconds that one request may take, including its wait in the queue. When replies "
        "are passed through, it limits the upstream's silence and the judging instead.",
        low=0.001,
        high=86_400,
    )
    active: int = setting(
        16, "The number of requests that are worked on at once.", low=1, high=1024
    )
    queue: int = setting(64, "The number of requests that may wait. Further ones get status 429.")
    body_limit: int = setting(
        10_000_000, "The most bytes in a request, not counting inline images.", low=1
    )
    image_limit: int = setting(20_000_000, "The most bytes of inline images in a request.")
    sample_limit: int = setting(128, "The most samples that a request may ask for.", low=1)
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
