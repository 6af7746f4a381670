"""A loopback relay in front of a test server, which records what clients send."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from select import select

from lifekit import target
from lifekit.server.local import HOST


@contextmanager
def recording(url):
    """Yields the same URL through the relay, and the bytes that have gone to the server."""
    login, sent = target.connect_arguments(url), bytearray()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((HOST, login["port"])) as server, suppress(OSError):
                while data := (ready := select([self.request, server], [], [])[0][0]).recv(65536):
                    if ready is self.request:
                        sent.extend(data)
                    (server if ready is self.request else self.request).sendall(data)

    with socketserver.ThreadingTCPServer((HOST, 0), Relay) as relay:
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield url.set(port=relay.server_address[1]), sent
        finally:
            relay.shutdown()
