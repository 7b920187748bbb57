import KedgeCore
import KedgeSessions

extension Transaction {
    struct LockedSession {
        let session: Session
        let user: User
    }

    /// The selected sessions, which stay as they are until the transaction ends.
    func lockSessions(_ selection: SessionSelection) throws -> [LockedSession] {
        switch selection {
        case .one(let hash):
            return try lockSessions(where: "s.hash = \(hash)")
        case .unused(let hash, let since):
            return try lockSessions(where: "s.hash = \(hash) AND s.last_seen_at <= \(since)")
        case .user(let user, let spared):
            return try lockSessions(where: "i.user_id = \(user) ORDER BY s.hash").filter { $0.session.hash != spared }
        case .identity(let identity):
            return try lockSessions(where: "s.identity_id = \(identity) ORDER BY s.hash")
        case .signIn(let first, let identity):
            return try lockSessions(
                where: "s.identity_id = \(identity) AND coalesce(s.sign_in, s.hash) = \(first) ORDER BY s.hash")
        case .upstream(let provider, let session):
            return try lockSessions(
                where: "s.provider = \(provider) AND s.upstream_session = \(session) ORDER BY s.hash")
        case .batch(let hashes):
            let chunks = hashes.inLockOrder(by: \.description).statementChunks
            return try lockSessions(
                by: chunks.map { locking(where: "s.hash IN (\(SQL.list(of: $0))) ORDER BY s.hash") })
        case .expired(let moment, let limit):
            return try lockSessions(
                where: "s.expires_at <= \(moment) ORDER BY s.expires_at LIMIT \(max(limit, 0))", dialect.skipLocked)
        }
    }

    func end(_ locked: [LockedSession], reason: EndReason) throws {
        let hashes = locked.map(\.session.hash).inLockOrder(by: \.description)
        let endings = hashes.statementChunks.flatMap { chunk -> [SQL] in
            let condition: SQL = "hash IN (\(SQL.list(of: chunk)))"
            return [
                """
                INSERT INTO changes (session_hash, changed_at) SELECT hash, \(dialect.clock) FROM sessions
                WHERE \(condition)
                """,
                "DELETE FROM sessions WHERE \(condition)",
                "DELETE FROM webauthn_credentials WHERE session_hash IN (\(SQL.list(of: chunk)))",
            ]
        }
        // These rows are not locked yet, and only a statement for each takes them in order.
        let orphanings = locked.map(\.session).inLockOrder(by: \.grantID.description).flatMap(releasingGrant)
        let lastSightings = locked.map(\.session).inLockOrder(by: \.identityID.description).map { session -> SQL in
            """
            UPDATE identities SET last_seen_at = \(session.lastSeenAt)
            WHERE id = \(session.identityID) AND last_seen_at < \(session.lastSeenAt)
            """
        }
        let events = locked.map { Event(ending: $0.session, of: $0.user, reason: reason, at: now) }
        guestsWhoLostSessions.formUnion(locked.filter(\.user.isGuest).map(\.user.id))
        try write(endings + orphanings + lastSightings, recording: events)
    }

    /// The identity's user must be locked.
    func insert(_ session: Session, of user: User, grant: SealedGrant?, as continuation: Continuation? = nil) throws {
        let sessionRow: SQL = try """
        INSERT INTO sessions (
            hash, identity_id, provider, app, device_name, upstream_session, created_at, authenticated_at,
            last_seen_at, expires_at, credentials, key_ids, revision, sign_in)
        VALUES (
            \(session.hash), \(session.identityID), \(session.provider), \(session.app), \(session.device),
            \(session.upstreamSession), \(session.createdAt), \(session.authenticatedAt), \(session.lastSeenAt),
            \(session.expiresAt), \(json: session.credentials), \(json: session.credentials.keyIDs), 1,
            \(session.signIn))
        """
        let id = GrantID(of: session.hash)
        let grantRows = grant.map { sealed -> [SQL] in
            let own = StoredGrant(
                id: id, identityID: session.identityID, provider: session.provider, owner: .session, sealed: sealed)
            return ["DELETE FROM grants WHERE key = \(id) AND \(filter: "owner = 'link'")", own.insertion]
        }
        let arrival: SQL = """
            UPDATE users SET arrived_at = \(now)
            WHERE id = \(user.id) AND \(filter: "is_imported = 1 AND arrived_at IS NULL")
            """
        try write(
            [sessionRow, arrival] + (grantRows ?? []), recording: [Event(creating: session, of: user, as: continuation)]
        )
    }

    func countSessions(of user: User) throws -> Int {
        try connection.value(
            of: "SELECT count(*) FROM \(Session.tables) WHERE i.user_id = \(user.id) AND s.expires_at > \(now)")
    }

    /// Two steps that each end one of a sign-in's last two sessions would each see the other's still there. So they
    /// take turns at the grant, and look only then.
    private func releasingGrant(of ended: Session) -> [SQL] {
        let isGrant: SQL = "key = \(ended.grantID)"
        guard let first = ended.signIn else { return [orphaning(grantsWhere: isGrant)] }
        let isUnshared: SQL =
            "NOT EXISTS (SELECT 1 FROM sessions WHERE identity_id = \(ended.identityID) AND sign_in = \(first))"
        return [
            "SELECT 1 FROM grants WHERE \(isGrant) \(dialect.forUpdate(of: "grants"))",
            orphaning(grantsWhere: "\(isGrant) AND \(isUnshared)"),
        ]
    }

    private func lockSessions(where condition: SQL, _ waiting: SQL = "") throws -> [LockedSession] {
        try lockSessions(by: ["\(locking(where: condition)) \(waiting)"])
    }

    private func lockSessions(by statements: [SQL]) throws -> [LockedSession] {
        try connection.run(all: statements).joined().map { try LockedSession(session: Session($0), user: User($0)) }
    }

    private func locking(where condition: SQL) -> SQL {
        """
        SELECT \(Session.columns), \(User.columns) FROM \(Session.tablesWithUser)
        WHERE \(condition) \(dialect.forUpdate(of: "s"))
        """
    }
}
