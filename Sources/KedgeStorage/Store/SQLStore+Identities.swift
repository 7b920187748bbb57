import KedgeCore
import KedgeSessions

extension SQLStore {
    func identity(_ id: IdentityID) async throws -> (identity: Identity, userID: UserID)? {
        let statement: SQL = "SELECT \(Identity.columns), i.user_id FROM identities i WHERE i.id = \(id)"
        return try await query(.lookUp, for: id.description, statement) {
            try (identity: Identity($0), userID: $0.next(UserID.self))
        }.first
    }

    func providers(knowing address: String) async throws -> [String] {
        let statement: SQL = """
            SELECT DISTINCT provider FROM identities
            WHERE search_shard IN (\(SearchShard.numbers)) AND search_email = \(address) ORDER BY provider
            """
        return try await query(.read, for: address, statement) { try $0.next() }
    }

    func replaceProfile(ofIdentity id: IdentityID, with profile: Profile, now: Timestamp) async throws -> [Event] {
        try await change(for: id, now: now) { transaction in
            guard let user = try transaction.lockOwner(ofIdentity: id) else { return }
            try transaction.update(identity: id, of: user, provider: nil, profile: profile)
        }
    }

    func apply(_ notice: IdentityNotice, now: Timestamp) async throws -> [Event] {
        try await change(for: notice.identityID, now: now) { transaction in
            let linkedBefore: SQL =
                "SELECT provider FROM identities WHERE id = \(notice.identityID) AND linked_at <= \(notice.at)"
            guard let user = try transaction.lockOwner(ofIdentity: notice.identityID),
                let provider = try transaction.connection.run(linkedBefore).first?.next(String.self)
            else { return }
            let sessions = try transaction.lockSessions(.identity(notice.identityID))
            let older = sessions.filter { $0.session.createdAt <= notice.at }
            if notice.endsSessions { try transaction.end(older, reason: .providerLogout) }
            let isLatestWord = older.count == sessions.count
            if isLatestWord {
                try transaction.write([], recording: [Event(notice, user: user, provider: provider, at: now)])
            }
        }
    }

    func attach(_ identity: Identity, to userID: UserID, now: Timestamp) async throws -> [Event] {
        try await change(for: userID, now: now) { transaction in
            let owner = try transaction.lockOwner(ofIdentity: identity.id, and: userID)
            guard let user = try transaction.user(userID) else { throw UnknownUser() }
            guard owner?.id != userID else { return }
            guard owner == nil else { throw UserConflict.identityInUse(identity.id) }
            let bannedWith = try transaction.userBanned(with: identity.id)
            guard bannedWith == nil || (bannedWith == userID && user.isBanned) else {
                throw UserConflict.identityBanned(identity.id)
            }
            guard try transaction.identities(of: user).count < User.identityLimit else {
                throw UserConflict.tooManyIdentities
            }
            try transaction.dropUnverifiedAddress(of: user, reason: .revokedByAdmin)
            try transaction.link(identity, to: user)
        }
    }

    func unlink(_ id: IdentityID, fromUser userID: UserID, as unlinker: Unlinker, now: Timestamp) async throws
        -> [Event]
    {
        try await change(.erase, for: userID, now: now) { transaction in
            guard let user = try transaction.lockUser(userID) else { return }
            let account = try transaction.account(of: user)
            guard let identity = account.identities.first(where: { $0.id == id }) else { return }
            try account.checkUnlinking(id, by: unlinker, now: now)
            // The user has a button for it. An operator has none, and the account may be in a thief's hands.
            for connection in account.connections
            where connection.identityID == id && unlinker.reason == .revokedByAdmin {
                try transaction.disconnect(user, from: connection.provider, reason: .revokedByAdmin)
            }
            try transaction.unlink(identity, from: user, reason: unlinker.reason)
            // Nobody else sees the identity free until this commits, and by then it is banned.
            if case .adminWhoBans = unlinker { try transaction.banAlone(id) }
        }
    }
}
