"""Webhooks, verified by the Standard Webhooks project's own library."""

import base64
import os
import secrets
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from standardwebhooks import Webhook, WebhookVerificationError
from support.kedge import Kedge, Sandbox, key_file, sign_in
from support.postgres import Postgres
from support.stage import Stage, eventually
from support.web import Client, bearer


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def test_each_delivery_verifies_under_each_of_its_secrets_alone(stage: Stage, sandbox: Sandbox) -> None:
    deliveries: list[tuple[bytes, dict[str, str]]] = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            deliveries.append((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
            self.send_response(204)
            self.end_headers()

    server = stage.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Receiver))
    threading.Thread(target=server.serve_forever, args=(0.05,)).start()
    stage.callback(server.shutdown)

    old, new = new_secret(), new_secret()
    webhook = {"url": f"http://127.0.0.1:{server.server_port}/", "secret": [old, new]}
    kedge = Kedge(stage).configure(sandbox.config, webhooks=[webhook], accounts={"deletion": True}).start()
    Client().delete(f"{kedge.url}/api/auth/account", headers=bearer(sign_in(Client(), kedge.url))).raise_for_status()
    kedge.command("webhooks", "test")
    eventually("five deliveries", lambda: len(deliveries) == 5)

    for secret in (old, new):
        types = sorted(Webhook(secret).verify(body, headers)["type"] for body, headers in deliveries)
        assert types == ["session.created", "session.ended", "user.created", "user.deleted", "webhook.test"]
    with pytest.raises(WebhookVerificationError):
        Webhook(new_secret()).verify(*deliveries[0])


def test_a_frozen_database_does_not_hold_up_a_stop(stage: Stage, sandbox: Sandbox) -> None:
    postgres = Postgres(stage)
    webhook = {"url": f"http://127.0.0.1:{stage.port()}/", "secret": new_secret()}
    kedge = Kedge(stage).configure(sandbox.config, webhooks=[webhook], database=postgres.url)
    kedge.start(KEDGE_KEYS=key_file())
    sign_in(Client(), kedge.url)

    server = postgres.process.child.pid
    os.kill(server, signal.SIGSTOP)
    stage.callback(os.kill, server, signal.SIGCONT)
    for child in map(int, Path(f"/proc/{server}/task/{server}/children").read_text().split()):
        os.kill(child, signal.SIGSTOP)
        stage.callback(os.kill, child, signal.SIGCONT)
    eventually("a job to meet the frozen database", lambda: kedge.events("chore_failed"))
    kedge.process.child.send_signal(signal.SIGHUP)
    assert kedge.process.stop() == 0
    assert kedge.events("stopped")
