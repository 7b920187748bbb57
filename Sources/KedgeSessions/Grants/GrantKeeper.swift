import KedgeCore
import Synchronization

/// Decides when grants are refreshed, and lets callers wait for it. The work itself belongs to no caller, so a
/// caller that leaves cannot cancel it.
///
/// A grant that turns out to be dead is thrown as `SessionError.invalid` if it was a session's, and otherwise as
/// `SessionError.connectionEnded`.
package final class GrantKeeper: Sendable {
    private static let proxyTimeout: Duration = .seconds(15)
    private static let briefTimeout: Duration = .seconds(2)
    /// A caller that is waiting cuts a long backoff down to this.
    private static let longestWaitingBackoff: Duration = .seconds(8)
    /// An API that refuses every token must not make Kedge refresh for every call.
    private static let rejectionInterval: Duration = .seconds(10)

    private let store: any GrantStore
    private let rules: Reloadable<SessionRules>
    private let leases: GrantLeases
    private let worker: GrantWorker
    private let cache: SessionCache
    private let clock: any TimeSource
    private let flights: SingleFlight<GrantID, Void>
    private let refreshes: GrantQueue
    private let revocations: GrantQueue
    private let useBudget: IssuerBudget = IssuerBudget()
    private let isStopping: Atomic<Bool> = Atomic(false)

    init(
        store: any GrantStore, rules: Reloadable<SessionRules>, leases: GrantLeases, worker: GrantWorker,
        cache: SessionCache, clock: any TimeSource, tasks: BackgroundTasks
    ) {
        self.store = store
        self.rules = rules
        self.leases = leases
        self.worker = worker
        self.cache = cache
        self.clock = clock
        refreshes = GrantQueue(of: .refresh, store: store, clock: clock)
        revocations = GrantQueue(of: .revocation, store: store, clock: clock)
        flights = SingleFlight(tasks: tasks)
    }

    /// The grant as the store has it now, which may be another version.
    package func current(_ grant: GrantSummary) async throws -> StoredGrant {
        guard let (stored, _) = try await store.grant(grant.id, now: clock.now), stored.isInUse else {
            cache.forget(grant.id.session)
            throw grant.lossError
        }
        return stored
    }

    package func open(_ stored: StoredGrant) async throws -> (grant: Grant, status: TokenStatus) {
        let rules = rules.current
        if rules.keys.retired.contains(stored.sealed.box.keyID) {
            let grant = GrantSummary(stored)
            try await worker.endOwner(of: grant, reason: .keyRetired)
            throw grant.lossError
        }
        let opened = try rules.open(stored)
        return (opened, TokenStatus(of: opened, storedAs: stored))
    }

    /// The version of the grant whose access token is fit to send.
    package func withUsableToken(_ token: TokenStatus) async throws -> GrantSummary {
        guard let expiresAt = token.expiresAt, expiresAt <= clock.now else {
            // A token that still works is worth only a short wait for its successor.
            return try await refreshIfDue(token.grant)
        }
        if token.hasLapsed(at: clock.now) { throw SessionError.connectionEnded }
        guard token.canBeRefreshed else {
            // Without a refresh token, only a new sign-in can help.
            try clock.requireSettled(past: expiresAt)
            try await worker.endOwner(of: token.grant, reason: .grantExpired)
            throw token.grant.lossError
        }
        return try await awaitRefresh(of: token.grant, cause: .schedule)
    }

    /// A version with a newer token than the one that an API has answered with 401. Nil if none is to be had.
    ///
    /// - Parameter isCertain: The API said that the token is at fault, which makes its successor worth a long wait.
    package func replaceRejectedToken(_ token: TokenStatus, isCertain: Bool) async throws -> GrantSummary? {
        let wasJustReplaced = token.rejectedAt.map { (clock.now - $0).magnitude < Self.rejectionInterval } ?? false
        guard token.canBeRefreshed, !wasJustReplaced else { return nil }
        if isCertain { return try await awaitRefresh(of: token.grant, cause: .rejection) }
        let current = try await attemptRefreshBriefly(of: token.grant, cause: .rejection)
        return current.version > token.grant.version ? current : nil
    }

    /// Tries once, and waits briefly. It throws only if the grant turns out to be dead.
    package func refreshIfDue(_ grant: GrantSummary) async throws -> GrantSummary {
        grant.isDue(at: clock.now) ? try await attemptRefreshBriefly(of: grant, cause: .schedule) : grant
    }

    /// This is how a grant that was revoked at the provider is noticed. After a failure, the schedule takes over.
    func refreshInBackgroundIfDue(_ grant: GrantSummary, now: Timestamp) {
        guard grant.isDue(at: now), !grant.isFailing,
            let slot = useBudget.take(provider: grant.provider, issuer: grant.issuer)
        else { return }
        work(on: grant.id, in: slot) { $0.version == grant.version && $0.isInUse && $0.failure == nil }
    }

    /// Starts the work of that kind that is due. Returns whether more may be waiting.
    ///
    /// Grants of a provider that this node lacks are left to the nodes that have it.
    func startScheduled(_ kind: GrantWork) async throws -> Bool {
        let queue = kind == .refresh ? refreshes : revocations
        var mayHaveMore = false
        for provider in rules.current.grantProviders.keys.sorted() {
            let hasMore = try await queue.startDue(at: provider) { id, slot in
                work(on: id, in: slot) { [clock] grant in grant.sealed.workAt.map { $0 <= clock.now } ?? false }
            }
            if hasMore { mayHaveMore = true }
        }
        return mayHaveMore
    }

    /// From now on no refresh token is sent, since the process might not live to store what the provider answers.
    package func stopTakingWork() { isStopping.store(true, ordering: .relaxed) }

    /// Nothing is refreshed if someone else has already done it.
    private func awaitRefresh(of grant: GrantSummary, cause: GrantWorker.Cause) async throws -> GrantSummary {
        let renewed = try await clock.within(Self.proxyTimeout) { [self] in
            while true {
                let current = try await attemptRefresh(of: grant, cause: cause)
                if current.version > grant.version { return current }
                let retryAt = earliestRetry(of: current) ?? clock.now
                try await clock.sleep(for: max(retryAt - clock.now, .milliseconds(100)))
            }
        }
        guard let renewed else { throw SessionError.providerUnavailable }
        return GrantSummary(renewed)
    }

    private func attemptRefreshBriefly(of grant: GrantSummary, cause: GrantWorker.Cause) async throws -> GrantSummary {
        do {
            let current = try await clock.within(Self.briefTimeout) {
                try await self.attemptRefresh(of: grant, cause: cause)
            }
            return current.map(GrantSummary.init) ?? grant
        } catch is StoreUnavailable {
            return grant
        }
    }

    private func attemptRefresh(of grant: GrantSummary, cause: GrantWorker.Cause) async throws -> StoredGrant {
        let flight = work(on: grant.id, cause: cause) { [self] stored in
            let isBackingOff = earliestRetry(of: stored).map { clock.now < $0 } ?? false
            return stored.version == grant.version && stored.isInUse && !isBackingOff
        }
        try await flight.value()
        return try await current(grant)
    }

    @discardableResult
    private func work(
        on id: GrantID, cause: GrantWorker.Cause = .schedule, in slot: IssuerBudget.Slot? = nil,
        if isWanted: @escaping @Sendable (StoredGrant) -> Bool
    ) -> Promise<Void> {
        flights.join(id) { [self] in
            defer {
                cache.forget(id.session)
                withExtendedLifetime(slot) {}
            }
            let hasTime: @Sendable () -> Bool = { !self.isStopping.load(ordering: .relaxed) }
            guard let lease = try await leases.acquire(id, while: { hasTime() && isWanted($0) }) else { return }
            let outcome = try await worker.run(under: lease, cause: cause, hasTime: hasTime)
            slot?.noteAttempt(outcome == .postponed)
        }
    }

    /// A failure that is dated well ahead is from before the clock was set back, and delays nothing.
    private func earliestRetry(of grant: StoredGrant) -> Timestamp? {
        guard let failure = grant.failure, failure.at < clock.now + ClockJudge.tolerance else { return nil }
        return failure.at + min(failure.backoff, Self.longestWaitingBackoff)
    }
}

extension GrantSummary {
    fileprivate var lossError: SessionError { isConnection ? .connectionEnded : .invalid }
}
