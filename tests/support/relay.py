"""A loopback relay in front of a test server, which records what clients send."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from itertools import count
from select import select

from lifekit.db import target
from lifekit.db.local_home import HOST


@contextmanager
def recording(url, *, own_ids=False, last=lambda _: False):
    """Yields the same URL through the relay, and the bytes that have gone to the server.

    With `own_ids`, its greeting gives each connection a number of the relay's, as a proxy's does.
    After the bytes of which `last` says so, every connection is cut.
    """
    login, sent, numbers = target.connect_arguments(url), bytearray(), count(900_000)
    is_cut = threading.Event()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((HOST, login["port"])) as server, suppress(OSError):
                for end in (server, self.request):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                greeting = bytearray(server.recv(65536))
                if own_ids:
                    at = greeting.index(0, 5) + 1  # after the server's version
                    greeting[at : at + 4] = next(numbers).to_bytes(4, "little")
                self.request.sendall(greeting)
                while data := (ready := select([self.request, server], [], [])[0][0]).recv(65536):
                    if is_cut.is_set():
                        return
                    if ready is self.request:
                        sent.extend(data)
                        if last(data):
                            is_cut.set()
                    (server if ready is self.request else self.request).sendall(data)

    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield url.set(port=relay.server_address[1]), sent
        finally:
            relay.shutdown()
