"""Measures work that must not grow with what is waiting. It fails if a target is missed."""

import argparse
import json
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import waiting_store
from measuring import WARM_UP_SECONDS, cpu_seconds
from support.kedge import Config, Kedge, Sandbox
from support.postgres import Postgres
from support.stage import BINARIES, Process, Stage, eventually
from support.web import Client

REVOCATION_SECONDS: int = 15
IDLE_PERCENT: int = 2
# A refresh times out after a minute, and only then does Kedge know that its issuer hangs.
HUNG_WARM_UP_SECONDS: int = 65
# Half of them are `corp`'s, which is more than Kedge gets to while their issuer hangs.
REAL_SESSIONS: int = 2000
CALLS_PER_ISSUER: int = 32
# Kedge makes this many attempts at once, before it slows down for a receiver that fails.
FIRST_RETRIES: int = 32
# A node goes back to revoking at full speed within this time after a command has ended.
NOTICE_SECONDS: int = 5
ORPHAN_SECONDS: int = 15
# The most attempts to revoke that a node starts in a second while a command runs.
SLOWED_ATTEMPTS: int = 64


class Peers:
    """An OIDC issuer whose token endpoint never answers, and a webhook receiver that refuses everything."""

    def __init__(self, stage: Stage) -> None:
        self.token_requests: int = 0
        self.deliveries: int = 0
        peers, released = self, threading.Event()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                endpoints = ("authorization_endpoint", "token_endpoint", "jwks_uri")
                self.answer(200, {"issuer": peers.origin} | {name: f"{peers.origin}/{name}" for name in endpoints})

            def do_POST(self) -> None:
                self.rfile.read(int(self.headers["Content-Length"]))
                if self.path == "/hook":
                    peers.deliveries += 1
                    self.answer(503, {})
                else:
                    peers.token_requests += 1
                    released.wait()

            def answer(self, status: int, document: dict[str, str]) -> None:
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(document).encode())

            def log_message(self, *_: object) -> None:
                pass

        self.origin: str = stage.serve(Handler)
        stage.callback(released.set)


