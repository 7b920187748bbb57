/// Copies a SQLite store into PostgreSQL: one reading of the first, one transaction on the second. It blocks.
struct StoreCopy {
    /// Nodes and changes describe running processes, which start afresh. Events and deliveries are counted anew.
    private static let tables: [String] = [
        "users", "user_names", "merged_users", "spent_user_ids", "refused_sign_ins", "identities", "sessions", "grants",
        "connections", "bans", "single_use", "counters", "webauthn_credentials", "events", "webhooks", "deliveries",
        "inherited_queues", "unlogged_events", "announced_keys", "issuers", "last_connections", "removed_identities",
        "unlogged_imports",
    ]
    private static let numberedTables: [String] = ["events", "refused_sign_ins"]
    /// What a trial sign-in does not leave behind once it has ended.
    private static let signsOfUse: KeyValuePairs<String, SQL> = [
        "sessions": "sessions", "connections": "connections", "bans": "bans",
        "imported users": "users WHERE is_imported = 1",
        "linked identities": "identities GROUP BY user_id HAVING count(*) > 1",
        "users with a name, roles or metadata": "users WHERE coalesce(display_name, roles, metadata) IS NOT NULL",
    ]
    private static let batchSize: Int = 1000

    private let source: SQLiteConnection
    private let schema: Schema = Schema(dialect: PostgresDialect())

    init(from path: String) throws {
        let (source, version) = try SQLiteFile.inspectStore(path)
        guard version == schema.latestVersion else {
            throw StorageError("It has an older format. Start this Kedge on it once, then copy it.")
        }
        self.source = source
    }

    func write(to target: PostgresConnection, progress: (String, Int, Int) -> Void) throws {
        try source.run("BEGIN")
        defer { source.rollBack() }
        try target.perform(.migrate) {
            try schema.migrate(on: target)
            // No node may sign someone in between the check and the commit.
            try target.run("LOCK TABLE users, identities, sessions IN EXCLUSIVE MODE")
            for (name, rows) in Self.signsOfUse where try target.finds("SELECT 1 FROM \(rows) LIMIT 1") {
                throw StorageError("It already holds \(name). Copy into an empty database.")
            }
            try target.run(all: [
                "DELETE FROM identities", "DELETE FROM events", "DELETE FROM event_counts", "DELETE FROM issuers",
                "DELETE FROM last_connections", "DELETE FROM users", "DELETE FROM user_names",
                "DELETE FROM merged_users",
                "DELETE FROM refused_sign_ins",
            ])
            for table in Self.tables { try copy(table, to: target, progress: progress) }
            try target.run(
                all: Self.numberedTables.map { name in
                    "SELECT setval(pg_get_serial_sequence(\(name), 'number'), max(number)) FROM \(SQL(stringLiteral: name))"
                } + schema.dialect.gatheringStatistics)
        }
    }

    private func copy(_ name: String, to target: PostgresConnection, progress: (String, Int, Int) -> Void) throws {
        // One list of migrations makes both tables, so their columns are in the same order.
        let table = SQL(stringLiteral: name)
        let total: Int = try source.value(of: "SELECT count(*) FROM \(table)")
        var done = 0
        // Users are kept in the order of their IDs, and have no row numbers.
        let (key, start): (SQL, SQLValue) = name == "users" ? ("id", .text("")) : ("rowid", .integer(0))
        var lastKey = start
        progress(name, done, total)
        while case let rows = try source.run(
            "SELECT \(key), * FROM \(table) WHERE \(key) > \(lastKey) ORDER BY \(key) LIMIT \(Self.batchSize)"),
            !rows.isEmpty
        {
            for row in rows { lastKey = try row.next() }
            try target.run(
                all: rows.map { row in
                    "INSERT INTO \(table) VALUES (\(SQL.list(row.remaining.map { "\($0)" }))) ON CONFLICT DO NOTHING"
                })
            done += rows.count
            progress(name, done, total)
        }
    }
}
