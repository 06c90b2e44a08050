"""Serve a folder to this machine alone."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from forecast_gym.records.refusals import refused


def listen(folder: Path, port: int) -> ThreadingHTTPServer:
    try:
        return ThreadingHTTPServer(("127.0.0.1", port), partial(SimpleHTTPRequestHandler, directory=folder))
    except OSError as error:
        raise refused(
            "port-in-use",
            f"Port {port} cannot be used: {error.strerror}.",
            "Choose another with --port.",
            f"port {port}",
        ) from error
