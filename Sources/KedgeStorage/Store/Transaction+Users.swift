import KedgeCore
import KedgeSessions

/// Each of these needs its users locked.
extension Transaction {
    func account(of user: User) throws -> UserAccount {
        guard let account = try connection.accounts(of: [user.id])[user.id] else { throw UnknownUser() }
        return account
    }

    /// - Parameter identity: It must be locked, and have no user. Only a replay makes a user without one.
    func createUser(_ id: UserID, with identity: Identity?, isGuest: Bool = false) throws -> User {
        var user = User(id: id, createdAt: now)
        user.isGuest = isGuest
        let row: SQL = "INSERT INTO users (id, created_at, is_guest) VALUES (\(id), \(now), \(isGuest ? 1 : 0))"
        guard let identity else {
            try write([row], recording: [Event(.userCreated, userID: id, createdAt: now, at: now)])
            return user
        }
        let names = identity.profile.displayName.map(DisplayName.searchTerms) ?? []
        try write(
            [row, insertion(of: identity, for: user, isSearchable: !isGuest)] + names.map { indexing($0, of: id) },
            recording: [Event(creating: user, with: identity)])
        return user
    }

    /// Whether the ID was that of a user who has been deleted or merged. A DID may come back.
    func isSpent(_ id: UserID) throws -> Bool {
        try !id.isDID && connection.finds("SELECT 1 FROM spent_user_ids WHERE digest = \(id.digest)")
    }

    func update(_ user: User, to changed: User) throws {
        guard changed != user else { return }
        try changingNames(of: user) {
            try write([saving(changed), changingSessions(of: user)], recording: [Event(updating: changed, at: now)])
        }
    }

    /// - Parameter survivor: As the merge leaves them.
    func merge(_ other: User, into survivor: User, by merger: Merger) throws {
        if other.isGuest { try retire(guest: other, isRecorded: false) }
        try end(lockSessions(.user(other.id, except: nil)), reason: .accountMerged)
        if !other.isGuest { try prepareImportedUsers(forMerging: other, into: survivor) }
        let connected: SQL = "SELECT provider FROM connections WHERE user_id = \(survivor.id)"
        for row in try connection.run(connected) { try disconnect(other, from: row.next(), reason: .accountMerged) }

        func moving(_ table: SQL) -> SQL { "UPDATE \(table) SET user_id = \(survivor.id) WHERE user_id = \(other.id)" }
        // The survivor's record stays where they have one, unless it is the other's connection that lives on.
        let lastConnections: [SQL] = [
            """
            DELETE FROM last_connections WHERE user_id = \(survivor.id)
                AND provider IN (SELECT provider FROM connections WHERE user_id = \(other.id))
            """,
            "\(moving("last_connections")) AND provider NOT IN (SELECT provider FROM last_connections WHERE user_id = \(survivor.id))",
        ]
        // Events stay under the old ID, since there is no bound on how many there are.
        let moves =
            ["identities", "connections", "merged_users", "refused_sign_ins"].map(moving) + [notingLink(to: survivor)]
        let forwarding: [SQL] = [
            "INSERT INTO merged_users VALUES (\(other.id), \(survivor.id), \(other.isGuest ? now : nil))",
            forgettingOldGuestIDs(of: survivor),
        ]
        try changingNames(of: other, survivor) {
            try write(
                lastConnections + moves + removal(of: other)
                    + forwarding + [saving(survivor), changingSessions(of: survivor)],
                recording: [Event(merging: other.id, into: survivor, by: merger, at: now)])
        }
    }

    func delete(_ user: User) throws {
        try shutOut(user, reason: .accountDeleted)
        try erase(user)
    }

    /// For a user without sessions or connections. The oldest identity goes with them, and has no event of its own.
    func erase(_ user: User) throws {
        let identities = try identities(of: user)
        let unlinkings = identities.dropFirst().map { event(.identityUnlinked, $0, of: user, reason: .accountDeleted) }
        try changingNames(of: user) {
            try write(
                identities.flatMap(erasure) + removal(of: user) + [
                    "DELETE FROM merged_users WHERE user_id = \(user.id)"
                ],
                recording: unlinkings + [Event(deleting: user, at: now)])
        }
    }

    /// Ends the user's connection to that provider, or without one, all of them.
    func disconnect(_ user: User, from provider: String?, reason: EndReason) throws {
        let ofProvider: SQL = provider.map { "AND provider = \($0)" } ?? ""
        let deletion: SQL = """
            DELETE FROM connections WHERE user_id = \(user.id) \(ofProvider) RETURNING identity_id, provider, grant_key
            """
        for row in try connection.run(deletion) {
            let event = try Event(
                .connectionEnded, user: user, identityID: row.next(), provider: row.next(), reason: reason, at: now)
            let grant: GrantID = try row.next()
            // The first change ends the streams that were opened with it. Assertions name the connected account.
            let changes = [dialect.noteChange(to: grant.session), changingSessions(of: user)]
            try write([orphaning(grantsWhere: "key = \(grant)")] + changes, recording: [event])
        }
    }

    /// Ends every session and connection.
    func shutOut(_ user: User, reason: EndReason) throws {
        try end(lockSessions(.user(user.id, except: nil)), reason: reason)
        try disconnect(user, from: nil, reason: reason)
    }

    /// Tells every node to read the user's sessions and connections again.
    func changingSessions(of user: User) -> SQL {
        """
        INSERT INTO changes (session_hash, changed_at)
        SELECT s.hash, \(dialect.clock) FROM sessions s JOIN identities i ON i.id = s.identity_id
        WHERE i.user_id = \(user.id)
        UNION ALL SELECT grant_key, \(dialect.clock) FROM connections WHERE user_id = \(user.id)
        """
    }

    /// Keeps `user_names` in step with a change. Rows are found by their terms, which spares a second index.
    func changingNames(of users: User..., by change: () throws -> Void) throws {
        let ids = Set(users.map(\.id))
        let before = try connection.accounts(of: ids).mapValues(\.searchNames)
        try change()
        let after = try connection.accounts(of: ids).mapValues(\.searchNames)
        for id in ids {
            let (old, new) = (before[id] ?? [], after[id] ?? [])
            guard old.map(\.data) != new.map(\.data) else { continue }
            let removals: [SQL] = old.map {
                "DELETE FROM user_names WHERE search_shard IN (\(SearchShard.numbers)) AND term = \($0) AND user_id = \(id)"
            }
            try connection.run(all: removals + new.map { indexing($0, of: id) })
        }
    }

    private func indexing(_ term: String, of id: UserID) -> SQL {
        "INSERT INTO user_names (term, user_id) VALUES (\(term), \(id))"
    }

    private func saving(_ user: User) throws -> SQL {
        try """
        UPDATE users
        SET display_name = \(user.displayName), roles = \(user.storedRoles), metadata = \(user.storedMetadata),
            merged_at = \(user.mergedAt)
        WHERE id = \(user.id)
        """
    }

    /// A DID is noted too. It may sign in again, but no import brings it back.
    private func removal(of user: User) -> [SQL] {
        [
            "DELETE FROM users WHERE id = \(user.id)", "DELETE FROM last_connections WHERE user_id = \(user.id)",
            "INSERT INTO spent_user_ids VALUES (\(user.id.digest)) ON CONFLICT DO NOTHING",
        ]
    }
}
