import KedgeCore
import KedgeSessions

/// Finding the grants that background work is due on. An issuer that hangs may have any number overdue, so no query
/// here reads its way past them: each hops over them in an index.
extension SQLStore {
    func grantsDue(
        for work: GrantWork, provider: String, exceptIssuers skipped: [String], now: Timestamp, limit: Int
    ) async throws -> [(id: GrantID, issuer: String)] {
        let limit = max(limit, 0)
        let scheduled: SQL = "\(work.queue(at: provider)) AND (lease_until IS NULL OR \(leaseHasLapsed(at: now)))"
        let overdue: SQL = """
            SELECT key, \(StoredGrant.issuer) FROM grants WHERE \(scheduled) AND work_at <= \(now) ORDER BY work_at
            """
        // Most looks find nothing, and this is the cheapest way to learn that.
        guard try await finds(.read, "\(overdue) LIMIT 1") else { return [] }
        // PostgreSQL underrates a queue's length, and would read and sort all of one that seems to fit in the limit.
        // A limit that it cannot see makes it follow the index.
        let batchLimit: SQL = "(SELECT CAST(\(limit) AS BIGINT))"
        guard !skipped.isEmpty else {
            return try await query(.read, "\(overdue) LIMIT \(batchLimit)") { try (id: $0.next(), issuer: $0.next()) }
        }

        // Only `grants_by_issuer` has this order. Asked for one issuer with `=`, a planner may choose another index.
        @Sendable func byIssuer(_ columns: SQL, where bound: SQL, limit: SQL) -> SQL {
            "SELECT \(columns) FROM grants WHERE \(scheduled) \(bound) ORDER BY \(StoredGrant.issuer), work_at LIMIT \(limit)"
        }
        let nextIssuer: SQL = "AND \(StoredGrant.issuer) > heads.name"
        let issuersWithWork: SQL = """
            WITH RECURSIVE heads (name, due) AS (
                SELECT coalesce(g.issuer, g.provider), g.work_at FROM grants g
                WHERE g.key = (\(byIssuer("key", where: "", limit: "1")))
                UNION ALL
                SELECT coalesce(g.issuer, g.provider), g.work_at FROM heads, grants g
                WHERE g.key = (\(byIssuer("key", where: nextIssuer, limit: "1"))))
            SELECT name FROM heads WHERE due <= \(now) ORDER BY due LIMIT \(limit + skipped.count)
            """
        return try await database.perform(.read) { connection in
            let issuers: [String] = try connection.run(issuersWithWork).map { try $0.next() }
            let statements = issuers.filter { !skipped.contains($0) }.map { issuer -> SQL in
                let columns: SQL = "key, \(StoredGrant.issuer) AS name, work_at"
                let first = byIssuer(columns, where: "AND \(StoredGrant.issuer) >= \(issuer)", limit: batchLimit)
                return
                    "SELECT * FROM (\(first)) AS earliest WHERE name = \(issuer) AND work_at <= \(now) ORDER BY work_at"
            }
            let due: [(id: GrantID, issuer: String, at: Timestamp, turn: Int)] = try connection.run(all: statements)
                .flatMap { rows in
                    try rows.enumerated().map { turn, row in try (row.next(), row.next(), row.next(), turn) }
                }
            return due.sorted { ($0.turn, $0.at) < ($1.turn, $1.at) }.prefix(limit).map { ($0.id, $0.issuer) }
        }
    }

    func bringForwardGrants(
        of providers: [String], scheduledAfter moment: Timestamp, now: Timestamp
    ) async throws -> Bool {
        guard !providers.isEmpty else { return false }
        let misdated: SQL = """
            SELECT key FROM grants
            WHERE scheduled_at > \(moment) AND \(filter: "provider IN \(row: providers.map(\.sqlValue))")
            ORDER BY scheduled_at LIMIT 200
            """
        guard try await finds(.read, misdated) else { return false }
        // A grant that is scheduled afresh meanwhile keeps its new time.
        try await write([
            """
            UPDATE grants
            SET work_at = \(now), scheduled_at = \(now), failure_count = CASE WHEN failure_count IS NOT NULL THEN 1 END
            WHERE key IN (\(misdated)) AND \(filter: "scheduled_at > \(moment)")
            """
        ])
        return true
    }

    func deleteOrphans(dueBy moment: Timestamp, exceptProviders kept: [String]) async throws -> Int {
        let providers: SQL = """
            WITH RECURSIVE providers (name) AS (
                SELECT min(provider) FROM grants WHERE \(StoredGrant.isUnused)
                UNION ALL
                SELECT (SELECT min(provider) FROM grants WHERE \(StoredGrant.isUnused) AND provider > name)
                FROM providers WHERE name IS NOT NULL)
            SELECT name FROM providers WHERE name IS NOT NULL
            """
        var total = 0
        for provider in try await query(.read, providers, { try $0.next(String.self) }) where !kept.contains(provider) {
            total += try await sweep(
                "grants", key: "key", by: "work_at", upTo: "\(moment)",
                if: "provider = \(provider) AND \(StoredGrant.isUnused)")
        }
        return total
    }
}

extension GrantWork {
    /// Spelled as the indexes `grants_by_work` and `grants_by_issuer` spell it.
    fileprivate func queue(at provider: String) -> SQL {
        let isInUse: SQL = self == .refresh ? "1" : "0"
        return """
            provider = \(provider) AND (CASE WHEN owner IN ('session', 'connection') THEN 1 ELSE 0 END) = \(isInUse)
            AND work_at IS NOT NULL
            """
    }
}
