"""Bounds the wait for a cluster. Left alone, the Spark and Ray clients retry for minutes."""

import ipaddress
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from urllib.parse import urlsplit

from darlib.errors import DarError, UnavailableError


def host_and_port(address: str) -> tuple[str, int]:
    """Of HOST:PORT or a URL."""
    try:
        url = urlsplit(address if "://" in address else f"//{address}")
        host, port = url.hostname, url.port or {"http": 80, "https": 443}.get(url.scheme)
    except ValueError:
        host = port = None
    if not host or not port:
        raise DarError(f"{address!r} is not a cluster's address, which has a host and a port")
    return host, port


def is_loopback(address: str) -> bool:
    host = host_and_port(address)[0]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def require_listener(what: str, addresses: list[str], seconds: float) -> None:
    """Raises unless something listens at one of the addresses."""
    for address in addresses:
        try:
            socket.create_connection(host_and_port(address), seconds / len(addresses)).close()
            return
        except OSError as error:
            cause = error.strerror or error
    raise UnavailableError(
        f"cannot reach {what} at {','.join(addresses)}: {cause}. Check the address, and that it runs"
    )


def within[T](seconds: float, connect: Callable[[], T], message: str) -> T:
    """Raises an error with the message if `connect` takes longer. It is left running, as it cannot be interrupted."""
    outcome: Future[T] = Future()

    def attempt() -> None:
        try:
            outcome.set_result(connect())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise UnavailableError(message) from None
