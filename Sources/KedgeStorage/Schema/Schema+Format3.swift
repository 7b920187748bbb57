import KedgeCore

extension Schema {
    var format3: [Step] {
        [
            Step("column names", columnNames),
            Step("grant owners", grantOwners),
            Step("issuers, connections and refreshes", formerIssuers + lastConnections + refreshTimes),
            Step("clock", clock + schedulingTimes),
            Step("indexes for background work", workIndexes),
            Step("room for updates", dialect.leavingRoomForUpdates(in: "identities")),
            Step("queues", queues),
            Step("backlog counts", backlogCounts),
            Step("counters and credentials", counters + credentials),
            Step("users", users),
            Step("names", work: fillUserNames),
            Step("search indexes", searchIndexes),
        ]
    }

    /// An earlier Kedge names one of these columns whenever it reads a session, follows changes or takes a lease. So
    /// one that is still running answers 503. It neither judges a session by older rules nor spends a refresh token.
    private var columnNames: [SQL] {
        dialect.locking("sessions, grants, identities, changes") + [
            "ALTER TABLE sessions RENAME COLUMN device TO device_name",
            "ALTER TABLE changes RENAME COLUMN key TO session_hash",
            "ALTER TABLE grants RENAME COLUMN lease_holder TO leased_by",
        ]
    }

    /// One row, with the last time that a node believed. A node that starts with a wrong clock has no other clue.
    private var clock: [SQL] {
        ["CREATE TABLE clock (settled_at BIGINT)", "INSERT INTO clock SELECT max(last_seen_at) FROM sessions"]
    }

    /// They show which grants were scheduled by a clock that was ahead. For the grants that exist, the time is
    /// estimated from the default `keepAlive`, and written only if it is still to come. A longer `keepAlive` costs one
    /// early refresh.
    private var schedulingTimes: [SQL] {
        let keepAlive = Int(Duration.days(7).milliseconds)
        let estimate: SQL =
            "coalesce(failed_at, CASE WHEN owner = 'nobody' THEN work_at ELSE work_at - \(keepAlive) END)"
        return [
            "ALTER TABLE grants ADD COLUMN scheduled_at BIGINT",
            "UPDATE grants SET scheduled_at = \(estimate) WHERE \(estimate) > \(dialect.clock)",
            "CREATE INDEX grants_by_scheduling ON grants (scheduled_at) WHERE scheduled_at IS NOT NULL",
        ]
    }

    /// `owner` alone says whether a grant is in use. `is_orphan` stays unused, since SQLite would rewrite every grant to
    /// drop it.
    private var grantOwners: [SQL] {
        [
            "DROP INDEX IF EXISTS grants_orphaned",
            "DROP INDEX IF EXISTS grants_failing",
            "CREATE INDEX grants_orphaned ON grants (provider, work_at) WHERE owner NOT IN ('session', 'connection')",
            "CREATE INDEX grants_failing ON grants (provider, owner, failed_at) WHERE failed_at IS NOT NULL",
        ]
    }

    /// Each lets a job go straight to its rows, however many others are waiting.
    private var workIndexes: [SQL] {
        let queue: SQL = "provider, (CASE WHEN owner IN ('session', 'connection') THEN 1 ELSE 0 END)"
        return [
            "CREATE INDEX sessions_by_app ON sessions (app, provider)",
            "CREATE INDEX sessions_by_provider ON sessions (provider)",
            "DROP INDEX IF EXISTS grants_by_work",
            "CREATE INDEX grants_by_work ON grants (\(queue), work_at) WHERE work_at IS NOT NULL",
            """
            CREATE INDEX grants_by_issuer ON grants (\(queue), (coalesce(issuer, provider)), work_at)
            WHERE work_at IS NOT NULL
            """,
            "CREATE INDEX deliveries_untried ON deliveries (webhook, due_at) WHERE attempts = 0",
            "CREATE INDEX deliveries_by_age ON deliveries (webhook, queued_at) WHERE due_at IS NOT NULL",
        ]
    }

    private var counters: [SQL] {
        [
            """
            CREATE TABLE counters (
                name \(dialect.text) NOT NULL PRIMARY KEY, total BIGINT NOT NULL, expires_at BIGINT NOT NULL,
                charges BIGINT NOT NULL DEFAULT 1)
            """,
            "CREATE INDEX counters_by_expiry ON counters (expires_at)",
        ]
    }

