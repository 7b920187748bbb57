import KedgeCore

/// The session rules of one node. This file checks tokens; extensions refresh, redeem, list and end sessions.
package final class SessionService: Sendable {
    let store: any SessionStore
    let rules: Reloadable<SessionRules>
    let cache: SessionCache
    let uses: UseRecorder
    let changes: ChangePublisher
    let clock: any TimeSource
    private let grants: GrantKeeper
    private let retirements: OptionalWrites
    private let log: Logger

    init(
        store: any SessionStore, rules: Reloadable<SessionRules>, uses: UseRecorder, grants: GrantKeeper,
        retirements: OptionalWrites, changes: ChangePublisher, clock: any TimeSource, log: Logger
    ) {
        self.store = store
        self.rules = rules
        cache = changes.cache
        self.uses = uses
        self.grants = grants
        self.retirements = retirements
        self.changes = changes
        self.clock = clock
        self.log = log
    }

    /// The session that the token opens. This counts as a use of it, and never waits for a provider.
    package func authenticate(_ token: SessionToken) async throws -> LiveSession {
        let now = clock.now
        guard !token.hasExpired(at: now) else { throw SessionError.tokenExpired }
        let (live, policy) = try await liveSession(token.hash, now: now) { cached in
            let standing = cached.session.credentials.rotation.standing(of: token.generation)
            return standing != .ahead && !Self.isRefused(token, standing)
        }
        guard !Self.isRefused(token, standing(of: token, in: live)) else { throw SessionError.invalid }
        try requireAdmission(of: live)

        if let rotation = live.session.credentials.rotation.changed(byPresenting: token, at: now, under: policy) {
            await save(rotation, of: live)
        }
        await uses.record(live, at: now, under: policy)
        if let grant = live.grant { grants.refreshInBackgroundIfDue(grant, now: now) }
        return live
    }

    /// The same for a limited token, whose scope and expiry the caller has checked. It takes no part in rotation: a
    /// widget that uses one does not show that the app holds the newest refresh token.
    package func authenticate(_ token: LimitedToken) async throws -> LiveSession {
        let now = clock.now
        let (live, policy) = try await liveSession(token.hash, now: now) { _ in true }
        try requireAdmission(of: live)
        await uses.record(live, at: now, under: policy)
        if let grant = live.grant { grants.refreshInBackgroundIfDue(grant, now: now) }
        return live
    }

    /// If this loses a race or the store, the next request tries again. Retiring late harms nobody.
    private func save(_ rotation: Rotation, of live: LiveSession) async {
        await retirements.attempt(for: live.hash) { [self] in
            var credentials = live.session.credentials
            credentials.rotation = rotation
            _ = try await replaceCredentials(of: live, with: credentials, use: nil)
        }
    }

    /// The session, for someone who acts on its behalf. This does not count as a use of it.
    package func lookUp(_ hash: SessionHash) async throws -> LiveSession {
        let (live, _) = try await liveSession(hash, now: clock.now) { _ in true }
        try requireAdmission(of: live)
        return live
    }

    /// For a stream, which makes no request that would start a refresh. Returns when to ask again.
    package func keepCurrent(_ grant: GrantSummary) -> Timestamp? {
        let now = clock.now
        grants.refreshInBackgroundIfDue(grant, now: now)
        return grant.dueAt.map { max($0, now + .minutes(1)) }
    }

    /// The session as the store has it, live or not.
    package func stored(_ hash: SessionHash) async throws -> Session? { try await store.session(hash)?.session }

    /// When the session will end if nothing more happens.
    package func expiry(of live: LiveSession) -> Timestamp {
        let rules = rules.current
        let expiry =
            rules.policy(of: live)?.expiry(of: live.session, seenAt: live.lastUsedAt)
            ?? live.session.expiresAt
        return min(expiry, rules.admissionExpiry(of: live) ?? expiry)
    }

    /// An unexpired session of a configured app. It accepts from the cache, but asks the store before it refuses.
    func liveSession(
        _ hash: SessionHash, now: Timestamp, trustingCacheIf isGood: (LiveSession) -> Bool
    ) async throws -> (LiveSession, SessionPolicy) {
        let rules = rules.current
        if let (live, policy) = cachedLiveSession(hash, now: now, under: rules), isGood(live) {
            cache.hits.increment()
            return (live, policy)
        }
        return try await storedLiveSession(hash, now: now, under: rules)
    }

    private func cachedLiveSession(
        _ hash: SessionHash, now: Timestamp, under rules: SessionRules
    ) -> (LiveSession, SessionPolicy)? {
        guard let live = cache.cached(hash, now: now), let policy = rules.policy(of: live) else { return nil }
        let expiry = policy.expiry(of: live.session)
        return now < min(expiry, rules.admissionExpiry(of: live) ?? expiry) ? (live, policy) : nil
    }

    private func storedLiveSession(
        _ hash: SessionHash, now: Timestamp, under rules: SessionRules
    ) async throws -> (LiveSession, SessionPolicy) {
        while let live = try await cache.read(hash) {
            guard let policy = rules.policy(of: live) else { throw SessionError.notConfigured }
            if let expiry = rules.admissionExpiry(of: live), expiry <= now {
                try clock.requireSettled(past: expiry)
                try await end(.one(hash), reason: .claimsExpired, by: nil)
                break
            }
            if now < policy.expiry(of: live.session) { return (live, policy) }
            if try await uses.flush(hash) { continue }
            try clock.requireSettled(past: policy.expiry(of: live.session))
            // Ending it makes the refusal final. If it was used meanwhile, it is read again.
            try await end(.unused(hash, since: live.session.lastSeenAt), reason: .expired, by: nil)
        }
        throw SessionError.invalid
    }

    func standing(of token: SessionToken, in live: LiveSession) -> Rotation.Standing {
        let standing = live.session.credentials.rotation.standing(of: token.generation)
        if standing == .ahead {
            let advice = "A token is newer than the database. After a restore, run `kedge replay` on the audit log."
            log.warning("store_behind", ["session": live.hash.description, "advice": advice])
        }
        return standing
    }

    func requireAdmission(of live: LiveSession) throws {
        guard let policy = rules.current.providers[live.session.provider]?.policy else {
            throw SessionError.notConfigured
        }
        let identityID = live.session.identityID
        // Taking a fixed code out of the config shuts out whoever has used it.
        let hasLostFixedCode =
            live.session.credentials.endsAt != nil && policy.fixedCode(of: identityID, at: clock.now) == nil
        guard policy.signsIn, policy.admits(identityID, live.profile), !hasLostFixedCode else {
            let refusal = policy.refusal(of: live.profile)
            if cache.isFirstRefusal(of: live) { changes.audit.record(.accessRefused(live.session, refusal), by: nil) }
            // A refresh reads the profile again, so that a user who has been let back in is seen to be.
            if let grant = live.grant { grants.refreshInBackgroundIfDue(grant, now: clock.now) }
            throw refusal
        }
    }

    /// False if the session has changed since `live` was read.
    func replaceCredentials(of live: LiveSession, with credentials: Credentials, use: SessionUse?) async throws -> Bool
    {
        defer { cache.forget(live.hash) }
        return try await store.replaceCredentials(
            of: live.hash, revision: live.revision, with: credentials, use: use)
    }

    /// An access token stays good until its own expiry.
    private static func isRefused(_ token: SessionToken, _ standing: Rotation.Standing) -> Bool {
        standing == .retired && token.purpose != .access && token.purpose != .boundAccess
    }
}
