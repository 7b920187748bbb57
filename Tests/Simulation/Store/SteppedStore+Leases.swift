import KedgeCore
import KedgeSessions

extension SteppedStore {
    package func grant(_ id: GrantID, now: Timestamp) async throws -> (grant: StoredGrant, lease: Lease?)? {
        try await step(.read) { tables in
            tables.grantRow(id).map { row in
                (row.grant, row.lease.map { Lease(holder: $0.holder, until: $0.until, hasLapsed: $0.until <= now) })
            }
        }
    }

    package func takeLease(
        on id: GrantID, holder: String, for duration: Duration, replacing lapsed: Lease?, now: Timestamp
    ) async throws -> StoredGrant? {
        try await step(.write) { tables in
            let held = tables.grantRow(id)?.lease
            guard held == nil || (held?.holder == lapsed?.holder && held?.until == lapsed?.until) else { return nil }
            tables.update(grant: id) { $0.lease = (holder, now + duration) }
            return tables.grantRow(id)?.grant
        }
    }

    package func renewLease(on id: GrantID, holder: String, for duration: Duration, now: Timestamp) async throws -> Bool
    {
        try await step(.write) { tables in
            tables.update(grant: id, if: { $0.lease?.holder == holder }) { $0.lease = (holder, now + duration) }
        }
    }

    package func releaseLease(on id: GrantID, holder: String) async throws {
        _ = try await step(.write) { $0.update(grant: id, if: { $0.lease?.holder == holder }) { $0.lease = nil } }
    }

    package func releaseLease(on id: GrantID, holder: String, after failure: GrantFailure, issuer: String) async throws
    {
        try await step(.write) { tables in
            let isReleased = tables.update(grant: id, if: { $0.lease?.holder == holder }) { row in
                row.lease = nil
                row.grant.failure = failure
                row.schedule(at: failure.retryAt, from: failure.at)
                row.grant.sealed.issuer = issuer
            }
            if isReleased { tables.noteChange(toGrant: id) }
        }
    }

    package func commit(_ sealed: SealedGrant, to id: GrantID, replacing version: Int) async throws -> Bool {
        try await step(.write) { tables in
            let isCommitted = tables.update(grant: id, if: { $0.grant.version == version }) { row in
                let timing = row.grant.isInUse ? sealed : row.grant.sealed
                row.grant.sealed = sealed
                row.schedule(at: timing.workAt, from: timing.scheduledAt)
                row.grant.version += 1
                row.grant.failure = nil
                row.lease = nil
            }
            if isCommitted { tables.noteChange(toGrant: id) }
            return isCommitted
        }
    }
}
