"""Fills a store with waiting work by plain SQL, as copies of rows that Kedge wrote. A copy's grant does not open."""

import sqlite3
import subprocess
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

HOUR: int = 3_600_000
RETIRED_APP: str = "retired"
ISSUERS: int = 1000


class SQLite:
    token: str = "lower(hex(randomblob(16)))"

    def __init__(self, file: Path) -> None:
        self.file: Path = file

    def values(self, query: str) -> list[str]:
        with closing(sqlite3.connect(self.file)) as connection:
            return [str(row[0]) for row in connection.execute(query)]

    def execute(self, statement: str) -> None:
        with closing(sqlite3.connect(self.file)) as connection, connection:
            connection.execute(statement)

    def columns(self, table: str) -> list[str]:
        return self.values(f"SELECT name FROM pragma_table_info('{table}')")

    def load(self, script: str) -> None:
        """Without triggers, and with the indexes built last, which is much quicker."""
        extras = "FROM sqlite_master WHERE type IN ('index', 'trigger') AND sql IS NOT NULL"
        drops = "".join(self.values(f"SELECT 'DROP ' || type || ' ' || name || ';' {extras}"))
        creations = "".join(self.values(f"SELECT sql || ';' {extras}"))
        settings = "PRAGMA journal_mode = OFF; PRAGMA cache_size = -600000; PRAGMA temp_store = MEMORY;"
        with closing(sqlite3.connect(self.file)) as connection:
            connection.executescript(
                f"{settings} BEGIN; {drops} {script} {creations} COMMIT; PRAGMA journal_mode = WAL"
            )


class PostgreSQL:
    token: str = "md5(random()::text)"

    def __init__(self, url: str) -> None:
        self.url: str = url

    def values(self, query: str) -> list[str]:
        psql = ["psql", "--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1", self.url]
        script = f"SET search_path = kedge; {query}"
        return subprocess.run(psql, input=script, text=True, stdout=subprocess.PIPE, check=True).stdout.splitlines()

    def execute(self, statement: str) -> None:
        self.values(statement)

    def columns(self, table: str) -> list[str]:
        return self.values(
            f"SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped"
        )

    def load(self, script: str) -> None:
        """Without triggers, and with the indexes built last, which is much quicker."""
        extras = "FROM pg_indexes WHERE schemaname = 'kedge' AND indexdef NOT LIKE 'CREATE UNIQUE%'"
        drops = "".join(self.values(f"SELECT 'DROP INDEX ' || indexname || ';' {extras}"))
        creations = "\n".join(self.values(f"SELECT indexdef || ';' {extras}"))
        settings = "SET session_replication_role = replica; SET maintenance_work_mem = '512MB';"
        self.values(f"{settings} {drops} {script} {creations} VACUUM ANALYZE; CHECKPOINT;")


Store = SQLite | PostgreSQL


def copies(store: Store, table: str, model: str, changes: Mapping[str, str]) -> str:
    """A copy of a row that meets `model` for each of the `people`."""
    columns = store.columns(table)
    values = ", ".join(changes.get(column, f"model.{column}") for column in columns)
    return f"""
        INSERT INTO {table} ({", ".join(columns)}) SELECT {values}
        FROM people, (SELECT * FROM {table} WHERE {model} LIMIT 1) AS model;"""


def retired_sessions(waiting: int) -> int:
    return waiting // 50


def fill(store: Store, waiting: int) -> None:
    """Adds `waiting` sessions of `corp` whose grants are overdue, and as many deliveries to the one webhook.

    Spread among them are AT Protocol sessions of the retired app, at many issuers. The grants that `corp` had before
    are the longest overdue, so they are the ones that Kedge gets to.
    """
    now = int(time.time() * 1000)
    total = waiting + retired_sessions(waiting)
    provider = "CASE WHEN is_retired THEN 'atproto' ELSE 'corp' END"
    owned = {"identity_id": f"{provider} || ':' || person", "provider": provider}
    identity = {"id": owned["identity_id"], "user_id": "holder", "search_handle": "person"}
    session = {
        "hash": "secret",
        "app": f"CASE WHEN is_retired THEN '{RETIRED_APP}' ELSE model.app END",
        "expires_at": "model.expires_at + n",
        "last_seen_at": f"{now}",
    }
    grant = {
        "key": "secret",
        "issuer": f"CASE WHEN is_retired THEN 'https://pds' || (n / 51 % {ISSUERS}) || '.test' ELSE model.issuer END",
        "work_at": f"CASE WHEN is_retired THEN {now + 24 * HOUR} ELSE {now - HOUR} END + n % {HOUR // 2}",
    }
    store.load(f"""
        CREATE TEMPORARY TABLE people AS
            WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {total})
            SELECT n, n % 51 = 0 AS is_retired, {store.token} AS person, {store.token} AS secret,
                {store.token} AS holder, {now - HOUR} + n % {HOUR // 2} AS moment
            FROM numbers;
        UPDATE grants SET work_at = {now - 2 * HOUR} WHERE provider = 'corp';
        {copies(store, "users", "is_banned = 0", {"id": "holder"})}
        INSERT INTO user_names (term, user_id) SELECT term, holder FROM people, user_names
            WHERE user_id = (SELECT user_id FROM identities WHERE provider = 'corp' LIMIT 1);
        {copies(store, "identities", "provider = 'corp'", identity | {"provider": provider})}
        {copies(store, "sessions", "provider = 'corp'", session | owned)}
        {copies(store, "grants", "provider = 'corp'", grant | owned)}
        INSERT INTO deliveries (webhook, id, type, happened_at, data, attempts, queued_at, due_at)
            SELECT webhooks.id, 'evt_' || secret, model.type, moment, model.data, 0, moment, moment
            FROM people, webhooks, (SELECT * FROM events LIMIT 1) AS model WHERE NOT is_retired;
        INSERT INTO backlog_changes (webhook, pending, failed) SELECT id, {waiting}, 0 FROM webhooks;
    """)