class Bench:
    """One store. Each measure starts Kedge with the config that makes it meet one kind of waiting work."""

    def __init__(self, stage: Stage, database: str, waiting: int, seconds: int) -> None:
        # It makes a debug build read a file whenever it reads the time.
        del stage.environment["KEDGE_TEST_CLOCK"]
        self.stage: Stage = stage
        self.database: str = database
        self.waiting: int = waiting
        self.seconds: int = seconds
        self.peers: Peers = Peers(stage)
        self.node: Kedge = Kedge(stage)
        self.servers: list[Process] = []
        sandbox = Sandbox(stage)
        directory = sandbox.origins["directory"]
        self.atproto: Config = {"id": "atproto", "type": "atproto", "plcUrl": directory, "handleResolver": directory}
        self.webhook: Config = {"url": f"{self.peers.origin}/hook", "secret": "whsec_" + "A" * 32}
        self.config: dict[str, object] = {
            **sandbox.config,
            "providers": [self.atproto],
            "dataDir": str(stage.folder),
            "limits": {"loginsPerMinute": 1_000_000, "sessionsPerUser": 1_000_000},
        }
        self.seed()

    def seed(self) -> None:
        start = time.monotonic()
        keys = self.stage.write("keys.json", self.stage.run(BINARIES / "kedge", "keys", "generate"))
        keys.chmod(0o600)
        file = self.stage.folder / "kedge.sqlite"
        store: waiting_store.Store = waiting_store.SQLite(file)
        location = str(file)
        if self.database == "postgres":
            postgres = Postgres(self.stage, durable=True)
            self.servers.append(postgres.process)
            self.config["database"] = location = postgres.url
            store = waiting_store.PostgreSQL(postgres.url)
        self.stage.run(BINARIES / "kedge-seed", keys, location, str(REAL_SESSIONS), self.peers.origin)
        self.start(webhooks=[self.webhook]).stop()
        waiting_store.fill(store, self.waiting)
        os.sync()
        print(f"{self.database}: seeded in {time.monotonic() - start:.0f} s", flush=True)

    def start(self, **keys: object) -> Process:
        return self.node.configure(self.config, **keys).start().process

    def note(self, measure: str, figure: str) -> None:
        print(f"| {measure} | {self.database} | {figure} |", flush=True)

    def idle(self, measure: str, warm_up: int = WARM_UP_SECONDS, **keys: object) -> bool:
        """Kedge's and the database's CPU time together, as a share of one core."""
        servers = [self.start(**keys), *self.servers]
        time.sleep(warm_up)
        before, start = sum(map(cpu_seconds, servers)), time.monotonic()
        time.sleep(self.seconds)
        percent = (sum(map(cpu_seconds, servers)) - before) * 100 / (time.monotonic() - start)
        assert not self.node.events("chore_failed"), self.node.events("chore_failed")
        self.note(measure, f"{percent:.1f}%")
        self.node.process.stop()
        return percent < IDLE_PERCENT

    def webhook_backlog(self) -> bool:
        is_met = self.idle("Idle CPU with a webhook's backlog", webhooks=[self.webhook])
        [row] = json.loads(self.node.command("webhooks", "list", "--json"))
        assert row["pending"] == self.waiting and self.peers.deliveries > FIRST_RETRIES, row
        return is_met

    def overdue_grants(self) -> bool:
        corp = {"id": "corp", "type": "oidc", "issuer": self.peers.origin, "clientId": "kedge", "clientSecret": "none"}
        providers = [self.atproto, corp | {"scope": "openid offline_access"}]
        is_met = self.idle("Idle CPU with a hung issuer's overdue grants", HUNG_WARM_UP_SECONDS, providers=providers)
        failures = self.node.events("refresh_failed")
        assert self.peers.token_requests > max(CALLS_PER_ISSUER, len(failures)), f"It did not hang: {failures[:1]}"
        return is_met

    def set_file_cache(self, is_empty: bool) -> None:
        """Some machines drop files from memory after a minute without use, and others keep them."""
        os.sync()
        for file in filter(Path.is_file, self.stage.folder.rglob("*")):
            with suppress(FileNotFoundError), file.open("rb") as content, open(os.devnull, "wb") as nowhere:
                if is_empty:
                    os.posix_fadvise(content.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                else:
                    shutil.copyfileobj(content, nowhere)

    def sign_in_until(self, is_over: Callable[[], bool], measure: str) -> bool:
        """People sign in one after another. Returns whether all of them could."""
        times: list[float] = []
        failures = 0
        while not is_over():
            began = time.monotonic()
            reply = Client().get(f"{self.node.url}/mobile-auth", params={"provider": "atproto", "handle": "alice.test"})
            failures += "session_token=" not in reply.headers.get("Location", "")
            times.append(time.monotonic() - began)
            time.sleep(0.05)
        self.note(measure, f"{failures} of {len(times)} failed, and the slowest took {max(times):.2f} s")
        return not failures

    def revocation(self, from_disk: bool) -> bool:
        self.set_file_cache(is_empty=from_disk)
        self.start()
        count = waiting_store.retired_sessions(self.waiting)
        start = time.monotonic()
        arguments = ["sessions", "revoke", "--app", waiting_store.RETIRED_APP, "--config", str(self.node.config_file)]
        command = self.stage.start(self.node.program, *arguments)
        ends: list[float] = []
        threading.Thread(target=lambda: (command.child.wait(), ends.append(time.monotonic()))).start()
        could_sign_in = self.sign_in_until(lambda: bool(ends), "Sign-ins meanwhile")
        assert f"Ended {count} session(s)." in command.output, command.output
        seconds = ends[0] - start
        self.note(f"`sessions revoke --app`, {count:,} sessions", f"{seconds:.1f} s")
        eventually("the server to log them", lambda: len(self.node.events("session.ended")) >= count)
        return seconds < REVOCATION_SECONDS and could_sign_in

    def orphaned_grants(self) -> bool:
        """The node is left to work through the grants of the sessions that the command has ended."""
        time.sleep(NOTICE_SECONDS)
        before, start = len(self.node.events("revocation_failed")), time.monotonic()
        could_sign_in = self.sign_in_until(lambda: time.monotonic() > start + ORPHAN_SECONDS, "Sign-ins afterwards")
        seconds = time.monotonic() - start
        attempts = len(self.node.events("revocation_failed")) - before
        self.note("Attempts to revoke afterwards", f"{attempts / seconds:.0f} a second")
        return could_sign_in and attempts / seconds > 2 * SLOWED_ATTEMPTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--waiting", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=int, default=30, help="how long each idle node is watched")
    parser.add_argument("--only", choices=["sqlite", "postgres"])
    parser.add_argument("--from-disk", action="store_true", help="begin the revocation with no file in the cache")
    arguments = parser.parse_args()
    results: list[bool] = []
    for database in [arguments.only] if arguments.only else ["sqlite", "postgres"]:
        with Stage() as stage:
            bench = Bench(stage, database, arguments.waiting, arguments.seconds)
            results.append(bench.idle("Idle CPU with neither"))
            results += [bench.webhook_backlog(), bench.overdue_grants(), bench.revocation(arguments.from_disk)]
            results.append(bench.orphaned_grants())
    if not all(results):
        raise SystemExit("A target was missed.")


if __name__ == "__main__":
    main()
