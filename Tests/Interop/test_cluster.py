"""Two nodes on one PostgreSQL behind nginx, under steady load, through what docs/guides/deployment.md says is safe."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import pytest
from support import proxies
from support.backend import Backend
from support.kedge import Kedge, Sandbox, key_file, sign_in
from support.load import REFRESH, Device, Load
from support.postgres import Postgres
from support.stage import Stage, eventually
from support.web import ORIGIN, Client, Site, bearer

# How long a key must have been published, which is also longer than `rotationGrace`.
PUBLICATION_SECONDS: int = 601
# An API's 401s cause one refresh of a grant in less than this.
REJECTION_SECONDS: int = 11


@dataclass(frozen=True)
class Cluster:
    stage: Stage
    sandbox: Sandbox
    database: Postgres
    nodes: list[Kedge]
    site: Site
    devices: list[Device]
    load: Load

    def expect_only_good_answers(self) -> None:
        seen = self.load.settle()
        print(dict(seen))
        assert {outcome for _, outcome in seen} == {"200"}, seen

    def force_grant_refreshes(self) -> None:
        with self.load.paused():
            self.stage.advance_clock(REJECTION_SECONDS)
        self.sandbox.control("atproto/drop-access-tokens")

    def reload(self) -> None:
        for node in self.nodes:
            node.reload()
            self.force_grant_refreshes()
            self.expect_only_good_answers()

    def let_time_pass(self) -> None:
        # A jump of the clock would time out whatever is in flight.
        with self.load.paused():
            self.stage.advance_clock(PUBLICATION_SECONDS)
        self.expect_only_good_answers()

    def keys(self) -> dict[tuple[str, str], str]:
        """The IDs, by use and state."""
        rows = json.loads(self.nodes[0].command("keys", "list", "--json"))
        return {(row["use"], row["state"]): row["id"] for row in rows}


def signed_in(site: Site, handle: str) -> Device:
    session = sign_in(Client(site), ORIGIN, handle)
    return Device(Client(site).get(f"{ORIGIN}/api/auth/session", headers=bearer(session)).json()["did"], session)


@pytest.fixture
def cluster(stage: Stage, sandbox: Sandbox) -> Iterator[Cluster]:
    database, site, nodes = Postgres(stage), Site.create(stage), [Kedge(stage), Kedge(stage)]
    keys = stage.write("keys.json", key_file())
    gate = {"id": "web", "audience": proxies.AUDIENCE}
    for node in nodes:
        node.configure(sandbox.config, publicUrl=ORIGIN, database=database.url, keysFile=str(keys), forwardAuth=[gate])
        node.start()
    sandbox.control("map", origin=ORIGIN, port=nodes[0].port)
    proxies.nginx(stage, site, nodes, Backend(stage, site).server_port)
    devices = [signed_in(site, handle) for handle in ("alice.test", "bob.test") * 2]
    cluster = Cluster(stage, sandbox, database, nodes, site, devices, Load(stage, site, devices))
    cluster.expect_only_good_answers()
    for node in nodes:
        assert any("path=/xrpc/" in line for line in node.events("request")), "A node gets no share of the load."
    yield cluster
    counters = sandbox.counters()
    assert counters["refreshes"] >= len(devices)
    assert (counters["destroyedGrants"], counters["liveGrants"]) == (0, len(devices))


def test_rolling_both_nodes_fails_no_request(cluster: Cluster) -> None:
    for node in cluster.nodes:
        cluster.force_grant_refreshes()
        assert node.process.stop() == 0
        cluster.expect_only_good_answers()
        node.start()
    cluster.expect_only_good_answers()


def test_restarting_postgres_gives_503_or_a_correct_answer(cluster: Cluster) -> None:
    cluster.force_grant_refreshes()
    cluster.database.stop()
    eventually("the outage to show", lambda: cluster.load.outcomes()["503"] >= 100)
    assert Client(cluster.site).get(f"{ORIGIN}/ready").status_code == 503
    cluster.database.start()

    seen = cluster.load.settle()
    print(dict(seen))
    assert {outcome for _, outcome in seen} == {"200", "503"}, seen
    # Anchor apps sign out on any other answer to a refresh.
    assert {outcome for path, outcome in seen if path == REFRESH.path} == {"200"}


def test_rotating_every_key_fails_no_request(cluster: Cluster) -> None:
    kedge, original = cluster.nodes[0], cluster.keys()
    kedge.command("keys", "add")
    assert "lack the key" in kedge.command("keys", "promote", status=1)
    cluster.reload()
    assert "Wait" in kedge.command("keys", "promote", status=1)
    cluster.let_time_pass()
    kedge.command("keys", "promote")
    cluster.reload()

    old = {use: key for (use, state), key in cluster.keys().items() if state == "previous"}
    assert "live session(s) need the session key" in kedge.command("keys", "retire", old["session"], status=1)
    # A generation that was handed out under the old key becomes the previous one, and then retires.
    cluster.let_time_pass()
    cluster.let_time_pass()
    kedge.command("keys", "retire", old["session"], old["storage"], old["signing"])
    cluster.reload()

    # AT Protocol ties a grant to the client key that it began with, so that key outlasts these sessions.
    assert "4 live session(s) need the client key" in kedge.command("keys", "retire", status=1)
    with cluster.load.paused():
        for device in cluster.devices:
            Client(cluster.site).post(f"{ORIGIN}/api/auth/logout", headers=bearer(device.session)).raise_for_status()
            device.session = signed_in(cluster.site, device.did).session
    eventually("the revocations", lambda: cluster.sandbox.counters()["liveGrants"] == len(cluster.devices))
    cluster.expect_only_good_answers()
    kedge.command("keys", "retire")
    cluster.reload()
    assert cluster.keys().keys() == original.keys() and not {*cluster.keys().values()} & {*original.values()}
