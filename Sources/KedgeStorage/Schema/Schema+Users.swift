import KedgeSessions

/// The part of format 3 that gives each user a row. Until then a user was the identity that had their ID.
extension Schema {
    var users: [SQL] {
        let text = dialect.text
        return [
            // Null roles and metadata are empty ones, so that most sessions are read without decoding either.
            """
            CREATE TABLE users (
                id \(text) NOT NULL PRIMARY KEY,
                created_at BIGINT NOT NULL,
                is_banned BIGINT NOT NULL DEFAULT 0,
                display_name \(text),
                roles \(text),
                metadata \(text),
                merged_at BIGINT,
                is_guest BIGINT NOT NULL DEFAULT 0,
                is_imported BIGINT NOT NULL DEFAULT 0,
                arrived_at BIGINT,
                is_migration_closed BIGINT NOT NULL DEFAULT 0,
                needs_second_factor BIGINT NOT NULL DEFAULT 0,
                was_banned_there BIGINT NOT NULL DEFAULT 0,
                has_linked BIGINT NOT NULL DEFAULT 0) \(dialect.keptInKeyOrder)
            """,
            "INSERT INTO users (id, created_at) SELECT id, linked_at FROM identities WHERE id = user_id ORDER BY id",
            "UPDATE users SET is_banned = 1 WHERE id IN (SELECT identity_id FROM bans)",
            "UPDATE users SET has_linked = 1 WHERE id IN (SELECT user_id FROM identities WHERE id <> user_id)",
            // Lists leave guests out, and must not have to step over them.
            "CREATE INDEX users_who_are_not_guests ON users (id) WHERE is_guest = 0",
            "CREATE INDEX users_who_were_imported ON users (arrived_at) WHERE is_imported = 1",
            """
            CREATE TABLE merged_users (id \(text) NOT NULL PRIMARY KEY, user_id \(text) NOT NULL, guest_merged_at BIGINT)
            """,
            "CREATE INDEX merged_users_by_user ON merged_users (user_id)",
            // An older ID spells out an account at a provider, which must not outlast its deletion. So these are hashed.
            "CREATE TABLE spent_user_ids (digest \(text) NOT NULL PRIMARY KEY)",
            "ALTER TABLE identities ADD COLUMN is_imported BIGINT NOT NULL DEFAULT 0",
            // Those that imported users have lost, so that no import brings one back.
            "CREATE TABLE removed_identities (digest \(text) NOT NULL PRIMARY KEY)",
            """
            CREATE TABLE refused_sign_ins (
                number \(dialect.serialKey),
                user_id \(text) NOT NULL,
                identity_id \(text) NOT NULL,
                provider \(text) NOT NULL,
                app \(text) NOT NULL,
                reason \(text) NOT NULL,
                happened_at BIGINT NOT NULL)
            """,
            "CREATE INDEX refused_sign_ins_by_user ON refused_sign_ins (user_id, number)",
            "CREATE INDEX refused_sign_ins_by_time ON refused_sign_ins (happened_at)",
            "ALTER TABLE identities ADD COLUMN search_shard BIGINT NOT NULL DEFAULT 0",
            """
            CREATE TABLE user_names (
                term \(text) NOT NULL, user_id \(text) NOT NULL, search_shard BIGINT NOT NULL DEFAULT 0)
            """,
        ]
    }

    /// Made once the names are all there, which is much quicker.
    var searchIndexes: [SQL] {
        [
            "CREATE INDEX user_names_by_term ON user_names (search_shard, term, user_id)",
            "DROP INDEX identities_by_email",
            """
            CREATE INDEX identities_by_email ON identities (search_shard, search_email, user_id)
            WHERE search_email IS NOT NULL
            """,
        ]
    }

    /// Neither database can fold the case of every alphabet, so the names pass through Kedge.
    func fillUserNames(on connection: any Connection, progress: (_ identities: Int) -> Void) throws {
        let batchSize = 10_000
        var last = ""
        var done = 0
        while true {
            let rows = try connection.run(
                """
                SELECT id, user_id, \(dialect.member("displayName", of: "profile")) FROM identities
                WHERE id > \(last) ORDER BY id LIMIT \(batchSize)
                """)
            var names: [[SQLValue]] = []
            for row in rows {
                last = try row.next()
                let userID: UserID = try row.next()
                let terms = try row.next(String?.self).map(DisplayName.searchTerms) ?? []
                names += terms.map { [$0.sqlValue, userID.sqlValue] }
            }
            try connection.run(all: SQL.inserting(names, into: "user_names (term, user_id)", in: dialect))
            guard rows.count == batchSize else { return }
            done += batchSize
            if done.isMultiple(of: batchSize * 25) { progress(done) }
        }
    }
}
