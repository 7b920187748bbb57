"""Large stores in format 1: the released fixture, with rows added by plain SQL."""

import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import names
from support.stage import ROOT

FIXTURE: Path = ROOT / "Tests/Fixtures/format-1"
GRANT_BYTES: int = 900
# More users than this go round the same names again.
NAME_SAMPLE: int = 50_000


@dataclass(frozen=True)
class Dialect:
    # 32 random hexadecimal digits.
    token: str
    box: str


def filling(users: int, dialect: Dialect) -> str:
    """Each user has a name, a handle, an address and one session.

    Each grant was refreshed a short while ago. So no work on it is due, and no box is opened.
    """
    now = int(time.time() * 1000)
    next_week = now + 7 * 86_400_000
    sample = names.sample(min(users, NAME_SAMPLE))
    return f"""
        CREATE TEMPORARY TABLE names (place INTEGER PRIMARY KEY, display_name TEXT);
        INSERT INTO names VALUES {", ".join(f"({place}, '{name}')" for place, name in enumerate(sample))};
        CREATE TEMPORARY TABLE people AS
            WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {users})
            SELECT n, 'did:plc:' || {dialect.token} AS id, {dialect.token} AS name,
                'session-key' || {dialect.token} AS key
            FROM numbers;
        INSERT INTO users
            SELECT id, '{{"handle":"' || substr(name, 1, 12) || '.example.com","displayName":"' || display_name
                || '","email":"' || substr(name, 13, 12) || '@example.com","pds":"https://pds.example.com"}}'
            FROM people JOIN names ON place = n % {len(sample)};
        INSERT INTO sessions
            SELECT p.key, p.id, 'atproto', 'classic', 'iPhone', NULL, {now}, {now}, {now}, {next_week} + n,
                model.credentials, model.key_ids, 1
            FROM people p, (SELECT * FROM sessions WHERE app = 'classic' LIMIT 1) AS model;
        INSERT INTO grants (key, user_id, provider, version, key_id, box, scope, due_at, work_at)
            SELECT key, id, 'atproto', 1, (SELECT min(key_id) FROM grants), {dialect.box}, 'atproto', {next_week},
                {next_week} - n
            FROM people;
        DELETE FROM sessions WHERE key NOT LIKE 'session-key%';
        DELETE FROM grants WHERE key NOT LIKE 'session-key%';
    """


def make_sqlite(file: Path, users: int) -> None:
    shutil.copyfile(FIXTURE / "kedge.sqlite", file)
    dialect = Dialect(token="lower(hex(randomblob(16)))", box=f"zeroblob({GRANT_BYTES})")
    with closing(sqlite3.connect(file)) as connection:
        settings = "PRAGMA journal_mode = OFF; PRAGMA cache_size = -600000; PRAGMA temp_store = MEMORY;"
        connection.executescript(f"{settings} BEGIN; {filling(users, dialect)} COMMIT; PRAGMA journal_mode = WAL;")


def make_postgres(url: str, users: int) -> None:
    dialect = Dialect(token="md5(random()::text)", box=f"decode(repeat('00', {GRANT_BYTES}), 'hex')")
    fixture = (FIXTURE / "postgres.sql").read_text()
    # As in any dump, the indexes come last, which is much quicker.
    tables, marker, indexes = fixture.partition("SELECT pg_catalog.setval")
    script = (
        f"{tables} SET search_path = kedge; {filling(users, dialect)} {marker}{indexes} VACUUM ANALYZE; CHECKPOINT;"
    )
    psql = ["psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", url]
    subprocess.run(psql, input=script, encoding="utf-8", stdout=subprocess.DEVNULL, check=True)
