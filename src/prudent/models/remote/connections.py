"""Connections to an endpoint: through any proxy, and cut when nobody waits for the reply."""

import socket
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection

from prudent.core.scope import current_scope

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class _Plain(HTTPConnection):
    def getresponse(self) -> Any:
        """Servers stop generating when their caller hangs up."""
        waited_on: Any = self.sock
        with current_scope().interrupted_by(lambda: waited_on.shutdown(socket.SHUT_RDWR)):
            return super().getresponse()


class _Secure(_Plain, HTTPSConnection):
    pass


class _PlainPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Plain


class _SecurePool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _Secure


def pool_for(url: str, connections: int) -> urllib3.PoolManager:
    manager = _manager(url, connections)
    manager.pool_classes_by_scheme = {"http": _PlainPool, "https": _SecurePool}
    return manager


def _manager(url: str, connections: int) -> urllib3.PoolManager:
    parts = urlsplit(url)
    proxy = getproxies().get(parts.scheme)
    if not proxy or parts.hostname in _LOOPBACK or proxy_bypass(parts.netloc):
        return urllib3.PoolManager(maxsize=connections)
    address = urllib3.util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
    login = urllib3.make_headers(proxy_basic_auth=unquote(address.auth)) if address.auth else None
    return urllib3.ProxyManager(
        address._replace(auth=None).url, proxy_headers=login, maxsize=connections
    )
