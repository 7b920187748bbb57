/// Format 2 tells users, identities, sessions and grants apart.
extension Schema {
    var format2: [Step] {
        [
            Step("columns", dialect.locking("sessions, users, grants, tickets, changes") + renames),
            Step("identities", identities),
            Step("identity indexes", identityIndexes),
            Step("grants", grants),
            Step("grant indexes", grantIndexes),
            Step("connections, bans and events", newTables),
        ]
    }

    private var renames: [SQL] {
        [
            "ALTER TABLE sessions RENAME COLUMN key TO hash",
            "ALTER TABLE sessions RENAME COLUMN user_id TO identity_id",
            "ALTER TABLE grants RENAME COLUMN user_id TO identity_id",
            "DROP INDEX tickets_pending",
            "ALTER TABLE tickets RENAME TO single_use",
            "ALTER TABLE single_use ADD COLUMN is_claimed BIGINT NOT NULL DEFAULT 0",
            "CREATE INDEX single_use_pending ON single_use (expires_at) WHERE key_id IS NOT NULL AND is_claimed = 0",
        ] + dialect.changesTableRenames
    }

    /// A user has no row but those of their identities. The first has `id = user_id`, and dates the user.
    private var identities: [SQL] {
        let text = dialect.text
        let atprotoProvider: SQL = "coalesce((SELECT min(provider) FROM issuers WHERE issuer = 'atproto'), 'atproto')"
        // Format 1 did not date users. The present would pass a user who is restored from a backup, and was deleted
        // after it, for one who has come back since. So one without sessions is as old as the database.
        let createdAt: SQL = "coalesce(s.first_sign_in, (SELECT min(announced_at) FROM announced_keys), 0)"
        return [
            """
            CREATE TABLE identities (
                id \(text) NOT NULL PRIMARY KEY,
                user_id \(text) NOT NULL,
                provider \(text) NOT NULL,
                profile \(text) NOT NULL,
                search_handle \(text) NOT NULL,
                search_email \(text),
                linked_at BIGINT NOT NULL,
                last_seen_at BIGINT NOT NULL)
            """,
            """
            INSERT INTO identities
            SELECT u.id, u.id, CASE WHEN u.id LIKE 'did:%' THEN \(atprotoProvider) ELSE \(dialect.beforeColon("u.id")) END,
                u.profile, \(dialect.lowercased(member: "handle", of: "u.profile")),
                \(dialect.lowercased(member: "email", of: "u.profile")),
                \(createdAt), \(createdAt)
            FROM users u LEFT JOIN (
                SELECT identity_id, min(created_at) AS first_sign_in FROM sessions GROUP BY identity_id
            ) s ON s.identity_id = u.id
            ORDER BY u.id
            """,
            "DROP TABLE users",
        ]
    }

    private var identityIndexes: [SQL] {
        [
            "CREATE INDEX identities_by_user ON identities (user_id)",
            "CREATE INDEX identities_by_handle ON identities (search_handle, user_id)",
            "CREATE INDEX identities_by_email ON identities (search_email, user_id) WHERE search_email IS NOT NULL",
        ]
    }

    /// The issuer is in the sealed box, so a migrated grant has none until its next refresh.
    private var grants: [SQL] {
        [
            "ALTER TABLE grants ADD COLUMN owner \(dialect.text) NOT NULL DEFAULT 'session'",
            "ALTER TABLE grants ADD COLUMN issuer \(dialect.text)",
            "ALTER TABLE grants ADD COLUMN refused_since BIGINT",
            "DROP INDEX grants_by_work",
            "UPDATE grants SET owner = 'nobody' WHERE is_orphan = 1",
        ]
    }

    /// A stored format 2 also has `grants_by_work`, `grants_orphaned` and `grants_failing`. Format 3 replaces them in the
    /// same transaction, so building them here would only cost time.
    private var grantIndexes: [SQL] { ["CREATE INDEX grants_by_identity ON grants (identity_id)"] }

    private var newTables: [SQL] {
        let text = dialect.text
        return [
            """
            CREATE TABLE connections (
                user_id \(text) NOT NULL,
                provider \(text) NOT NULL,
                identity_id \(text) NOT NULL,
                grant_key \(text) NOT NULL UNIQUE,
                PRIMARY KEY (user_id, provider))
            """,
            "CREATE TABLE bans (identity_id \(text) NOT NULL PRIMARY KEY, user_id \(text) NOT NULL)",
            "CREATE INDEX bans_by_user ON bans (user_id)",
            """
            CREATE TABLE events (
                number \(dialect.serialKey),
                id \(text) NOT NULL,
                type \(text) NOT NULL,
                happened_at BIGINT NOT NULL,
                data \(text) NOT NULL,
                user_id \(text) NOT NULL)
            """,
            "CREATE INDEX events_by_user ON events (user_id, number)",
            "CREATE INDEX events_by_time ON events (happened_at)",
            """
            CREATE TABLE event_counts (
                hour BIGINT NOT NULL,
                type \(text) NOT NULL,
                provider \(text) NOT NULL,
                reason \(text) NOT NULL,
                total BIGINT NOT NULL,
                PRIMARY KEY (hour, type, provider, reason))
            """,
            "CREATE TABLE webhooks (id \(text) NOT NULL PRIMARY KEY, types \(text) NOT NULL, seen_at BIGINT NOT NULL)",
            // A delivery holds a copy of its event, which may be kept for less long. Without `due_at`, it has failed.
            """
            CREATE TABLE deliveries (
                webhook \(text) NOT NULL,
                id \(text) NOT NULL,
                type \(text) NOT NULL,
                happened_at BIGINT NOT NULL,
                data \(text) NOT NULL,
                attempts BIGINT NOT NULL,
                queued_at BIGINT NOT NULL,
                due_at BIGINT,
                PRIMARY KEY (webhook, id))
            """,
            "CREATE INDEX deliveries_by_time ON deliveries (webhook, due_at)",
            "CREATE INDEX deliveries_failed ON deliveries (happened_at) WHERE due_at IS NULL",
        ]
    }
}
