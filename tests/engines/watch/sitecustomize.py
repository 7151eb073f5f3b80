"""On a process's PYTHONPATH, notes each host that it names in DAR_TEST_HOSTS, and lets it reach only loopback."""

import os
import socket
import sys

LOOPBACK = {"127.0.0.1", "::1", "localhost", socket.gethostname()}
seen = set()


def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0]:
        host = arguments[0]
    else:
        return
    if host not in seen:
        seen.add(host)
        with open(os.environ["DAR_TEST_HOSTS"], "a") as file:
            print("loopback" if host in LOOPBACK else host, file=file)
    if host not in LOOPBACK:
        raise OSError(f"tests stay on loopback, and {host} is not")


sys.addaudithook(watch)
