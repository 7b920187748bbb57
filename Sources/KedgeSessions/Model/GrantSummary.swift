import FoundationEssentials
import KedgeCore

/// One version of a grant without its sealed tokens, which would be half of a cached session. Few requests need them.
package struct GrantSummary: Sendable, Equatable {
    package let id: GrantID
    package let provider: String
    package let version: Int
    package let scope: String
    let issuer: String
    let isConnection: Bool
    /// Its last refresh failed, so the next is on the schedule.
    let isFailing: Bool
    let dueAt: Timestamp?
    /// Of the box's last bytes, which are its authentication tag.
    private let boxFingerprint: Int

    package init(_ stored: StoredGrant) { self.init(stored, id: stored.id) }

    /// With the session's own copy of the hash that names both.
    init(_ stored: StoredGrant, of session: Session) { self.init(stored, id: session.grantID) }

    private init(_ stored: StoredGrant, id: GrantID) {
        self.id = id
        provider = stored.provider
        version = stored.version
        scope = stored.sealed.scope
        issuer = stored.sealed.issuer
        isConnection = stored.owner == .connection
        isFailing = stored.failure != nil
        dueAt = stored.sealed.dueAt
        boxFingerprint = stored.sealed.box.bytes.suffix(16).hashValue
    }

    /// The version does not tell: a connection's profile is replaced within one, and a restored database repeats some.
    package func hasSameContents(as other: GrantSummary) -> Bool { boxFingerprint == other.boxFingerprint }

    /// Kedge refreshes it before its access token expires, and when its claims are due to be checked again.
    package var isRenewed: Bool { dueAt != nil }

    func isDue(at now: Timestamp) -> Bool { dueAt.map { $0 <= now } ?? false }
}

extension GrantSummary {
    /// Without its ID, which the session has.
    func pack(into packer: inout Packer) {
        packer.add(provider)
        packer.add(version)
        packer.add(scope)
        packer.add(issuer)
        packer.add(isConnection)
        packer.add(isFailing)
        packer.add(dueAt)
        packer.add(boxFingerprint)
    }

    init(of session: Session, from unpacker: inout Unpacker) {
        id = session.grantID
        provider = unpacker.next()
        version = unpacker.next()
        scope = unpacker.next()
        issuer = unpacker.next()
        isConnection = unpacker.next()
        isFailing = unpacker.next()
        dueAt = unpacker.next()
        boxFingerprint = unpacker.next()
    }
}

/// What one version's tokens say of their own life. It holds no secret.
package struct TokenStatus: Sendable {
    package let grant: GrantSummary
    let expiresAt: Timestamp?
    let canBeRefreshed: Bool
    let rejectedAt: Timestamp?
    private let isFromSheet: Bool

    init(of opened: Grant, storedAs stored: StoredGrant) {
        grant = GrantSummary(stored)
        expiresAt = opened.tokens.expiresAt
        canBeRefreshed = opened.tokens.refresh != nil
        rejectedAt = opened.rejectedAt
        isFromSheet = opened.isFromSheet == true
    }

    /// It is a sheet's grant that has run out, which leaves its session as if it had none.
    package func hasLapsed(at now: Timestamp) -> Bool {
        isFromSheet && !canBeRefreshed && expiresAt.map { $0 <= now } ?? false
    }
}
