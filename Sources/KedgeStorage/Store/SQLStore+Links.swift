import KedgeCore
import KedgeSessions

extension SQLStore {
    func storePending(_ grant: StoredGrant) async throws {
        try await write(for: grant.identityID.description, [grant.insertion])
    }

    func link(
        _ identity: Identity, pendingGrant: GrantID?, proof: SingleUseName?, merging: Bool, by session: SessionHash,
        now: Timestamp
    )
        async throws -> LinkOutcome
    {
        try await finishing(for: identity.id, pendingGrant: pendingGrant, by: session, now: now) { transaction, user in
            guard try transaction.isUnspent(proof) else { return .proofSpent }
            if let owner = try transaction.owner(ofIdentity: identity.id) {
                if owner.id != user.id {
                    guard merging else { throw UserConflict.identityInUse(identity.id) }
                    let other = try transaction.account(of: owner)
                    let survivor = try transaction.account(of: user).user(absorbing: other, by: .user, now: now)
                    // First, so that the merge brings no connection of a stranger who signed up with this address.
                    if other.identities.contains(where: { $0.id == identity.id && $0.isUnverifiedAddress }) {
                        try transaction.update(
                            identity: identity.id, of: owner, provider: nil, profile: identity.profile)
                    }
                    try transaction.merge(owner, into: survivor, by: .user)
                }
                try transaction.update(
                    identity: identity.id, of: user, provider: identity.provider, profile: identity.profile)
            } else {
                guard try transaction.identities(of: user).count < User.identityLimit else {
                    throw UserConflict.tooManyIdentities
                }
                try transaction.link(identity, to: user)
            }
            try transaction.spend(proof)
            if let pendingGrant {
                try transaction.connection.run(transaction.orphaning(grantsWhere: "key = \(pendingGrant)"))
            }
            return .done(transaction.events)
        }
    }

    func connect(
        pendingGrant: GrantID, as sealed: SealedGrant, by session: SessionHash, allowing: ConnectableIdentities,
        now: Timestamp
    ) async throws -> LinkOutcome {
        guard let (pending, _) = try await grant(pendingGrant, now: now) else { return .gone }
        return try await finishing(for: pending.identityID, pendingGrant: pendingGrant, by: session, now: now) {
            transaction, user in
            let last: SQL =
                "SELECT identity_id FROM last_connections WHERE user_id = \(user.id) AND provider = \(pending.provider)"
            let lastConnected = try transaction.connection.run(last).first?.next(IdentityID.self)
            let isUsersOwn = try transaction.owner(ofIdentity: pending.identityID)?.id == user.id
            guard allowing.includes(pending.identityID, isUsersOwn: isUsersOwn, lastConnected: lastConnected) else {
                return .unknownIdentity
            }

            try transaction.disconnect(user, from: pending.provider, reason: .replaced)
            let statements: [SQL] = [
                """
                UPDATE grants SET owner = 'connection', \(sealed.assignments), work_at = \(sealed.workAt),
                    scheduled_at = \(sealed.scheduledAt)
                WHERE key = \(pending.id)
                """,
                """
                INSERT INTO connections (user_id, provider, identity_id, grant_key)
                VALUES (\(user.id), \(pending.provider), \(pending.identityID), \(pending.id))
                """,
                """
                INSERT INTO last_connections (user_id, provider, identity_id)
                VALUES (\(user.id), \(pending.provider), \(pending.identityID))
                ON CONFLICT (user_id, provider) DO UPDATE SET identity_id = excluded.identity_id
                """,
                transaction.changingSessions(of: user),
            ]
            let event = Event(
                .connectionCreated, user: user, identityID: pending.identityID, provider: pending.provider, at: now)
            try transaction.write(statements, recording: [event])
            return .done(transaction.events)
        }
    }

    func connectionGrant(ofUser userID: UserID, provider: String) async throws -> StoredGrant? {
        let statement: SQL = """
            SELECT \(StoredGrant.columns) FROM connections c JOIN grants ON grants.key = c.grant_key
            WHERE c.user_id = \(userID) AND c.provider = \(provider)
                AND NOT EXISTS (SELECT 1 FROM bans WHERE bans.identity_id = c.identity_id)
            """
        return try await query(.lookUp, for: userID.description, statement, StoredGrant.init).first
    }

    func disconnect(user userID: UserID, from provider: String, reason: EndReason, now: Timestamp) async throws
        -> [Event]
    {
        try await change(for: userID, now: now) { transaction in
            guard let user = try transaction.lockUser(userID) else { return }
            try transaction.disconnect(user, from: provider, reason: reason)
        }
    }

    /// Runs `finish` only if, with both users locked, the session still lives, any grant is still pending, and the
    /// identity is not banned.
    func finishing(
        for identityID: IdentityID, pendingGrant: GrantID?, by session: SessionHash, now: Timestamp,
        _ finish: @escaping @Sendable (Transaction, User) throws -> LinkOutcome
    ) async throws -> LinkOutcome {
        guard let userID = try await self.session(session)?.session.userID else { return .gone }
        return try await transaction(for: userID.description, now: now) { transaction in
            // A ban or a deletion of the identity's owner must not fall between the checks below.
            _ = try transaction.lockOwner(ofIdentity: identityID, and: userID)
            guard let user = try transaction.lockSessions(.one(session)).first?.user else { return .gone }
            if let pendingGrant, try !transaction.isStillPending(pendingGrant) { return .gone }
            guard try !transaction.isBanned(identityID) else { return .banned }
            return try finish(transaction, user)
        }
    }
}
