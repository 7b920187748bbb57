import KedgeCore
import KedgeSessions

extension SteppedStore {
    package func endOwner(of id: GrantID, version: Int, reason: EndReason, now: Timestamp) async throws -> [Event] {
        try await change { tables in
            guard let grant = tables.grantRow(id)?.grant, grant.version <= version else { return }
            if let connection = tables.connections.first(where: { $0.grant == id }),
                let user = tables.user(connection.userID)
            {
                tables.disconnect(user, from: connection.provider, reason: reason, now: now)
            } else {
                tables.end(.signIn(id.session, identity: grant.identityID), reason: reason, now: now)
            }
        }
    }

    package func hasLiveGrant(identityID: IdentityID, now: Timestamp) async throws -> Bool {
        try await step(.read) { tables in
            tables.grants.contains { $0.grant.identityID == identityID && ($0.grant.isInUse || $0.isPending(at: now)) }
        }
    }

    package func keepForIdentity(
        _ id: GrantID, unlessKeptGrant isBetter: @escaping @Sendable (StoredGrant) -> Bool, now: Timestamp
    ) async throws -> Bool {
        try await step(.write) { tables in
            guard let orphan = tables.grantRow(id)?.grant, !orphan.isInUse, tables.identityRow(orphan.identityID) != nil
            else { return false }
            func isKept(_ grant: StoredGrant) -> Bool {
                grant.identityID == orphan.identityID && grant.owner == .identity && grant.id != id
            }
            if tables.grants.contains(where: { isKept($0.grant) && isBetter($0.grant) }) {
                tables.grants.removeAll { $0.grant.id == id }
                return true
            }
            tables.grants.removeAll { isKept($0.grant) }
            return tables.update(grant: id) { row in
                row.grant.owner = .identity
                row.schedule(at: nil, from: nil)
                row.grant.failure = nil
                row.lease = nil
            }
        }
    }

    package func deleteGrant(_ id: GrantID) async throws {
        try await step(.write) {
            $0.grants.removeAll { $0.grant.id == id && [.nobody, .link].contains($0.grant.owner) }
        }
    }

    package func bringForwardGrants(
        of providers: [String], scheduledAfter moment: Timestamp, now: Timestamp
    ) async throws -> Bool {
        try await step(.write) { tables in
            let misdated = tables.grants.map(\.grant)
                .filter { providers.contains($0.provider) && $0.sealed.scheduledAt ?? moment > moment }
            for grant in misdated {
                tables.update(grant: grant.id) { row in
                    row.schedule(at: now, from: now)
                    row.grant.failure = grant.failure.map {
                        GrantFailure(count: 1, at: $0.at, refusedSince: $0.refusedSince)
                    }
                }
            }
            return !misdated.isEmpty
        }
    }

    package func deleteOrphans(dueBy moment: Timestamp, exceptProviders providers: [String]) async throws -> Int {
        try await step(.write) { tables in
            let before = tables.grants.count
            tables.grants.removeAll { row in
                let isDue = row.grant.sealed.workAt.map { $0 <= moment } ?? false
                return !row.grant.isInUse && isDue && !providers.contains(row.grant.provider)
            }
            return before - tables.grants.count
        }
    }

    package func grantsDue(
        for work: GrantWork, provider: String, exceptIssuers issuers: [String], now: Timestamp, limit: Int
    ) async throws -> [(id: GrantID, issuer: String)] {
        try await step(.read) { tables in
            let due = tables.grants.filter { $0.isDueForWork(at: now) }.map(\.grant)
                .filter { $0.isInUse == (work == .refresh) }
                .filter { $0.provider == provider && !issuers.contains($0.sealed.issuer) }
                .sorted { $0.sealed.workAt ?? now < $1.sealed.workAt ?? now }
                .map { (id: $0.id, issuer: $0.sealed.issuer) }
            func turn(_ index: Int) -> Int {
                issuers.isEmpty ? 0 : due[..<index].count { $0.issuer == due[index].issuer }
            }
            return due.indices.map { (turn: turn($0), index: $0) }.sorted(by: <).prefix(limit).map { due[$0.index] }
        }
    }

    package func grants(sealedUnder keyID: String, limit: Int) async throws -> [StoredGrant] {
        try await step(.read) { $0.grants.filter { $0.grant.sealed.box.keyID == keyID }.prefix(limit).map(\.grant) }
    }

    package func replaceBoxes(_ replacements: [BoxReplacement]) async throws {
        try await step(.write) { tables in
            for replacement in replacements {
                tables.update(grant: replacement.grant, if: { $0.grant.sealed.box == replacement.old }) {
                    $0.grant.sealed.box = replacement.new
                }
                tables.noteChange(toGrant: replacement.grant)
            }
        }
    }
}
