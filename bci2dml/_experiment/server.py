"""The page, and its one connection, on the loopback only."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, RequestHandler
from tornado.websocket import WebSocketClosedError, WebSocketHandler

_LOOPBACK = "127.0.0.1"
# Any other name for this machine would be a foreign site's that points here.
_OUR_HOSTS = r"(127\.0\.0\.1|localhost)$"
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:; connect-src ws://{}; frame-ancestors 'none'"
)


class Screen:
    """Shows a state on the latest page that was opened, and hears its keys.

    ``on_key`` gets "space" or "stop", and "hidden" or "closed" when the page goes away.
    """

    def __init__(
        self, port: int, on_key: Callable[[str], None], clock: Callable[[], float]
    ) -> None:
        self.on_key, self._clock = on_key, clock
        self.page: WebSocketHandler | None = None
        self._state: dict[str, Any] = {}
        self._frame, self._shown = 0, asyncio.get_running_loop().create_future()
        application = Application(websocket_max_message_size=1024, log_function=id)
        routes: Any = [("/", _Page), ("/socket", _Socket, {"screen": self})]
        application.add_handlers(_OUR_HOSTS, routes)
        try:
            sockets = bind_sockets(port, _LOOPBACK)
        except (OSError, OverflowError) as error:
            raise OSError(
                f"Cannot use port {port}: {error}. Give another --port."
            ) from error
        self._server = HTTPServer(application)
        self._server.add_sockets(sockets)
        self.address = f"http://{_LOOPBACK}:{sockets[0].getsockname()[1]}/"

    def update(self, **changes: Any) -> None:
        """Change some of what the page shows."""
        self._state |= changes
        self._send(changes)

    def show(self, **changes: Any) -> "asyncio.Future[float]":
        """Do the same, and return the future time of the first frame that shows it."""
        self._frame, self._shown = (
            self._frame + 1,
            asyncio.get_running_loop().create_future(),
        )
        self._state |= changes
        self._send(changes | {"frame": self._frame})
        return self._shown

    def attach(self, page: WebSocketHandler) -> None:
        """Let a new page take the place of any other."""
        if (earlier := self.page) is not None:
            self.detach(earlier)
            earlier.close(4000)
        self.page = page
        self._send(self._state)

    def detach(self, page: WebSocketHandler) -> None:
        """Note that a page is gone."""
        if page is self.page:
            self.page = None
            self.on_key("closed")

    def hear(self, text: str | bytes) -> None:
        """Take a key, or the number of a frame that has been drawn."""
        if text in ("space", "stop", "hidden"):
            self.on_key(str(text))
        elif text == str(self._frame) and not self._shown.done():
            self._shown.set_result(self._clock())

    def close(self) -> None:
        """Stop serving."""
        self._server.stop()
        if (page := self.page) is not None:
            self.page = None
            page.close(4001)

    def _send(self, changes: dict[str, Any]) -> None:
        if self.page is not None:
            with suppress(WebSocketClosedError):  # on_close follows
                sent = self.page.write_message(json.dumps(changes))
                sent.add_done_callback(
                    lambda done: done.cancelled() or done.exception()
                )


class _Page(RequestHandler):
    def get(self) -> None:
        self.set_header("Content-Security-Policy", _POLICY.format(self.request.host))
        self.set_header("Cache-Control", "no-store")
        self.write(files(__package__).joinpath("page.html").read_bytes())


class _Socket(WebSocketHandler):
    """Tornado refuses a connection from a page of another origin."""

    def initialize(self, screen: Screen) -> None:
        self._screen = screen

    def open(self, *args: str, **kwargs: str) -> None:
        self.set_nodelay(True)
        self._screen.attach(self)

    def on_message(self, message: str | bytes) -> None:
        if self._screen.page is self:
            self._screen.hear(message)

    def on_close(self) -> None:
        self._screen.detach(self)
