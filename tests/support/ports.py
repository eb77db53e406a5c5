"""Loopback ports for servers that tests start."""

import random
import socket

# Below the range that systems give to outgoing connections, so that no client
# takes the port of a server while that server is down for a restart.
PORTS = range(15_000, 32_000)

_handed_out: set[int] = set()


def free_port() -> int:
    """Return a port that nothing is bound to and that this process has not been given before."""
    for port in random.SystemRandom().sample(PORTS, 100):
        if port not in _handed_out and is_free(port):
            _handed_out.add(port)
            return port
    raise RuntimeError(f"found no free loopback port in {PORTS}")


def is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
