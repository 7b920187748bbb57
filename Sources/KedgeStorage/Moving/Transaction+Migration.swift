import KedgeCore
import KedgeSessions

/// When the old system's word gets someone into an imported user's account, and when that ends.
extension Transaction {
    /// Signs in with an old token. It takes its own locks.
    ///
    /// - Parameter identity: The user's account in the old system. Their first such sign-in links it.
    func create(_ session: Session, as identity: Identity, for token: OldToken, terms: SignInTerms) throws
        -> SessionCreation
    {
        let guestID = try terms.guest.flatMap(userID(holding:))
        try lock(identities: [identity.id], users: [token.userID, guestID].compactMap(\.self))
        guard try !hasHad(session.hash) else { return .created(userID: token.userID, events: []) }
        let imported: SQL = """
            SELECT \(User.columns), u.is_migration_closed, u.needs_second_factor FROM users u
            WHERE u.id = \(token.userID) AND \(filter: "u.is_imported = 1")
            \(dialect.forUpdate(of: "u"))
            """
        guard let row = try connection.run(imported).first else {
            let isMerged = try connection.finds("SELECT 1 FROM merged_users WHERE id = \(token.userID)")
            return .refused(isMerged ? .closed : .notImported)
        }
        let user = try User(row)
        guard !user.isBanned, try !isBanned(identity.id) else { return .banned }
        guard try !row.next(Bool.self) else { return .refused(.closed) }
        guard try !row.next(Bool.self) || !token.isSingleFactor else { return .refused(.needsSecondFactor) }
        guard try !connection.finds("SELECT 1 FROM single_use WHERE name = \(token.spentName)") else {
            return .refused(.used)
        }
        guard try countSessions(of: user) < terms.sessionLimit ?? .max else { return .tooManySessions }

        if let guest = try terms.guest.flatMap(guest(holding:)) { try merge(guest: guest, into: user) }
        let known = try identities(of: user)
        if !known.contains(where: { $0.id == identity.id }) {
            var linked = identity
            // Backends go on getting the address that the old system had verified.
            if let source = known.first(where: { $0.profile.verifiedEmail != nil }) {
                linked.profile.keepEmail(of: source.profile)
            }
            try link(linked, to: user)
        }
        try connection.run("INSERT INTO single_use (name, expires_at) VALUES (\(token.spentName), \(token.forgetAt))")
        try insert(session, of: user, grant: nil)
        return .created(userID: user.id, events: events)
    }

    /// From now on their old tokens are refused, and no import gives them an identity. It leaves other users alone.
    func closeMigration(of users: [UserID], if condition: SQL = "true") throws {
        let closings = users.sorted().statementChunks.map { chunk -> SQL in
            """
            UPDATE users SET is_migration_closed = 1
            WHERE id IN (\(SQL.list(of: chunk))) AND \(filter: "is_imported = 1 AND is_migration_closed = 0")
                AND \(condition)
            RETURNING id
            """
        }
        let closed = try connection.run(all: closings).joined().compactMap { try user($0.next()) }
        try write([], recording: closed.map { Event(updating: $0, reason: Event.migrationClosedReason, at: now) })
    }

    /// Ending all of a user's sessions is meant to shut someone out, who may still be signed in to the old system.
    ///
    /// - Parameter losers: Whose sessions they were.
    func closeMigration(afterEnding selection: SessionSelection, of losers: [UserID]) throws {
        switch selection {
        case .user(let id, _): try closeMigration(of: [id])
        case .batch:
            let hasNoSession: SQL = "NOT EXISTS (SELECT 1 FROM \(Session.tables) WHERE i.user_id = users.id)"
            try closeMigration(of: Array(Set(losers)), if: hasNoSession)
        case .one, .unused, .identity, .signIn, .upstream, .expired: break
        }
    }

    /// Whoever had the account until now may be a stranger who signed up with this address. The user must be locked.
    func shutOutOldSystem(from user: User, whoHasProved address: Identity) throws {
        try shutOut(user, reason: .addressProved)
        try closeMigration(of: [user.id])
        try write([], recording: [event(.identityChanged, address, of: user, reason: .addressProved)])
    }

    /// An unverified address stands only while it is the user's one way in. Beside another, it would let whoever reads
    /// that mailbox take the account. What its claimant has connected goes with it. The user must be locked.
    func dropUnverifiedAddress(of user: User, reason: EndReason) throws {
        guard let address = try identities(of: user).first(where: \.isUnverifiedAddress) else { return }
        try disconnect(user, from: nil, reason: reason)
        try unlink(address, from: user, reason: reason)
    }

    /// Neither user's account in the old system may open what the other brings. Both must be locked.
    func prepareImportedUsers(forMerging other: User, into survivor: User) throws {
        for user in [other, survivor] { try dropUnverifiedAddress(of: user, reason: .accountMerged) }
        if let old = try identities(of: other).first(where: \.isOfOldSystem) {
            try unlink(old, from: other, reason: .accountMerged)
        }
        try closeMigration(of: [survivor.id])
    }
}
