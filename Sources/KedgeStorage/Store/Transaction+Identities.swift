import KedgeCore
import KedgeSessions

/// Each of these needs its user locked.
extension Transaction {
    /// The oldest first.
    func identities(of user: User) throws -> [Identity] {
        try connection.run(
            "SELECT \(Identity.columns) FROM identities i WHERE i.user_id = \(user.id) ORDER BY \(Identity.linkOrder)"
        ).map(Identity.init)
    }

    /// The identity must be locked too, and have no user. A guest stops being one.
    func link(_ identity: Identity, to user: User) throws {
        if user.isGuest { try retire(guest: user, isRecorded: true) }
        let ban: [SQL] = user.isBanned ? [banning(identity.id, with: user.id)] : []
        try changingNames(of: user) {
            try write(
                [
                    insertion(of: identity, for: user, isSearchable: identity.isSearchable), notingLink(to: user),
                    changingSessions(of: user),
                ]
                    + ban,
                recording: [Event(linking: identity, to: user, at: now)])
        }
    }

    /// Goes with every step that gives a user a further identity. Reading anyone else's session then spares a search.
    func notingLink(to user: User) -> SQL { "UPDATE users SET has_linked = 1 WHERE id = \(user.id)" }

    /// - Parameter provider: Nil leaves it as it is. A DID keeps its identity when its provider is renamed.
    func update(identity id: IdentityID, of user: User, provider: String?, profile: Profile) throws {
        guard let row = try connection.run("SELECT \(Identity.columns) FROM identities i WHERE i.id = \(id)").first
        else { return }
        let known = try Identity(row)
        let updated = Identity(id: id, provider: provider ?? known.provider, profile: profile)
        guard updated != known else { return }
        // Only a right code gives an address a new profile.
        if known.isUnverifiedAddress { try shutOutOldSystem(from: user, whoHasProved: known) }
        let statements: [SQL] = [
            try """
            UPDATE identities
            SET provider = \(updated.provider), profile = \(json: profile), search_handle = \(profile.searchHandle),
                search_email = \(profile.searchEmail)
            WHERE id = \(id)
            """,
            changingSessions(of: user),
        ]
        let isNews = profile.looksDifferent(from: known.profile)
        try changingNames(of: user) {
            try write(statements, recording: isNews ? [event(.identityChanged, updated, of: user)] : [])
        }
    }

    /// Ends its sessions, and erases it.
    func unlink(_ identity: Identity, from user: User, reason: EndReason) throws {
        try end(lockSessions(.identity(identity.id)), reason: .identityUnlinked)
        // A DID must not go on leading to a user who lacks it.
        let forwarding: [SQL] = identity.id.isDID ? ["DELETE FROM merged_users WHERE id = \(identity.id)"] : []
        try changingNames(of: user) {
            try write(
                erasure(of: identity) + forwarding + [changingSessions(of: user)],
                recording: [event(.identityUnlinked, identity, of: user, reason: reason)])
        }
        try closeMigration(of: [user.id])
        // Nobody can tell with which identity an old token was got, so its sessions may be this one's.
        if let old = try identities(of: user).first(where: \.isOfOldSystem) {
            try unlink(old, from: user, reason: reason)
        }
    }

    func insertion(of identity: Identity, for user: User, isSearchable: Bool = true) throws -> SQL {
        let row = try identity.row(of: user.id, linkedAt: now, isSearchable: isSearchable)
        return "INSERT INTO \(Identity.tableWithColumns) VALUES \(row: row)"
    }

    func erasure(of identity: Identity) -> [SQL] {
        [
            orphaning(grantsWhere: "identity_id = \(identity.id) AND \(filter: "owner = 'identity'")"),
            "DELETE FROM webauthn_credentials WHERE identity_id = \(identity.id)",
            """
            INSERT INTO removed_identities SELECT CAST(\(identity.id.digest) AS TEXT)
            FROM identities i JOIN users u ON u.id = i.user_id
            WHERE i.id = \(identity.id) AND \(filter: "u.is_imported = 1")
            ON CONFLICT DO NOTHING
            """,
            "DELETE FROM identities WHERE id = \(identity.id)",
        ]
    }

    func event(_ kind: Event.Kind, _ identity: Identity, of user: User, reason: EndReason? = nil) -> Event {
        Event(kind, user: user, identityID: identity.id, provider: identity.provider, reason: reason, at: now)
    }
}
