"""Serve a folder to this machine alone."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from forecast_gym.records.refusals import refused


class _Files(SimpleHTTPRequestHandler):
    # Windows takes types from its registry, where scripts are often plain text.
    extensions_map = {**SimpleHTTPRequestHandler.extensions_map, ".js": "text/javascript", ".css": "text/css"}

    def end_headers(self) -> None:
        """The next build changes these files in place."""
        self.send_header("Cache-Control", "no-cache")
        super().end_headers()


def listen(folder: Path, port: int) -> ThreadingHTTPServer:
    try:
        return ThreadingHTTPServer(("127.0.0.1", port), partial(_Files, directory=folder))
    except OSError as error:
        raise refused(
            "port-in-use",
            f"Port {port} cannot be used: {error.strerror}.",
            "Choose another with --port.",
            f"port {port}",
        ) from error
