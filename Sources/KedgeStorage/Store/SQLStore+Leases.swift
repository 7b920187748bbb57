import KedgeCore
import KedgeSessions

/// A grant's lease, and the steps that its holder takes.
extension SQLStore {
    func grant(_ id: GrantID, now: Timestamp) async throws -> (grant: StoredGrant, lease: Lease?)? {
        let statement: SQL = """
            SELECT \(StoredGrant.columns), leased_by, lease_until,
                CAST(CASE WHEN \(leaseHasLapsed(at: now)) THEN 1 ELSE 0 END AS BIGINT)
            FROM grants WHERE key = \(id)
            """
        return try await query(.lookUp, for: id.description, statement) { row -> (grant: StoredGrant, lease: Lease?) in
            let grant = try StoredGrant(row)
            guard let holder = try row.next(String?.self) else { return (grant, nil) }
            return try (grant, Lease(holder: holder, until: row.next(), hasLapsed: row.next(Int.self) == 1))
        }.first
    }

    func takeLease(
        on id: GrantID, holder: String, for duration: Duration, replacing lapsed: Lease?, now: Timestamp
    ) async throws -> StoredGrant? {
        let statement: SQL = """
            UPDATE grants SET leased_by = \(holder), lease_until = \(leaseEnd(after: duration, now: now))
            WHERE key = \(id)
                AND (leased_by IS NULL OR (leased_by = \(lapsed?.holder) AND lease_until = \(lapsed?.until)))
            RETURNING \(StoredGrant.columns)
            """
        return try await query(.write, for: id.description, statement, StoredGrant.init).first
    }

    func renewLease(on id: GrantID, holder: String, for duration: Duration, now: Timestamp) async throws -> Bool {
        try await finds(
            .underLease, for: id.description,
            """
            UPDATE grants SET lease_until = \(leaseEnd(after: duration, now: now))
            WHERE key = \(id) AND leased_by = \(holder) RETURNING 1
            """)
    }

    func releaseLease(on id: GrantID, holder: String) async throws {
        try await write(
            for: id.description,
            [
                "UPDATE grants SET leased_by = NULL, lease_until = NULL WHERE key = \(id) AND leased_by = \(holder)"
            ])
    }

    func releaseLease(on id: GrantID, holder: String, after failure: GrantFailure, issuer: String) async throws {
        _ = try await change(
            id,
            by: """
                UPDATE grants
                SET leased_by = NULL, lease_until = NULL, issuer = \(issuer), failure_count = \(failure.count),
                    failed_at = \(failure.at), refused_since = \(failure.refusedSince), work_at = \(failure.retryAt),
                    scheduled_at = \(failure.at)
                WHERE key = \(id) AND leased_by = \(holder) RETURNING 1
                """)
    }

    func commit(_ sealed: SealedGrant, to id: GrantID, replacing version: Int) async throws -> Bool {
        try await change(
            id, .underLease,
            by: """
                UPDATE grants
                SET version = version + 1, \(sealed.assignments),
                    work_at = CASE WHEN \(StoredGrant.isUnused) THEN work_at ELSE \(sealed.workAt) END,
                    scheduled_at = CASE WHEN \(StoredGrant.isUnused) THEN scheduled_at ELSE \(sealed.scheduledAt) END,
                    failure_count = NULL, failed_at = NULL, refused_since = NULL, leased_by = NULL, lease_until = NULL
                WHERE key = \(id) AND version = \(version) RETURNING 1
                """)
    }

    /// A lease lasts seconds, so one with minutes to run was taken while the clock was ahead.
    func leaseHasLapsed(at now: Timestamp) -> SQL {
        "(lease_until <= \(dialect.leaseClock(now)) OR lease_until > \(leaseEnd(after: .minutes(2), now: now)))"
    }

    private func leaseEnd(after duration: Duration, now: Timestamp) -> SQL {
        "\(dialect.leaseClock(now)) + \(Int(duration.milliseconds))"
    }
}
