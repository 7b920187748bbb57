"""Grows a seeded store by plain SQL, which is many times quicker than signing in.

Each copy has its own user, identity, session and grant. The grant does not open, so it serves session checks alone.
The last uses are spread over the past hour, so that a node records uses at the rate at which it would in production.
"""

import base64
import hashlib
import json
import os
import sqlite3
import struct
import subprocess
from contextlib import closing
from pathlib import Path

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from support.postgres import Postgres

APP_PURPOSE: int = 1
HOUR_MS: int = 3_600_000
COPIES: str = "CREATE TEMPORARY TABLE copies (hash TEXT, id TEXT, handle TEXT, age BIGINT);"
COPYING: str = """
    CREATE TEMPORARY TABLE s AS SELECT * FROM sessions WHERE provider = 'atproto' LIMIT 1;
    CREATE TEMPORARY TABLE g AS SELECT grants.* FROM grants, s WHERE key = s.hash;
    CREATE TEMPORARY TABLE i AS SELECT identities.* FROM identities, s WHERE id = s.identity_id;
    CREATE TEMPORARY TABLE n AS SELECT term FROM user_names JOIN i USING (user_id);
    -- A user who begins with a DID is named by it.
    INSERT INTO users (id, created_at) SELECT c.id, linked_at FROM copies c, i;
    INSERT INTO user_names (term, user_id) SELECT term, c.id FROM n, copies c;
    INSERT INTO identities
        SELECT c.id, c.id, provider, replace(profile, search_handle, c.handle), c.handle, NULL, linked_at,
            last_seen_at, is_imported, search_shard
        FROM copies c, i;
    INSERT INTO sessions
        SELECT c.hash, c.id, provider, app, device_name, NULL, created_at - age, authenticated_at - age,
            last_seen_at - age, expires_at - age, credentials, key_ids, revision, NULL
        FROM copies c, s;
    INSERT INTO grants (key, identity_id, provider, version, key_id, box, issuer, scope, due_at, work_at)
        SELECT c.hash, c.id, provider, version, key_id, box, issuer, scope, due_at, work_at FROM copies c, g;
"""

Copy = tuple[str, str, str, int]


def base64url(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def grow(folder: Path, count: int, postgres: Postgres | None) -> list[str]:
    """Returns the new sessions' tokens, sealed as docs/reference/session-tokens.md says."""
    [key] = [key for key in json.loads((folder / "keys.json").read_text())["keys"] if key["use"] == "session"]
    cipher, head = AESGCM(base64.urlsafe_b64decode(key["secret"] + "=")), f"k1.{key['id']}."
    ids: list[str] = []
    copies: list[Copy] = []
    for number in range(count):
        secret, nonce = os.urandom(32), os.urandom(12)
        plaintext = secret + struct.pack(">BIq", APP_PURPOSE, 1, 0)
        ids.append(head + base64url(nonce + cipher.encrypt(nonce, plaintext, head.encode())))
        digest = base64url(hashlib.sha256(secret).digest())
        copies.append((digest, f"did:plc:{number:024}", f"u{number}.example.com", number * HOUR_MS // count))
    if postgres:
        _add_to_postgres(postgres, copies)
    else:
        _add_to_sqlite(folder / "kedge.sqlite", copies)
    return ids


def _add_to_sqlite(file: Path, copies: list[Copy]) -> None:
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -600000; PRAGMA temp_store = MEMORY")
        connection.execute(COPIES)
        connection.executemany("INSERT INTO copies VALUES (?, ?, ?, ?)", copies)
        connection.executescript(f"BEGIN; {COPYING} COMMIT; PRAGMA journal_mode = WAL;")


def _add_to_postgres(postgres: Postgres, copies: list[Copy]) -> None:
    rows = "".join("\t".join(map(str, copy)) + "\n" for copy in copies)
    script = (
        f"SET search_path = kedge; {COPIES} COPY copies FROM STDIN;\n{rows}\\.\n{COPYING} VACUUM ANALYZE; CHECKPOINT;"
    )
    options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]
    subprocess.run([postgres.programs / "psql", *options, postgres.url], input=script, text=True, check=True)


def hashes(file: Path) -> list[str]:
    with closing(sqlite3.connect(file)) as connection:
        return [row[0] for row in connection.execute("SELECT hash FROM sessions")]
