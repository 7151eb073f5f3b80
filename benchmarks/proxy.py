"""A proxy on loopback in front of an S3 server. It delays and counts requests, and can make some of them fail."""

import re
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from urllib.parse import urlsplit

_BUFFER = 1 << 20
CUT = "cut"
"""A fault: the answer breaks off after its first kilobytes."""


@dataclass
class Proxy:
    delay: float = 0.0
    fault: Callable[[str, str], bytes | str | None] = lambda method, path: None
    """Gives a whole HTTP answer to send in place of the server's, or CUT, or None."""
    url: str = ""
    requests: Counter[str] = field(default_factory=Counter)
    """By method."""
    sizes: list[int] = field(default_factory=list)
    """Of every stretch of bytes that it passed on, in either direction."""

    def _answers(self, server: socket.socket, client: socket.socket, is_cut: threading.Event) -> None:
        buffer, left = memoryview(bytearray(_BUFFER)), 4096
        with suppress(OSError):
            while left and (size := server.recv_into(buffer)):
                if is_cut.is_set():
                    size = min(size, left)
                    left -= size
                client.sendall(buffer[:size])
                self.sizes.append(size)
        with suppress(OSError):
            client.shutdown(socket.SHUT_RDWR)

    def _serve(self, client: socket.socket, address: tuple[str, int]) -> None:
        with suppress(OSError), client, client.makefile("rb") as requests, socket.create_connection(address) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            is_cut = threading.Event()
            threading.Thread(target=self._answers, args=(server, client, is_cut), daemon=True).start()
            while head := b"".join(takewhile(bytes.strip, requests)):
                method, path, _ = head.decode().split(" ", 2)
                self.requests[method] += 1
                time.sleep(self.delay)
                length = re.search(rb"(?i)\ncontent-length: *(\d+)", head)
                left, fault = int(length[1]) if length else 0, self.fault(method, path)
                if isinstance(fault, bytes):
                    if b"100-continue" not in head:
                        requests.read(left)
                    client.sendall(fault)
                    break
                if fault == CUT:
                    is_cut.set()
                server.sendall(head + b"\r\n")
                while left and (data := requests.read1(min(left, _BUFFER))):
                    server.sendall(data)
                    self.sizes.append(len(data))
                    left -= len(data)
            server.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def before(self, endpoint: str) -> Iterator[Proxy]:
        url = urlsplit(endpoint)

        def accept() -> None:
            with suppress(OSError):
                while client := listener.accept()[0]:
                    threading.Thread(target=self._serve, args=(client, (url.hostname, url.port)), daemon=True).start()

        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            threading.Thread(target=accept, daemon=True).start()
            yield self
            listener.shutdown(socket.SHUT_RDWR)


def answer(status: int, xml: str) -> bytes:
    return f"HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {len(xml)}\r\n\r\n{xml}".encode()
