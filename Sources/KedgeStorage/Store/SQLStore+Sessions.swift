import KedgeCore
import KedgeSessions

extension SQLStore {
    func session(_ hash: SessionHash) async throws -> SessionRecord? {
        let statement: SQL = "\(SessionRecord.select) WHERE s.hash = \(hash)"
        return try await database.perform(.lookUp, for: hash.description) { connection in
            guard let row = try connection.run(statement).first else { return nil }
            let hasLinked = try row.next(Bool.self)
            var record = try SessionRecord(row)
            guard hasLinked, record.profile.displayName == nil || record.profile.avatar == nil else {
                return record
            }
            record.otherProfiles = try connection.run(
                """
                SELECT i.profile FROM identities i
                WHERE i.user_id = \(record.user.id) AND i.id <> \(record.session.identityID) ORDER BY \(Identity.linkOrder)
                """
            ).map { try $0.nextJSON() }
            return record
        }
    }

    func sessions(ofUser userID: UserID?, limit: Int) async throws -> [Session] {
        let filter: SQL = userID.map { "WHERE i.user_id = \($0)" } ?? ""
        let statement: SQL = """
            SELECT \(Session.columns) FROM \(Session.tables) \(filter)
            ORDER BY s.last_seen_at DESC, s.hash LIMIT \(max(limit, 0))
            """
        return try await query(userID == nil ? .scan : .read, for: userID?.description, statement, Session.init)
    }

    func replaceCredentials(
        of hash: SessionHash, revision: Int, with credentials: Credentials, use: SessionUse?
    ) async throws -> Bool {
        let seen: SQL = use.map { ", last_seen_at = \($0.at), expires_at = \($0.expiresAt)" } ?? ""
        return try await change(
            hash,
            by: """
                UPDATE sessions
                SET credentials = \(json: credentials), key_ids = \(json: credentials.keyIDs), revision = revision + 1
                    \(seen)
                WHERE hash = \(hash) AND revision = \(revision) RETURNING 1
                """)
    }

    func rename(_ hash: SessionHash, to device: String) async throws {
        _ = try await change(hash, by: "UPDATE sessions SET device_name = \(device) WHERE hash = \(hash) RETURNING 1")
    }

    func record(_ uses: [SessionUse]) async throws -> Set<SessionHash> {
        // One row that someone else holds must neither fail the batch nor make it keep the others' rows locked.
        let passedOver = try await record(uses, locking: dialect.skipLocked, for: nil)
        guard let first = passedOver.first else { return [] }
        let isWritten = (try? await record(passedOver, locking: "", for: first.hash.description)) != nil
        return isWritten ? [] : Set(passedOver.map(\.hash))
    }

    /// Returns the uses that are still to be written.
    private func record(_ uses: [SessionUse], locking: SQL, for party: String?) async throws -> [SessionUse] {
        guard !uses.isEmpty else { return [] }
        let ordered = uses.inLockOrder(by: \.hash.description)
        return try await database.perform(.write, for: party) { connection in
            func isDue(_ use: SessionUse) -> SQL { "hash = \(use.hash) AND last_seen_at < \(use.at)" }
            let updates = try connection.run(
                all: ordered.map { use in
                    """
                    UPDATE sessions SET last_seen_at = \(use.at), expires_at = \(use.expiresAt)
                    WHERE hash = (SELECT hash FROM sessions s WHERE \(isDue(use)) \(dialect.forUpdate(of: "s")) \(locking))
                    RETURNING 1
                    """
                })
            let unwritten = zip(ordered, updates).filter(\.1.isEmpty).map(\.0)
            let stillDue = try connection.run(all: unwritten.map { "SELECT 1 FROM sessions WHERE \(isDue($0))" })
            return zip(unwritten, stillDue).filter { !$1.isEmpty }.map(\.0)
        }
    }

    func end(_ selection: SessionSelection, reason: EndReason, now: Timestamp) async throws -> [Event] {
        if case .expired(let moment, _) = selection,
            try await !finds(.read, "SELECT 1 FROM sessions WHERE expires_at <= \(moment) ORDER BY expires_at LIMIT 1")
        {
            return []
        }
        return try await transaction(for: selection.party, now: now) { transaction in
            if case .batch = selection { try transaction.connection.run(all: dialect.preparingBulkWrites) }
            try transaction.lockUsers(of: selection)
            let locked = try transaction.lockSessions(selection)
            try transaction.end(locked, reason: reason)
            try transaction.closeMigration(afterEnding: selection, of: locked.map(\.user.id))
            try transaction.deleteGuestsWithoutSessions()
            return transaction.events
        }
    }
}

extension SessionSelection {
    fileprivate var party: String? {
        switch self {
        case .one(let hash), .unused(let hash, _): hash.description
        case .user(let id, _): id.description
        case .identity(let id), .signIn(_, let id): id.description
        case .upstream(_, let id): id
        default: nil
        }
    }
}
