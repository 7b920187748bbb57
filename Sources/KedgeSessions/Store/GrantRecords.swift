import FoundationEssentials
import KedgeCore
import KedgeCrypto

package struct SealedBox: Sendable, Equatable {
    package let keyID: String
    package let bytes: Data

    package init(keyID: String, bytes: Data) {
        self.keyID = keyID
        self.bytes = bytes
    }
}

/// Names a grant. Its seal is bound to this, so it never changes.
package struct GrantID: Sendable, Hashable, CustomStringConvertible {
    package let description: String

    package init(_ text: String) { description = text }

    /// A sign-in's grant is named after its first session.
    package init(of session: SessionHash) { description = session.description }

    static func random() -> GrantID { GrantID(Random.token()) }

    /// That session, if the grant is a sign-in's. The change feed also names the grant by it.
    package var session: SessionHash { SessionHash(description) }
}

/// A sealed grant, with the few facts that must be readable without opening it.
package struct SealedGrant: Sendable, Equatable {
    package var box: SealedBox
    /// Background work has a budget for each.
    package var issuer: String
    package var clientKeyID: String?
    package var scope: String
    /// When using the access token should refresh it. Nil when it never needs or never gets a refresh.
    package var dueAt: Timestamp?
    /// When background work next falls due: a keep-alive, a retry or a revocation.
    package var workAt: Timestamp?
    /// The time from which `workAt` was worked out. If it is still to come, the clock was ahead then.
    package var scheduledAt: Timestamp?

    package init(
        box: SealedBox, issuer: String, clientKeyID: String?, scope: String, dueAt: Timestamp?, workAt: Timestamp?,
        scheduledAt: Timestamp? = nil
    ) {
        self.box = box
        self.issuer = issuer
        self.clientKeyID = clientKeyID
        self.scope = scope
        self.dueAt = dueAt
        self.workAt = workAt
        self.scheduledAt = scheduledAt
    }
}

/// A grant's row.
package struct StoredGrant: Sendable, Equatable {
    package enum Owner: String, Sendable {
        case session, connection
        /// A link or connection that waits for its code. At `workAt` it is given up.
        case link
        /// Kept unused, only to be revoked when the identity is erased.
        case identity
        /// An orphan: its owner has ended, and it waits to be revoked.
        case nobody
    }

    package let id: GrantID
    package let identityID: IdentityID
    package let provider: String
    package var owner: Owner
    /// Starts at 1 and counts commits.
    package var version: Int
    package var sealed: SealedGrant
    package var failure: GrantFailure?

    package init(
        id: GrantID, identityID: IdentityID, provider: String, owner: Owner, version: Int = 1, sealed: SealedGrant,
        failure: GrantFailure? = nil
    ) {
        self.id = id
        self.identityID = identityID
        self.provider = provider
        self.owner = owner
        self.version = version
        self.sealed = sealed
        self.failure = failure
    }

    /// Whether it is used and refreshed.
    package var isInUse: Bool { owner == .session || owner == .connection }
}

/// A run of failed attempts to refresh or revoke.
package struct GrantFailure: Sendable, Equatable {
    package let count: Int
    package let at: Timestamp
    /// Since when every attempt has met an `UnexplainedRefusal`.
    package let refusedSince: Timestamp?

    package init(count: Int, at: Timestamp, refusedSince: Timestamp? = nil) {
        self.count = count
        self.at = at
        self.refusedSince = refusedSince
    }

    /// One second, doubling up to 15 minutes.
    package var backoff: Duration { min(.seconds(1 << min(max(count - 1, 0), 10)), .minutes(15)) }
    package var retryAt: Timestamp { at + backoff }
}

/// The right to spend a grant's refresh token.
package struct Lease: Sendable, Equatable {
    package let holder: String
    /// On the store's clock. Only good for telling one renewal from the next.
    package let until: Timestamp
    package let hasLapsed: Bool

    package init(holder: String, until: Timestamp, hasLapsed: Bool) {
        self.holder = holder
        self.until = until
        self.hasLapsed = hasLapsed
    }
}
