import KedgeCore

/// Makes one attempt to refresh or revoke a grant, under its lease.
struct GrantWorker: Sendable {
    enum Cause {
        case schedule
        /// An API has answered the access token with 401.
        case rejection
    }

    enum Outcome {
        /// The grant is renewed, disposed of or found to be dead.
        case done
        case postponed
    }

    private struct ShuttingDown: Error {}

    /// About a week of trying to reach a provider.
    private static let revocationAttempts: Int = 700

    let store: any GrantStore
    let rules: Reloadable<SessionRules>
    let refusals: RefusalJudge
    let profiles: ProfileUpdater
    let changes: ChangePublisher
    let clock: any TimeSource
    let log: Logger
    let metrics: Metrics

    /// - Parameter hasTime: False once the process may end before a provider's answer.
    func run(under lease: GrantLease, cause: Cause, hasTime: @Sendable () -> Bool) async throws -> Outcome {
        try await lease.holding {
            // A reload may have removed it. That is no failure of the grant, and another node may still have it.
            guard let provider = rules.current.grantProviders[lease.grant.provider] else {
                try await lease.release()
                throw SessionError.notConfigured
            }
            do {
                if lease.grant.isInUse {
                    try await refresh(under: lease, at: provider, cause: cause, hasTime: hasTime)
                } else {
                    try await dispose(of: lease.grant, at: provider)
                }
            } catch GrantRefusal.refused(let code) {
                let detail = lease.isTakeover ? "\(code), after an interrupted refresh" : code
                try await lose(lease, reason: .grantRefused, detail: detail)
            } catch GrantRefusal.issuerChanged {
                try await lose(lease, reason: .issuerChanged)
            } catch let missing as KeyRing.MissingKey where rules.current.keys.retired.contains(missing.id) {
                try await lose(lease, reason: .keyRetired, detail: missing.id)
            } catch {
                try await postpone(lease, after: error)
                return .postponed
            }
            return .done
        }
    }

    /// Ends the session or connection of a dead grant.
    func endOwner(of grant: GrantSummary, reason: EndReason, detail: String? = nil) async throws {
        let events = try await store.endOwner(of: grant.id, version: grant.version, reason: reason, now: clock.now)
        changes.publish(events, detail: detail, by: nil)
    }

    private func refresh(
        under lease: GrantLease, at provider: any GrantProvider, cause: Cause, hasTime: @Sendable () -> Bool
    ) async throws {
        let stored = lease.grant
        let grant = try rules.current.open(stored)
        // The provider may have been made identity-only since this work was scheduled.
        guard provider.policy.refreshesGrants(of: stored.owner) else { return try await commit(grant, to: stored) }
        // If this attempt fails, the next will not know, and may be the one that finds the token spent.
        if lease.isTakeover { changes.audit.record(.refreshInterrupted(stored), by: nil) }

        let renewal: Renewal
        do {
            renewal = try await provider.refresh(grant) {
                try await lease.confirm()
                guard hasTime() else { throw ShuttingDown() }
            }
        } catch let refusal as UnexplainedRefusal {
            let isFinal = try await refusals.isFinal(for: grant, after: stored.failure, under: provider.policy)
            throw isFinal ? GrantRefusal.refused("gave up: \(refusal)") : refusal
        }

        var renewed = renewal.grant
        if cause == .rejection { renewed.rejectedAt = clock.now }
        try await commit(renewed, to: stored)
        count("renewed", stored)
        refusals.noteSuccess(of: grant, under: provider.policy)
        profiles.update(for: stored, with: renewal.updateProfile)
    }

    /// The old refresh token is spent and the new one exists only here, so this does not give up.
    private func commit(_ grant: Grant, to stored: StoredGrant) async throws {
        _ = try await clock.retrying(for: .days(365)) {
            let sealed = try rules.current.seal(grant, as: stored.id, provider: stored.provider, owner: stored.owner)
            return try await store.commit(sealed, to: stored.id, replacing: stored.version)
        }
    }

    /// Revokes a grant that nobody holds, unless that would take more from the person than they have given up.
    private func dispose(of stored: StoredGrant, at provider: any GrantProvider) async throws {
        let policy = provider.policy
        let hasGivenUp = stored.failure?.count ?? 0 >= Self.revocationAttempts
        if policy.revokesOnlyAtDeletion, !hasGivenUp, try await keepForIdentity(stored) { return }

        var wouldEndOthers = false
        if policy.revokesAllDevices {
            wouldEndOthers = try await store.hasLiveGrant(identityID: stored.identityID, now: clock.now)
        }
        if !hasGivenUp, !wouldEndOthers {
            try await provider.revoke(rules.current.open(stored))
            count("revoked", stored)
        }
        try await store.deleteGrant(stored.id)
    }

    private func keepForIdentity(_ orphan: StoredGrant) async throws -> Bool {
        let rules = rules.current
        let tokens = try rules.open(orphan).tokens
        return try await store.keepForIdentity(
            orphan.id, unlessKeptGrant: { (try? rules.open($0).tokens.outlasts(tokens)) ?? false }, now: clock.now)
    }

    private func lose(_ lease: GrantLease, reason: EndReason, detail: String? = nil) async throws {
        count("refused", lease.grant)
        guard lease.grant.isInUse else { return try await store.deleteGrant(lease.grant.id) }
        try await endOwner(of: GrantSummary(lease.grant), reason: reason, detail: detail)
        try await lease.release()
    }

    private func postpone(_ lease: GrantLease, after error: any Error) async throws {
        let stored = lease.grant
        let now = clock.now
        let refusedSince = error is UnexplainedRefusal ? stored.failure?.refusedSince ?? now : nil
        let failure = GrantFailure(count: (stored.failure?.count ?? 0) + 1, at: now, refusedSince: refusedSince)
        count("failed", stored)
        log.warning(
            stored.isInUse ? "refresh_failed" : "revocation_failed",
            [
                "identity": stored.identityID.description, "session": stored.id.description,
                "provider": stored.provider,
                "attempt": "\(failure.count)", "cause": "\(error)",
            ])
        let issuer = (try? rules.current.open(stored).issuer) ?? stored.sealed.issuer
        try await lease.release(after: failure, issuer: issuer)
    }

    private func count(_ outcome: String, _ stored: StoredGrant) {
        metrics.counter(
            "kedge_grant_operations_total", help: "Attempts to refresh or revoke a grant.",
            ["provider": stored.provider, "outcome": outcome]
        ).increment()
    }
}

extension Grant.Tokens {
    /// Whether these are likelier to withdraw the person's consent, long from now. An access token will have expired by
    /// then, and older tokens may be from a consent that is gone already.
    fileprivate func outlasts(_ other: Self) -> Bool {
        (refresh == nil) == (other.refresh == nil) ? issuedAt > other.issuedAt : refresh != nil
    }
}
