import KedgeCore
import KedgeSessions

extension SQLStore {
    func create(_ session: Session, profile: Profile, grant: SealedGrant?, terms: SignInTerms) async throws
        -> SessionCreation
    {
        let identity = Identity(id: session.identityID, provider: session.provider, profile: profile)
        return try await transaction(for: identity.id.description, now: session.createdAt) { transaction in
            if let token = terms.oldToken {
                return try transaction.create(session, as: identity, for: token, terms: terms)
            }
            let guestID = try terms.guest.flatMap(transaction.userID(holding:))
            let owner = try transaction.lockOwner(ofIdentity: identity.id, and: guestID)
            guard try !transaction.isBanned(identity.id) else { return .banned }
            if try transaction.hasHad(session.hash) || (owner == nil && transaction.isSpent(session.userID)) {
                return .created(userID: owner?.id ?? session.userID, events: [])
            }
            guard owner != nil || !terms.makesNoUser else { return .gone }
            guard try transaction.isUnspent(terms.proof), try transaction.mayAdoptGrant(of: session.hash) else {
                return .proofSpent
            }
            if let owner, let limit = terms.sessionLimit, try transaction.countSessions(of: owner) >= limit {
                return .tooManySessions
            }

            let guest = try terms.guest.flatMap(transaction.guest(holding:))
            let user: User
            if let owner {
                // First, since it alone may be refused.
                if let guest { try transaction.merge(guest: guest, into: owner) }
                try transaction.update(identity: identity.id, of: owner, provider: identity.provider, profile: profile)
                user = owner
            } else if let guest, !identity.id.isDID {
                try transaction.link(identity, to: guest)
                user = guest
            } else {
                user = try transaction.createUser(session.userID, with: identity, isGuest: terms.makesGuest)
                if let guest { try transaction.merge(guest: guest, into: user) }
            }
            try transaction.spend(terms.proof)
            try transaction.insert(session, of: user, grant: grant)
            return .created(userID: user.id, events: transaction.events)
        }
    }

    func create(_ session: Session, continuing old: SessionHash, as continuation: Continuation, terms: SignInTerms)
        async throws -> SessionCreation
    {
        try await transaction(for: session.identityID.description, now: session.lastSeenAt) { transaction in
            let guestID = try terms.guest.flatMap(transaction.userID(holding:))
            guard let user = try transaction.lockOwner(ofIdentity: session.identityID, and: guestID) else {
                return .gone
            }
            let siblings = try transaction.lockSessions(session.wholeSignIn).map(\.session)
            guard !siblings.contains(where: { $0.hash == session.hash }) else {
                return .created(userID: user.id, events: [])
            }
            guard siblings.contains(where: { $0.hash == old }), try transaction.hasKey(for: continuation, of: old)
            else {
                return .gone
            }
            guard siblings.count(where: { $0.expiresAt > transaction.now }) < continuation.room,
                try transaction.countSessions(of: user) < terms.sessionLimit ?? .max
            else { return .tooManySessions }

            if let guest = try terms.guest.flatMap(transaction.guest(holding:)), guest.id != user.id {
                try transaction.merge(guest: guest, into: user)
            }
            try transaction.connection.run("UPDATE sessions SET sign_in = \(session.firstSession) WHERE hash = \(old)")
            try transaction.insert(session, of: user, grant: nil, as: continuation)
            return .created(userID: user.id, events: transaction.events)
        }
    }

    func merge(guestHolding guest: SessionHash, intoHolderOf session: SessionHash, now: Timestamp) async throws
        -> [Event]
    {
        try await transaction(for: guest.description, now: now) { transaction in
            try transaction.lock(users: [guest, session].compactMap(transaction.userID(holding:)))
            guard let user = try transaction.lockSessions(.one(session)).first?.user,
                let guest = try transaction.guest(holding: guest)
            else { return [] }
            try transaction.merge(guest: guest, into: user)
            return transaction.events
        }
    }
}

extension Transaction {
    /// Locks the proof. Nil is a sign-in that has none to spend.
    func isUnspent(_ proof: SingleUseName?) throws -> Bool {
        guard let proof else { return true }
        return try connection.finds(
            "SELECT 1 FROM single_use WHERE name = \(proof.row) AND expires_at > \(now) \(dialect.forUpdate(of: "single_use"))"
        )
    }

    func spend(_ proof: SingleUseName?) throws {
        if let proof { try connection.run("DELETE FROM single_use WHERE name = \(proof.row)") }
    }

    /// A grant that has fallen due may be being revoked by some node.
    func isStillPending(_ grant: GrantID) throws -> Bool {
        try connection.finds(
            """
            SELECT 1 FROM grants
            WHERE key = \(grant) AND \(filter: "owner = 'link' AND work_at > \(now)")
                AND leased_by IS NULL AND failure_count IS NULL
            \(dialect.forUpdate(of: "grants"))
            """)
    }

    /// The session must be locked.
    fileprivate func hasKey(for continuation: Continuation, of session: SessionHash) throws -> Bool {
        guard case .restored(let key) = continuation else { return true }
        return try connection.finds(
            "SELECT 1 FROM webauthn_credentials WHERE key = \(key) AND session_hash = \(session)")
    }

    /// A session never changes hands, so this needs no lock.
    func userID(holding session: SessionHash) throws -> UserID? {
        try connection.run("SELECT i.user_id FROM \(Session.tables) WHERE s.hash = \(session)").first?.next()
    }

    /// A grant outlives its session, so a late repeat does not bring an ended one back.
    func hasHad(_ session: SessionHash) throws -> Bool {
        try connection.finds(
            """
            SELECT 1 FROM sessions WHERE hash = \(session)
            UNION ALL SELECT 1 FROM grants WHERE key = \(GrantID(of: session)) AND owner <> 'link'
            """)
    }

    /// True also if no grant has been waiting for the session.
    fileprivate func mayAdoptGrant(of session: SessionHash) throws -> Bool {
        let id = GrantID(of: session)
        return try !connection.finds("SELECT 1 FROM grants WHERE key = \(id)") || isStillPending(id)
    }
}
