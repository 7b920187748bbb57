"""Two nodes behind PgBouncer in transaction mode, with fewer server connections than they have of their own."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support.kedge import Kedge, Sandbox, key_file, sign_in
from support.postgres import Postgres
from support.stage import Stage, eventually
from support.web import Client, bearer


def pgbouncer(stage: Stage, database: Postgres, pool_size: int, settings: str = "") -> str:
    """Returns its URL."""
    port = stage.port()
    config = f"""
        [databases]
        postgres = host=127.0.0.1 port={database.port}
        [pgbouncer]
        listen_addr = 127.0.0.1
        listen_port = {port}
        unix_socket_dir =
        auth_type = trust
        auth_file = {stage.write("users.txt", '"kedge" ""')}
        pool_mode = transaction
        default_pool_size = {pool_size}
        {settings}
    """
    file = stage.write("pgbouncer.ini", "\n".join(line.strip() for line in config.splitlines()))
    stage.start("pgbouncer", file, user=database.owner).wait_for_port(port)
    return f"postgres://kedge@127.0.0.1:{port}/postgres"


def start_nodes(stage: Stage, sandbox: Sandbox, url: str) -> list[Kedge]:
    nodes = [Kedge(stage), Kedge(stage)]
    keys = stage.write("keys.json", key_file())
    return [
        node.configure(sandbox.config, publicUrl=nodes[0].url, database=url, keysFile=str(keys)).start()
        for node in nodes
    ]


# With the second, whatever a transaction leaves in its session is surely gone by the next.
@pytest.mark.parametrize("settings", ["", "server_reset_query_always = 1"], ids=["default", "reset"])
def test_sessions_live_and_end_on_both_nodes(stage: Stage, sandbox: Sandbox, settings: str) -> None:
    first, second = start_nodes(stage, sandbox, pgbouncer(stage, Postgres(stage), 3, settings))
    with ThreadPoolExecutor(8) as pool:
        sessions = list(pool.map(lambda _: sign_in(Client(), first.url), range(16)))
    sandbox.control("atproto/drop-access-tokens")

    def use_and_end(session: str) -> None:
        for node in (first, second):
            session = Client().get(f"{node.url}/mobile/refresh-token", headers=bearer(session)).json()["payload"]["sid"]
            reply = Client().get(f"{node.url}/xrpc/com.atproto.server.getSession", headers=bearer(session))
            assert reply.json()["handle"] == "alice.test"
        Client().post(f"{first.url}/api/auth/logout", headers=bearer(session)).raise_for_status()
        check = f"{second.url}/api/auth/session"
        eventually("the other node", lambda: Client().get(check, headers=bearer(session)).status_code == 401)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(use_and_end, sessions))
    eventually("the revocations", lambda: sandbox.counters()["liveGrants"] == 0)
    assert sandbox.counters()["destroyedGrants"] == 0
    assert "PostgreSQL:" not in first.process.output + second.process.output


def test_a_step_that_waits_is_ended_by_the_server(stage: Stage, sandbox: Sandbox) -> None:
    database = Postgres(stage)
    node, _ = start_nodes(stage, sandbox, pgbouncer(stage, database, 30))
    locking = ["BEGIN", "LOCK TABLE kedge.sessions", "SELECT 'locked'", "SELECT pg_sleep(600)"]
    blocker = stage.start(database.programs / "psql", *(f"--command={command}" for command in locking), database.url)
    blocker.wait_until("it held the lock", lambda: "locked" in blocker.output)
    Client().get(f"{node.url}/mobile-auth", params={"provider": "atproto", "handle": "alice.test"})
    eventually("the cause", lambda: "canceling statement due to statement timeout" in node.process.output)


def test_the_next_user_of_a_server_connection_finds_it_untouched(stage: Stage, sandbox: Sandbox) -> None:
    database = Postgres(stage)
    url = pgbouncer(stage, database, 1)
    state = """
        SELECT pg_backend_pid(), current_setting('search_path'), current_setting('statement_timeout'),
            current_setting('idle_in_transaction_session_timeout'), (SELECT count(*) FROM pg_prepared_statements)
    """
    psql = [database.programs / "psql", "--no-psqlrc", "--command", state, url]
    before = stage.run(*psql)
    sign_in(Client(), start_nodes(stage, sandbox, url)[0].url)
    assert stage.run(*psql) == before