    /// A passkey has an identity, and a restore key a session. The sessions of one sign-in have one identity, by whose
    /// index they are found.
    private var credentials: [SQL] {
        let text = dialect.text
        return [
            """
            CREATE TABLE webauthn_credentials (
                key \(text) NOT NULL PRIMARY KEY, identity_id \(text), session_hash \(text), record \(text) NOT NULL)
            """,
            "CREATE INDEX webauthn_credentials_by_identity ON webauthn_credentials (identity_id)",
            "CREATE INDEX webauthn_credentials_by_session ON webauthn_credentials (session_hash)",
            "ALTER TABLE sessions ADD COLUMN sign_in \(text)",
        ]
    }

    private var queues: [SQL] {
        let text = dialect.text
        return [
            """
            CREATE TABLE unlogged_events (
                id \(text) NOT NULL PRIMARY KEY,
                type \(text) NOT NULL,
                happened_at BIGINT NOT NULL,
                data \(text) NOT NULL,
                number BIGINT NOT NULL,
                written_at BIGINT NOT NULL,
                claimed_at BIGINT NOT NULL DEFAULT 0)
            """,
            "CREATE INDEX unlogged_events_by_time ON unlogged_events (written_at)",
            """
            CREATE TABLE unlogged_imports (
                first_id \(text) NOT NULL PRIMARY KEY,
                last_id \(text) NOT NULL,
                after_number BIGINT NOT NULL,
                last_number BIGINT NOT NULL,
                written_at BIGINT NOT NULL)
            """,
            "CREATE INDEX unlogged_imports_by_time ON unlogged_imports (written_at)",
            "ALTER TABLE webhooks ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0",
            """
            CREATE TABLE inherited_queues (
                heir \(text) NOT NULL, source \(text) NOT NULL, last_id \(text), PRIMARY KEY (heir, source))
            """,
        ]
    }

    /// A webhook's backlog is the sum of its rows here. Each change adds a row, since every sign-in would wait for a
    /// single counter. Triggers add them, so that no statement can forget to.
    private var backlogCounts: [SQL] {
        let insertion: SQL = "INSERT INTO backlog_changes (webhook, pending, failed)"
        func counts(of row: SQL, _ sign: SQL) -> SQL {
            """
            (\(row).webhook, CASE WHEN \(row).due_at IS NULL THEN 0 ELSE \(sign) END,
                CASE WHEN \(row).due_at IS NULL THEN \(sign) ELSE 0 END)
            """
        }
        func trigger(_ name: SQL, after change: SQL, if condition: SQL = "true", adding rows: SQL...) -> [SQL] {
            dialect.trigger(
                name, after: change, on: "deliveries", if: condition, run: "\(insertion) VALUES \(SQL.list(rows))")
        }
        let (added, removed) = (counts(of: "NEW", "1"), counts(of: "OLD", "-1"))
        let table: [SQL] = [
            """
            CREATE TABLE backlog_changes (
                number \(dialect.serialKey),
                webhook \(dialect.text) NOT NULL,
                pending BIGINT NOT NULL,
                failed BIGINT NOT NULL)
            """,
            "\(insertion) SELECT webhook, count(due_at), count(*) - count(due_at) FROM deliveries GROUP BY webhook",
        ]
        return table + trigger("count_queued_delivery", after: "INSERT", adding: added)
            + trigger("count_removed_delivery", after: "DELETE", adding: removed)
            + trigger(
                "count_changed_delivery", after: "UPDATE", if: "(OLD.due_at IS NULL) <> (NEW.due_at IS NULL)",
                adding: removed, added)
    }

    private var formerIssuers: [SQL] {
        ["ALTER TABLE issuers ADD COLUMN former_issuers \(dialect.text) NOT NULL DEFAULT '[]'"]
    }

    /// A grant whose access token never expires had no time for its refresh, and so would pass for one that has none.
    private var refreshTimes: [SQL] {
        [
            "UPDATE grants SET due_at = 0 WHERE due_at IS NULL AND work_at IS NOT NULL AND owner IN ('session', 'connection')"
        ]
    }

    /// A row outlasts its connection, so that the same identity can be connected again without a fresh sign-in.
    private var lastConnections: [SQL] {
        let text = dialect.text
        return [
            """
            CREATE TABLE last_connections (
                user_id \(text) NOT NULL,
                provider \(text) NOT NULL,
                identity_id \(text) NOT NULL,
                PRIMARY KEY (user_id, provider))
            """,
            "INSERT INTO last_connections SELECT user_id, provider, identity_id FROM connections",
        ]
    }
}
