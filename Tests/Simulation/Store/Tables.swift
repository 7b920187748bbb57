import KedgeCore
import KedgeSessions

/// A store's contents. Rows stay in the order of their making, so no answer depends on a random key or a hash seed.
package struct Tables: Sendable {
    struct SessionRow {
        var session: Session
        var revision: Int = 1

        mutating func record(_ use: SessionUse) {
            session.lastSeenAt = use.at
            session.expiresAt = use.expiresAt
        }
    }

    struct GrantRow {
        var grant: StoredGrant
        var lease: (holder: String, until: Timestamp)?

        mutating func schedule(at workAt: Timestamp?, from scheduledAt: Timestamp?) {
            (grant.sealed.workAt, grant.sealed.scheduledAt) = (workAt, scheduledAt)
        }

        func isDueForWork(at now: Timestamp) -> Bool {
            guard let workAt = grant.sealed.workAt else { return false }
            return workAt <= now && lease?.until ?? now <= now
        }

        /// Whether it still waits for its link to be finished.
        func isPending(at now: Timestamp) -> Bool {
            grant.owner == .link && grant.sealed.workAt ?? now > now && grant.failure == nil
        }
    }

    struct IdentityRow {
        var identity: Identity
        var userID: UserID
        let linkedAt: Timestamp
        var lastSeenAt: Timestamp
    }

    struct ConnectionRow {
        var userID: UserID
        let provider: String
        let identityID: IdentityID
        let grant: GrantID
    }

    private static let longestChangeList: Int = 2000

    var sessions: [SessionRow] = []
    var grants: [GrantRow] = []
    var users: [User] = []
    /// For each user who was merged, the survivor.
    var mergedUsers: [UserID: UserID] = [:]
    var spentUserIDs: Set<UserID> = []
    var identities: [IdentityRow] = []
    var connections: [ConnectionRow] = []
    /// The identity that was last connected, by user and provider.
    var lastConnections: [UserID: [String: IdentityID]] = [:]
    /// For each banned identity, the user with whom it was banned.
    var bans: [IdentityID: UserID] = [:]
    var events: [Event] = []
    var spentProofs: [String: SpentProofs] = [:]
    var singleUse: [String: (row: SingleUseRow, expiresAt: Timestamp)] = [:]
    var counters: [String: SharedLimit.Count] = [:]
    var credentials: [StoredCredential] = []
    var nodes: [(node: Node, seenAt: Timestamp)] = []
    var announcedKeys: [String: Timestamp] = [:]
    var issuers: [IssuerBinding] = []
    /// The sessions whose changes caches hear of.
    var changed: [SessionHash] = []

    func sessionRow(_ hash: SessionHash) -> SessionRow? { sessions.first { $0.session.hash == hash } }
    func grantRow(_ id: GrantID) -> GrantRow? { grants.first { $0.grant.id == id } }
    func identityRow(_ id: IdentityID) -> IdentityRow? { identities.first { $0.identity.id == id } }

    func connectionRow(ofUser userID: UserID, provider: String) -> ConnectionRow? {
        connections.first { $0.userID == userID && $0.provider == provider }
    }

    /// Returns whether there was such a row.
    @discardableResult
    mutating func update(
        session hash: SessionHash, if holds: (SessionRow) -> Bool = { _ in true }, _ edit: (inout SessionRow) -> Void
    ) -> Bool {
        guard let index = sessions.firstIndex(where: { $0.session.hash == hash && holds($0) }) else { return false }
        edit(&sessions[index])
        return true
    }

    @discardableResult
    mutating func update(
        grant id: GrantID, if holds: (GrantRow) -> Bool = { _ in true }, _ edit: (inout GrantRow) -> Void
    ) -> Bool {
        guard let index = grants.firstIndex(where: { $0.grant.id == id && holds($0) }) else { return false }
        edit(&grants[index])
        return true
    }

    mutating func orphan(_ id: GrantID, now: Timestamp) {
        update(grant: id) { row in
            row.grant.owner = .nobody
            row.grant.failure = nil
            row.schedule(at: now, from: now)
        }
    }

    mutating func noteChange(toGrant id: GrantID) {
        changed += [id.session] + sessions.map(\.session).filter { $0.grantID == id }.map(\.hash)
    }

    /// The events that the change writes.
    mutating func recording(_ change: (inout Tables) throws -> Void) rethrows -> [Event] {
        let known = events.count
        try change(&self)
        return Array(events[known...])
    }

    func changes(since cursor: String?) -> SessionChanges {
        let seen = cursor.map { Int($0) ?? .max } ?? changed.count
        let isKnown = (max(0, changed.count - Self.longestChangeList)...changed.count).contains(seen)
        return SessionChanges(cursor: "\(changed.count)", sessions: isKnown ? Array(changed[seen...]) : nil)
    }
}
