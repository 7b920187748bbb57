import KedgeCore
import Synchronization

/// The part of the config that sessions obey. A reload replaces it whole.
package final class SessionRules: Sendable {
    /// Sealed and opened, with its place in the table.
    private static let bytesPerOpenedToken: Int = 512

    package let keys: KeyRing
    /// By app ID, `Session.browserApp` included.
    private let policies: [String: SessionPolicy]
    private let guests: GuestProvider?
    package let providers: [String: any IdentityProvider]
    /// Those of them that have grants.
    let grantProviders: [String: any GrantProvider]
    package let sessionsPerUser: Int?
    let cacheSizes: CacheSizes
    /// What a token holds depends on the keys alone, so this goes when they do. It says nothing of the token's session.
    private let openedTokens: Mutex<BoundedCache<HashedText, SessionToken>>
    /// Likewise. An entry weighs as many bytes as its token has.
    private let openedLimitedTokens: Mutex<BoundedCache<HashedText, LimitedToken>>

    package init(
        keys: KeyRing, policies: [String: SessionPolicy], providers: [any IdentityProvider], sessionsPerUser: Int?,
        cacheSizes: CacheSizes = .small
    ) {
        self.keys = keys
        self.policies = policies
        self.providers = Dictionary(providers.map { ($0.id, $0) }) { first, _ in first }
        grantProviders = self.providers.compactMapValues { $0 as? any GrantProvider }
        guests = providers.lazy.compactMap { $0 as? GuestProvider }.first
        self.sessionsPerUser = sessionsPerUser
        self.cacheSizes = cacheSizes
        openedTokens = Mutex(BoundedCache(capacity: cacheSizes.openedTokens / Self.bytesPerOpenedToken))
        openedLimitedTokens = Mutex(BoundedCache(capacity: cacheSizes.openedLimitedTokens))
    }

    /// Nil if this node lacks the app.
    func policy(app: String, provider: String) -> SessionPolicy? {
        guard let guests, guests.id == provider else { return policies[app] }
        return policies[app].map(guests.sessionPolicy)
    }

    /// Nil also for a guest whose provider this node lacks. By the app's shorter lifetimes it might delete them.
    func policy(of live: LiveSession) -> SessionPolicy? {
        guard live.user.isGuest else { return policies[live.session.app] }
        return guests?.id == live.session.provider
            ? policy(app: live.session.app, provider: live.session.provider) : nil
    }

    func open(_ sealed: Secret) throws(SessionToken.Unreadable) -> SessionToken {
        let key = HashedText(sealed.reveal())
        if let known = openedTokens.withLock({ $0[key] }) { return known }
        let token = try SessionToken(opening: sealed, keys: keys)
        openedTokens.withLock { $0[key] = token }
        return token
    }

    func openLimited(_ sealed: Secret) throws(SessionToken.Unreadable) -> LimitedToken {
        let key = HashedText(sealed.reveal())
        if let known = openedLimitedTokens.withLock({ $0[key] }) { return known }
        let token = try LimitedToken(opening: sealed, keys: keys)
        openedLimitedTokens.withLock { $0.insert(token, for: key, weight: key.text.utf8.count) }
        return token
    }

    /// Every refresh leaves a token behind, and a credential should not linger in memory.
    func forgetUnusedTokens() {
        openedTokens.withLock { $0.age() }
        openedLimitedTokens.withLock { $0.age() }
    }

    func seal(_ grant: Grant, as id: GrantID, provider: String, owner: StoredGrant.Owner) throws -> SealedGrant {
        let policy = providers[provider]?.policy ?? ProviderPolicy()
        let isRefreshed = grant.tokens.refresh != nil && policy.refreshesGrants(of: owner)
        let recheckAt = grant.tokens.issuedAt + policy.recheckAfter
        let keepAliveAt = isRefreshed ? grant.tokens.keepAliveAt : nil
        return SealedGrant(
            box: try keys.seal(grant, row: Self.row(id)), issuer: grant.issuer, clientKeyID: grant.clientKeyID,
            scope: grant.tokens.scope, dueAt: isRefreshed ? min(grant.tokens.dueAt ?? recheckAt, recheckAt) : nil,
            workAt: keepAliveAt, scheduledAt: keepAliveAt == nil ? nil : grant.tokens.issuedAt)
    }

    /// A grant that nobody holds yet. It is revoked unless a link or a session takes it in time.
    func pending(_ grant: Grant, as id: GrantID, of identityID: IdentityID, at provider: String, now: Timestamp) throws
        -> StoredGrant
    {
        var sealed = try seal(grant, as: id, provider: provider, owner: .link)
        sealed.workAt = now + SessionCreator.handoffLifetime
        sealed.scheduledAt = now
        return StoredGrant(id: id, identityID: identityID, provider: provider, owner: .link, sealed: sealed)
    }

    /// Nil unless the session ends with the claims that admitted it.
    func admissionExpiry(of live: LiveSession) -> Timestamp? {
        // Most sessions stop here, which spares every check a second pass through `allow`.
        guard live.grant?.isRenewed != true || live.profile.groupsUnconfirmedSince != nil else { return nil }
        return providers[live.session.provider]?.policy.admissionExpiry(of: live)
    }

    func open(_ stored: StoredGrant) throws -> Grant {
        try keys.open(stored.sealed.box, as: Grant.self, row: Self.row(stored.id))
    }

    /// For the same tokens, under the active key.
    func replacingBox(of stored: StoredGrant, with grant: Grant) throws -> BoxReplacement {
        BoxReplacement(grant: stored.id, old: stored.sealed.box, new: try keys.seal(grant, row: Self.row(stored.id)))
    }

    /// Part of the database format.
    private static func row(_ id: GrantID) -> String { "grant \(id)" }
}
