"""Streams and WebSockets end with their session, on any node, and with nothing else."""

import socket
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pytest
import requests
from support import proxies
from support.kedge import Kedge, Sandbox, key_file, sign_in
from support.live import Chat, Feed, closing, echoes, greeting
from support.postgres import Postgres
from support.stage import TIMEOUT, Stage, eventually
from support.web import HOST, ORIGIN, Client, Site, bearer
from websockets.sync.client import ClientConnection, connect


@dataclass(frozen=True)
class Cluster:
    """nginx leads to the first node alone."""

    stage: Stage
    database: Postgres
    site: Site
    nodes: list[Kedge]

    def app(self) -> dict[str, str]:
        return bearer(sign_in(Client(self.site), ORIGIN))

    def websocket(self, path: str, headers: Mapping[str, str]) -> ClientConnection:
        connection = connect(
            f"wss://{HOST}{path}",
            sock=socket.create_connection(("127.0.0.1", self.site.port)),
            ssl=self.site.websocket_tls(),
            additional_headers=headers,
            open_timeout=TIMEOUT,
            ping_interval=None,
        )
        return self.stage.enter_context(connection)

    def stream(self, path: str, headers: Mapping[str, str]) -> Iterator[bytes]:
        pieces = Client().get(self.nodes[0].url + path, headers=headers, stream=True).iter_content(None)
        assert next(pieces) == b"data: first\n\n"
        return pieces

    def sign_out_elsewhere(self, headers: Mapping[str, str]) -> None:
        Client().post(f"{self.nodes[1].url}/api/auth/logout", headers=headers).raise_for_status()


@pytest.fixture
def cluster(stage: Stage, sandbox: Sandbox) -> Cluster:
    chat, feed = Chat(stage), Feed(stage)
    database, site, nodes = Postgres(stage), Site.create(stage), [Kedge(stage), Kedge(stage)]
    keys = stage.write("keys.json", key_file())
    # Longer than any wait here, so that no time-out passes for a session's end.
    identity = {"send": "identity", "timeout": "1h", "webSocketTimeout": "1h"}
    token = identity | {"send": "token", "providers": ["atproto"]}
    routes = [
        identity | {"prefix": "/chat/", "to": chat.url, "delegate": True},
        identity | {"prefix": "/feed/", "to": feed.url},
        token | {"prefix": "/api/chat/", "to": chat.url},
        token | {"prefix": "/api/feed/", "to": feed.url},
    ]
    for node in nodes:
        node.configure(sandbox.config, publicUrl=ORIGIN, database=database.url, keysFile=str(keys), routes=routes)
        node.start()
    sandbox.control("map", origin=ORIGIN, port=nodes[0].port)
    proxies.nginx(stage, site, nodes[:1], stage.port())
    return Cluster(stage, database, site, nodes)


def test_a_logout_on_another_node_ends_all_of_that_sessions_streams(cluster: Cluster) -> None:
    app, other_device = cluster.app(), cluster.app()
    own, other = cluster.websocket("/chat/", app), cluster.websocket("/chat/", other_device)
    backend = {"Authorization": f"Kedge {greeting(own)['headers']['x-kedge-assertion']}"}
    delegated = cluster.websocket("/api/chat/", backend)
    assert greeting(other) and greeting(delegated) and echoes(own) and echoes(delegated)
    events = [cluster.stream("/feed/events", app), cluster.stream("/api/feed/events", backend)]
    download = cluster.stream("/feed/file", app)

    cluster.sign_out_elsewhere(app)
    assert closing(own) == closing(delegated) == (1008, "session_ended")
    assert [list(stream) for stream in events] == [[], []]
    with pytest.raises(requests.exceptions.ChunkedEncodingError):
        list(download)
    assert echoes(other)


@pytest.mark.parametrize("path", ["/xrpc/com.example.write", "/api/feed/file"])
def test_an_upload_cannot_be_finished_after_its_session(cluster: Cluster, path: str) -> None:
    app = cluster.app()
    head = f"POST {path} HTTP/1.1\r\nHost: kedge\r\nAuthorization: {app['Authorization']}\r\n"
    with socket.create_connection(("127.0.0.1", cluster.nodes[0].port), TIMEOUT) as upload:
        upload.sendall(f"{head}Content-Length: 1000\r\nExpect: 100-continue\r\n\r\n".encode())
        assert upload.recv(4096).startswith(b"HTTP/1.1 100 ")
        cluster.sign_out_elsewhere(app)
        answer = upload.recv(4096)
        assert answer.startswith(b"HTTP/1.1 401 ") and b'realm="kedge"' in answer, answer


def test_an_outage_and_a_tokens_expiry_end_nothing_and_the_sessions_expiry_does(cluster: Cluster) -> None:
    app, marker = cluster.app(), cluster.app()
    own, marked = cluster.websocket("/chat/", app), cluster.websocket("/chat/", marker)
    backend = {"Authorization": f"Kedge {greeting(own)['headers']['x-kedge-assertion']}"}
    delegated = cluster.websocket("/api/chat/", backend)
    assert greeting(delegated) and greeting(marked)

    node = cluster.nodes[0]
    cluster.database.stop()
    cluster.stage.advance_clock(2 * 3600)
    eventually("the outage to show", lambda: Client().get(f"{node.url}/ready").status_code == 503)
    assert echoes(own) and echoes(delegated)
    cluster.database.start()
    for node in cluster.nodes:
        eventually("the store", lambda url=node.url: Client().get(f"{url}/api/auth/session", headers=marker).ok)
    assert Client().get(f"{cluster.nodes[0].url}/api/feed/events", headers=backend).status_code == 401

    # That shows that the node has looked at its sessions since.
    cluster.sign_out_elsewhere(marker)
    assert closing(marked) == (1008, "session_ended")
    assert echoes(own) and echoes(delegated)

    # The session is due to expire, and only the store may say that it has.
    cluster.database.stop()
    cluster.stage.advance_clock(31 * 86_400)
    eventually(
        "a failed check", lambda: "chore=checkWatchedSessions" in "".join(cluster.nodes[0].events("chore_failed"))
    )
    assert echoes(own)
    cluster.database.start()
    assert closing(own) == closing(delegated) == (1008, "session_ended")
