import KedgeCore
import KedgeSessions

extension SteppedStore {
    package func session(_ hash: SessionHash) async throws -> SessionRecord? {
        try await step(.read) { tables in
            guard let row = tables.sessionRow(hash), let signer = tables.identityRow(row.session.identityID),
                let user = tables.user(signer.userID)
            else { return nil }
            var record = SessionRecord(
                session: row.session, user: user, revision: row.revision, profile: signer.identity.profile,
                grant: tables.grantRow(row.session.grantID)?.grant)
            record.otherProfiles = tables.identityRows(of: user.id).map(\.identity).filter { $0 != signer.identity }
                .map(\.profile)
            return record
        }
    }

    package func sessions(ofUser userID: UserID?, limit: Int) async throws -> [Session] {
        try await step(.read) { tables in
            let sessions = userID.map { tables.select(.user($0, except: nil)) } ?? tables.members(of: .all)
            return Array(sessions.sorted { $0.lastSeenAt > $1.lastSeenAt }.prefix(limit))
        }
    }

    package func replaceCredentials(
        of hash: SessionHash, revision: Int, with credentials: Credentials, use: SessionUse?
    ) async throws -> Bool {
        try await step(.write) { tables in
            let isReplaced = tables.update(session: hash, if: { $0.revision == revision }) { row in
                row.session.credentials = credentials
                row.revision += 1
                if let use { row.record(use) }
            }
            if isReplaced { tables.changed.append(hash) }
            return isReplaced
        }
    }

    package func rename(_ hash: SessionHash, to device: String) async throws {
        try await step(.write) { tables in
            if tables.update(session: hash, { $0.session.device = device }) { tables.changed.append(hash) }
        }
    }

    package func record(_ uses: [SessionUse]) async throws -> Set<SessionHash> {
        try await step(.write) { tables in
            for use in uses {
                tables.update(session: use.hash, if: { $0.session.lastSeenAt < use.at }) { $0.record(use) }
            }
            return []
        }
    }

    package func countSessions(in group: SessionGroup) async throws -> Int {
        try await step(.read) { $0.members(of: group).count }
    }

    package func nextBatches(of group: SessionGroup, limit: Int) async throws -> [[SessionHash]] {
        try await step(.read) { [$0.members(of: group).prefix(limit).map(\.hash)].filter { !$0.isEmpty } }
    }

    package func providersWithSessions() async throws -> [String] {
        try await step(.read) { Set($0.sessions.map(\.session.provider)).sorted() }
    }

    package func end(_ selection: SessionSelection, reason: EndReason, now: Timestamp) async throws -> [Event] {
        try await change { tables in
            tables.end(selection, reason: reason, now: now)
            tables.deleteGuestsWithoutSessions(now: now)
        }
    }

    package func changes(since cursor: String?) async throws -> SessionChanges {
        try await step(.read) { $0.changes(since: cursor) }
    }
}

extension Tables {
    func select(_ selection: SessionSelection) -> [Session] {
        let all = sessions.lazy.map(\.session)
        return switch selection {
        case .one(let hash): all.filter { $0.hash == hash }
        case .unused(let hash, let since): all.filter { $0.hash == hash && $0.lastSeenAt <= since }
        case .user(let userID, let spared): all.filter { $0.userID == userID && $0.hash != spared }
        case .identity(let id): all.filter { $0.identityID == id }
        case .signIn(let first, _): all.filter { $0.firstSession == first }
        case .upstream(let provider, let name): all.filter { $0.provider == provider && $0.upstreamSession == name }
        case .batch(let hashes): all.filter { hashes.contains($0.hash) }
        case .expired(let moment, let limit): Array(all.filter { $0.expiresAt <= moment }.prefix(limit))
        }
    }

    func members(of group: SessionGroup) -> [Session] {
        sessions.map(\.session).filter { session in
            switch group {
            case .app(let app): session.app == app
            case .provider(let provider): session.provider == provider
            case .appAndProvider(let app, let provider): session.app == app && session.provider == provider
            case .all: true
            }
        }
    }

    mutating func end(_ selection: SessionSelection, reason: EndReason, now: Timestamp) {
        for session in select(selection) {
            guard let user = user(session.userID) else { continue }
            sessions.removeAll { $0.session.hash == session.hash }
            credentials.removeAll { $0.holder == .session(session.hash) }
            if select(session.wholeSignIn).isEmpty { orphan(session.grantID, now: now) }
            changed.append(session.hash)
            for index in identities.indices where identities[index].identity.id == session.identityID {
                identities[index].lastSeenAt = max(identities[index].lastSeenAt, session.lastSeenAt)
            }
            events.append(Event(ending: session, of: user, reason: reason, at: now))
        }
    }
}
