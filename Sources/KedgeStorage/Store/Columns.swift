import KedgeCore
import KedgeCrypto
import KedgeSessions

extension SessionHash: SQLColumn {
    var sqlValue: SQLValue { .text(description) }
    init?(column: SQLValue) { if let text = String(column: column) { self.init(text) } else { return nil } }
}

extension GrantID: SQLColumn {
    var sqlValue: SQLValue { .text(description) }
    init?(column: SQLValue) { if let text = String(column: column) { self.init(text) } else { return nil } }
}

extension SQLColumn where Self: RawRepresentable<String> {
    var sqlValue: SQLValue { .text(rawValue) }
    init?(column: SQLValue) { if let text = String(column: column) { self.init(rawValue: text) } else { return nil } }
}

extension SQLColumn where Self: TextID {
    var sqlValue: SQLValue { .text(description) }
    init?(column: SQLValue) { if let text = String(column: column) { self.init(text) } else { return nil } }
}

extension UserID: SQLColumn {
    /// What stays of a deleted user. Part of the database format.
    var digest: String { sha256("user \(self)".data).base64URL }
}

extension IdentityID: SQLColumn {
    /// The same, for an identity.
    var digest: String { sha256("identity \(self)".data).base64URL }
}

extension RefusedSignIn.Reason: SQLColumn {}
extension StoredGrant.Owner: SQLColumn {}
extension Event.Kind: SQLColumn {}

extension Sequence {
    /// In the order of `ORDER BY`, in which every transaction takes its locks.
    func inLockOrder(by key: (Element) -> String) -> [Element] {
        sorted { key($0).utf8.lexicographicallyPrecedes(key($1).utf8) }
    }
}

extension SQL {
    mutating func appendInterpolation(json value: some Encodable) throws {
        appendInterpolation(try JSON.encode(value).text)
    }
}

extension User {
    /// Of `users u`.
    static let columns: SQL =
        "u.id, u.created_at, u.is_banned, u.display_name, u.roles, u.metadata, u.merged_at, u.is_guest"

    /// Null if there are none.
    var storedRoles: String? { get throws { roles.isEmpty ? nil : try JSON.encode(roles).text } }
    var storedMetadata: String? { metadata == .empty ? nil : metadata.json }

    init(_ row: Row) throws {
        try self.init(id: row.next(), createdAt: row.next())
        isBanned = try row.next(Bool.self)
        displayName = try row.next()
        roles = try row.nextJSONIfPresent() ?? []
        metadata = try row.next(String?.self).map(UserMetadata.init(stored:)) ?? .empty
        mergedAt = try row.next()
        isGuest = try row.next(Bool.self)
    }
}

extension Session {
    static let tables: SQL = "sessions s JOIN identities i ON i.id = s.identity_id"
    static let tablesWithUser: SQL = "\(tables) JOIN users u ON u.id = i.user_id"
    static let columns: SQL = """
        s.hash, i.user_id, s.identity_id, s.provider, s.app, s.device_name, s.upstream_session, s.created_at,
        s.authenticated_at, s.last_seen_at, s.expires_at, s.credentials, s.sign_in
        """

    init(_ row: Row) throws {
        try self.init(
            hash: row.next(), userID: row.next(), identityID: row.next(), provider: row.next(), app: row.next(),
            device: row.next(), upstreamSession: row.next(), createdAt: row.next(), authenticatedAt: row.next(),
            lastSeenAt: row.next(), expiresAt: row.next(), credentials: row.nextJSON())
        signIn = try row.next()
    }
}

extension StoredGrant {
    /// The opposite of `isInUse`, spelled as the index `grants_orphaned` spells it.
    static let isUnused: SQL = "owner NOT IN ('session', 'connection')"
    /// Stands in for the issuer of a grant that has not been refreshed since its migration.
    static let issuer: SQL = "coalesce(grants.issuer, grants.provider)"
    static let columns: SQL = """
        grants.key, grants.identity_id, grants.provider, owner, version, key_id, box, \(issuer), client_key_id, scope,
        due_at, work_at, scheduled_at, failure_count, failed_at, refused_since
        """

