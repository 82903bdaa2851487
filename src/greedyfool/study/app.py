"""The web app. A participant is a random cookie, and sees only the position in their own sitting."""

import ipaddress
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import waitress
from flask import Flask, Response, abort, jsonify, request

from greedyfool.core.errors import UsageError
from greedyfool.study.store import SECONDS, TOP_SCORE, Store

_COOKIE = "greedyfool_sitting"
_COOKIE_SECONDS = 30 * 24 * 3600
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(store: Store, trusted_hosts: list[str] | None = None) -> Flask:
    app = Flask(__name__)
    app.config.update(MAX_CONTENT_LENGTH=1024, TRUSTED_HOSTS=trusted_hosts)

    def participant() -> int:
        return store.participant(request.cookies.get(_COOKIE, "")) or abort(401)

    def progress(who: int) -> Response:
        return jsonify(**store.progress(who), seconds=SECONDS)

    @app.before_request
    def refuse_other_sites() -> None:
        """Another site's form cannot send JSON, and its scripts may not."""
        if request.method == "POST" and not isinstance(request.get_json(), dict):
            abort(400)

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.post("/api/consent")
    def consent() -> Response:
        if request.get_json().get("agreed") is not True:
            abort(400)
        if (known := store.participant(request.cookies.get(_COOKIE, ""))) is not None:
            return progress(known)
        token = store.enrol()
        response = progress(store.participant(token) or abort(500))
        response.set_cookie(_COOKIE, token, max_age=_COOKIE_SECONDS, httponly=True, samesite="Strict")
        return response

    @app.post("/api/resume")
    def resume() -> Response:
        store.interrupt(who := participant())
        return progress(who)

    @app.post("/api/leave")
    def leave() -> Response:
        response = jsonify({})
        response.delete_cookie(_COOKIE)
        return response

    @app.get("/trial/<int(max=1000000):position>/<any(left, right):side>.png")
    def picture(position: int, side: str) -> Response:
        return Response(store.picture(participant(), position, side == "right") or abort(404), mimetype="image/png")

    @app.post("/api/shown")
    def shown() -> Response:
        store.mark_shown(participant(), _whole("position", 10**6))
        return jsonify({})

    @app.post("/api/answer")
    def answer() -> Response:
        score = None if request.get_json().get("score") is None else _whole("score", TOP_SCORE)
        if not store.answer(who := participant(), _whole("position", 10**6), score, _whole("milliseconds", 10**9)):
            abort(409)
        return progress(who)

    return app


def _whole(name: str, most: int) -> int:
    value: Any = request.get_json().get(name)
    return value if type(value) is int and 0 <= value <= most else abort(400)


def serve(folder: Path, host: str, port: int, ready: Callable[[str], None]) -> None:
    """Waitress keeps no access log, so no address is stored."""
    host = "127.0.0.1" if host == "localhost" else host
    store = Store(folder)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        address = ipaddress.ip_address(host)
        shown = f"[{host}]" if address.version == 6 else host
        # On loopback, other host names are refused, so that a web page cannot reach the app by rebinding its own.
        app = create_app(store, [shown, "localhost"] if address.is_loopback else None)
        server = waitress.create_server(app, host=host, port=port, threads=8, connection_limit=1000, ident=None)
    except (OSError, ValueError, OverflowError) as error:
        raise UsageError(f"cannot listen on {host}:{port} ({error})") from None
    ready(f"http://{shown}:{server.effective_port}/")
    server.run()
