"""The costliest inputs that are known to fit Kedge's limits, and the time that each takes from a node."""

import json
import socket
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median
from time import clock_gettime

import servers
from support.kedge import Kedge, Sandbox
from support.stage import Process, Stage
from support.web import Client, session_id

LIMIT_MS: int = 50
KIB: int = 1024
ROUNDS: int = 5


def fill(piece: str, size: int) -> str:
    return piece * (size // len(piece.encode()))


def marks(size: int) -> str:
    """In the order that takes longest to normalize."""
    return "a" + fill("\u0301", size // 2) + fill("\u0316", size // 2)


DOCUMENTS: dict[str, str] = {
    "170,000 objects, 30 levels deep": '{"x":' + "[" * 29 + ",".join(["{}"] * 170_000) + "]" * 29 + "}",
    "170,000 strings": json.dumps({"authorization_servers": [""] * 170_000}, separators=(",", ":")),
    "as many numbers as are allowed": json.dumps({"x": [0.5] * 3990}),
    "a key of 510 KB of combining marks": f'{{"{marks(510_000)}":1}}',
    "a string of 510 KB of escapes": json.dumps({"resource": "α" * 85_000}),
}
ANSWER_HEADERS: dict[str, list[tuple[str, str]]] = {
    "a challenge of 30,000 tokens": [("WWW-Authenticate", fill("a/", 60_000) + " x")],
    "5,000 headers and 15,000 connection options": [("Connection", fill("b,", 30_000))] + [("a", "")] * 5000,
}
FORMS: dict[str, str] = {
    "32,000 fields": fill("a&", 64_000),
    "a name of 64 KB of combining marks": marks(64_000) + "=1",
    "64 KB of the longest runs of marks that are kept": fill(marks(512), 64_000) + "=1",
}
HEADS: dict[str, tuple[str, str]] = {
    "a path of 5,000 segments": ("/api/" + fill("é/", 15 * KIB), ""),
    "a path of 7,500 plain segments": ("/api/" + fill("a/", 15 * KIB), ""),
    "a path of 4,000 flags": ("/api/" + fill("\U0001f1e6", 15 * KIB), ""),
    "a query of 7,000 fields": ("/login?" + fill("a&", 15 * KIB), ""),
    "14 KB of combining marks in a cookie": ("/api/auth/session", f"Cookie: {fill(marks(512), 14 * KIB)}=1\r\n"),
    "100 headers and 6,000 connection options": ("/api/", f"Connection: {fill('b,', 12_000)}\r\n" + "a: 1\r\n" * 98),
}


class _Handler(BaseHTTPRequestHandler):
    server: "Upstream"

    def do_GET(self) -> None:
        self.server.calls += 1
        self.send_response(self.server.status)
        for name, value in [("Content-Type", "application/json"), *self.server.headers]:
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(self.server.body)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_: object) -> None:
        pass


class Upstream(ThreadingHTTPServer):
    """Stands for a stranger's server, and for a route's."""

    def __init__(self, stage: Stage) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url: str = f"http://127.0.0.1:{self.server_port}"
        self.calls: int = 0
        self.answer(200, [], "{}")
        threading.Thread(target=self.serve_forever, args=(0.05,)).start()
        stage.callback(self.server_close)
        stage.callback(self.shutdown)

    def answer(self, status: int, headers: list[tuple[str, str]], body: str) -> None:
        self.status, self.headers, self.body = status, headers, body.encode()


def cpu_milliseconds(process: Process) -> float:
    """From the process's CPU clock, whose ID is as clock_getcpuclockid(3) makes it. /proc counts only in ticks."""
    return clock_gettime(~process.child.pid << 3 | 2) * 1000


def send_raw(node: Kedge, target: str, headers: str) -> bytes:
    with socket.create_connection(("127.0.0.1", node.port)) as connection:
        connection.sendall(f"GET {target} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n{headers}\r\n".encode())
        return connection.makefile("rb").read()


def measure(stage: Stage, sandbox: Sandbox) -> dict[str, float]:
    """Milliseconds of CPU time for each input."""
    upstream = Upstream(stage)
    route = {"prefix": "/api/", "to": upstream.url, "send": "identity", "auth": "none"}
    token_route = {"prefix": "/corp/", "to": upstream.url, "send": "token", "providers": ["corp"]}
    node = servers.kedge(
        stage, dict(sandbox.config), {"routes": [route, token_route], "limits": {"loginsPerMinute": 0}}
    )
    session = session_id(Client().get(f"{node.url}/mobile-auth", params={"provider": "corp"}))
    costs: dict[str, float] = {}

    def time(name: str, send: Callable[..., object], *arguments: object) -> None:
        def once() -> float:
            before = cpu_milliseconds(node.process)
            send(*arguments)
            return cpu_milliseconds(node.process) - before

        costs[name] = median(once() for _ in range(ROUNDS))

    def start_sign_in() -> None:
        calls = upstream.calls
        Client().post(f"{node.url}/api/auth/mobile-start", json={"handle": upstream.url})
        assert upstream.calls > calls, "Kedge did not fetch the document."

    def get(target: str, headers: str) -> None:
        assert b"x-request-id" in send_raw(node, target, headers), "It was refused before any route saw it."

    def call_upstream() -> None:
        calls = upstream.calls
        send_raw(node, "/corp/", f"Authorization: Bearer {session}\r\n")
        assert upstream.calls > calls, "Kedge did not call the upstream."

    def post_form(form: str) -> None:
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        assert Client().post(f"{node.url}/oauth/token", data=form.encode(), headers=headers).status_code in (400, 401)

    for name, (target, headers) in HEADS.items():
        time(f"Request: {name}", get, target, headers)
    for name, form in FORMS.items():
        time(f"Form: {name}", post_form, form)
    for name, document in DOCUMENTS.items():
        upstream.answer(200, [], document)
        time(f"A stranger's metadata: {name}", start_sign_in)
    for name, fields in ANSWER_HEADERS.items():
        upstream.answer(401, fields, "{}")
        time(f"An upstream's answer: {name}", call_upstream)
    node.process.stop()
    return costs