    var insertion: SQL {
        """
        INSERT INTO grants (
            key, identity_id, provider, owner, version, key_id, box, issuer, client_key_id, scope, due_at, work_at,
            scheduled_at)
        VALUES (
            \(id), \(identityID), \(provider), \(owner), \(version), \(sealed.box.keyID),
            \(sealed.box.bytes), \(sealed.issuer), \(sealed.clientKeyID), \(sealed.scope), \(sealed.dueAt),
            \(sealed.workAt), \(sealed.scheduledAt))
        ON CONFLICT DO NOTHING
        """
    }

    init(_ row: Row) throws {
        try self.init(
            id: row.next(), identityID: row.next(), provider: row.next(), owner: row.next(), version: row.next(),
            sealed: SealedGrant(
                box: SealedBox(keyID: row.next(), bytes: row.next()), issuer: row.next(), clientKeyID: row.next(),
                scope: row.next(), dueAt: row.next(), workAt: row.next(), scheduledAt: row.next()))
        let count: Int? = try row.next()
        let failedAt: Timestamp? = try row.next()
        let refusedSince: Timestamp? = try row.next()
        if let count, let failedAt { failure = GrantFailure(count: count, at: failedAt, refusedSince: refusedSince) }
    }
}

extension SealedGrant {
    /// For `UPDATE grants SET`. All but `work_at` and `scheduled_at`.
    var assignments: SQL {
        """
        key_id = \(box.keyID), box = \(box.bytes), issuer = \(issuer), client_key_id = \(clientKeyID),
        scope = \(scope), due_at = \(dueAt)
        """
    }
}

extension SessionRecord {
    /// The first column says whether the user may have other identities.
    static let select: SQL = selection.joined

    private static let selection: SQL = """
        SELECT u.has_linked, \(Session.columns), \(User.columns),
            s.revision, i.profile, \(StoredGrant.columns)
        FROM \(Session.tablesWithUser) LEFT JOIN grants ON grants.key = coalesce(s.sign_in, s.hash)
        """

    init(_ row: Row) throws {
        try self.init(
            session: Session(row), user: User(row), revision: row.next(), profile: row.nextJSON(),
            grant: row.isAtNull ? nil : StoredGrant(row))
    }
}

extension Identity {
    /// Of `identities i`.
    static let columns: SQL = "i.id, i.provider, i.profile"
    static let linkOrder: SQL = "i.linked_at, i.id <> i.user_id, i.id"
    /// With the columns that `row` fills.
    static let tableWithColumns: SQL = """
        identities (
            id, user_id, provider, profile, search_handle, search_email, linked_at, last_seen_at, is_imported, search_shard)
        """

    /// Nobody knows the handle of the others.
    var isSearchable: Bool { !isPasskey && !isOfOldSystem }

    /// - Parameter shard: Nil unless an import brings it.
    func row(of userID: UserID, linkedAt: Timestamp, isSearchable: Bool, importedInto shard: SearchShard? = nil) throws
        -> [SQLValue]
    {
        try sqlRow(
            id, userID, provider, JSON.encode(profile).text, isSearchable ? profile.searchHandle : "",
            profile.searchEmail, linkedAt, linkedAt, shard != nil, shard ?? .first)
    }

    init(_ row: Row) throws { try self.init(id: row.next(), provider: row.next(), profile: row.nextJSON()) }
}

extension Event {
    /// Of `events`, `unlogged_events` or `deliveries`.
    static let columns: SQL = "id, type, happened_at, data"
}

extension EventRecord {
    /// Data that cannot be read is left out, since one such row would otherwise stop the whole of its list or queue.
    init(_ row: Row) throws {
        try self.init(id: row.next(), type: row.next(), at: row.next(), data: (try? row.nextJSON()) ?? [:])
    }
}
