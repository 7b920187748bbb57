import KedgeCore
import KedgeSessions

/// Rows of `unlogged_events` are timed by the database's clock, which all of their writers share.
extension SQLStore {
    private static let writersHeadStart: Int = 3000
    private static let logClaimLifetime: Int = 10_000

    func claimUnloggedEvents(includingRecent: Bool, limit: Int) async throws -> [(event: EventRecord, number: Int)] {
        // A time in the future comes from a clock that has since been put back, and holds nothing.
        func isOver(_ start: SQL, after milliseconds: Int) -> SQL {
            "abs((SELECT \(dialect.clock)) - \(start)) >= \(milliseconds)"
        }
        let free: SQL = """
            SELECT \(Event.columns), number FROM unlogged_events
            WHERE \(isOver("written_at", after: includingRecent ? 0 : Self.writersHeadStart))
                AND \(isOver("claimed_at", after: Self.logClaimLifetime))
            ORDER BY written_at
            """
        // An import has the database to itself until it is done, and then its events wait for all others.
        let isImportDone = isOver(
            "(SELECT max(written_at) FROM unlogged_imports)", after: includingRecent ? 0 : Self.writersHeadStart)
        let look: SQL = """
            SELECT (SELECT count(*) FROM (\(free) LIMIT 1) AS oldest), (SELECT count(*) WHERE \(isImportDone))
            """
        let found = try await query(.read, look) { try (hasEvents: $0.next(Bool.self), hasImport: $0.next(Bool.self)) }
        if !found.contains(where: \.hasEvents) {
            guard found.contains(where: \.hasImport) else { return [] }
            try await queueImportedEvents()
        }
        return try await database.perform(.write) { connection in
            let events = try connection.run(
                "\(free) LIMIT \(limit) \(dialect.forUpdate(of: "unlogged_events")) \(dialect.skipLocked)"
            ).map { try (event: EventRecord($0), number: $0.next(Int.self)) }
            try connection.run(
                all: events.map(\.event.id).statementChunks.map {
                    "UPDATE unlogged_events SET claimed_at = \(dialect.clock) WHERE id IN (\(SQL.list(of: $0)))"
                })
            return events
        }
    }

    /// Those of the oldest batch.
    private func queueImportedEvents() async throws {
        let taking: SQL = """
            DELETE FROM unlogged_imports WHERE first_id = (SELECT first_id FROM unlogged_imports ORDER BY written_at LIMIT 1)
            RETURNING written_at, after_number, last_number, first_id, last_id
            """
        try await database.perform(.write) { connection in
            guard let batch = try connection.run(taking).first else { return }
            try connection.run(
                """
                INSERT INTO unlogged_events (\(Event.columns), number, written_at)
                SELECT \(Event.columns), number, CAST(\(batch.next(Int.self)) AS BIGINT) FROM events
                WHERE number > \(batch.next(Int.self)) AND number <= \(batch.next(Int.self))
                    AND id BETWEEN \(batch.next(String.self)) AND \(batch.next(String.self))
                """)
        }
    }

    func markLogged(_ eventIDs: [String]) async throws {
        try await write(eventIDs.inLockOrder(by: \.self).map { "DELETE FROM unlogged_events WHERE id = \($0)" })
    }
}
