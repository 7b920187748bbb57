import KedgeCore
import KedgeProviders
import KedgeSessions
import Synchronization

/// Unseals grants, and keeps the result: parsing a DPoP key costs more than a proof does.
final class OpenGrants: Sendable {
    final class Opened: Sendable {
        let token: AccessToken
        let status: TokenStatus
        let issuedAt: Timestamp
        /// Present for a connection.
        let profile: Profile?
        let declinedScopes: [String]

        fileprivate init(_ grant: Grant, status: TokenStatus, context: ProviderContext) throws {
            token = try AccessToken(grant, context: context)
            self.status = status
            issuedAt = grant.tokens.issuedAt
            profile = grant.profile
            declinedScopes = grant.declinedScopes ?? []
        }
    }

    /// An OpenSSL key and its context, and the entry itself.
    private static let bytesPerEntry: Int = 3072

    private let grants: GrantKeeper
    private let context: ProviderContext
    private let opened: Mutex<BoundedCache<GrantID, Opened>>

    init(grants: GrantKeeper, context: ProviderContext, cacheBytes: Int) {
        opened = Mutex(BoundedCache(capacity: cacheBytes))
        self.grants = grants
        self.context = context
    }

    /// Unless it is open already, this reads the store, which may have another version by now.
    func open(_ grant: GrantSummary) async throws -> Opened {
        if let known = known(grant) { return known }
        return try await open(grants.current(grant))
    }

    func open(_ stored: StoredGrant) async throws -> Opened {
        if let known = known(GrantSummary(stored)) { return known }
        let (grant, status) = try await grants.open(stored)
        let fresh = try Opened(grant, status: status, context: context)
        opened.withLock { $0.insert(fresh, for: stored.id, weight: stored.sealed.box.bytes.count + Self.bytesPerEntry) }
        return fresh
    }

    private func known(_ grant: GrantSummary) -> Opened? {
        guard let known = opened.withLock({ $0[grant.id] }), known.status.grant.hasSameContents(as: grant) else {
            return nil
        }
        return known
    }
}
