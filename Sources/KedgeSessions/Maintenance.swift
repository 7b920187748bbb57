import KedgeCore
import KedgeCrypto
import Synchronization

/// A node's background jobs. Every node runs them all; leases and atomic steps keep any from being done twice.
package final class Maintenance: Sendable {
    package enum Job: Sendable, CaseIterable {
        case followChanges, checkWatchedSessions, recordUses, refreshGrants, revokeGrants, announce, reseal, sweep

        var interval: Duration {
            switch self {
            case .followChanges, .checkWatchedSessions: SessionCache.pollInterval
            case .recordUses, .refreshGrants, .revokeGrants: .seconds(1)
            case .announce, .reseal: .seconds(10)
            case .sweep: .seconds(30)
            }
        }
    }

    /// A node that has not announced itself for this long is taken to be gone.
    package static let nodeSilence: Duration = .minutes(1)
    /// How long an orphan waits for a node that has its provider.
    private static let unclaimedOrphanLifetime: Duration = .days(7)
    /// Each of two nodes may differ from the store's clock by the tolerance, and as much again is for good measure.
    private static let greatestLeadOfAnotherNode: Duration = ClockJudge.tolerance * 4
    private static let batchSize: Int = 200

    private let store: any Store
    private let rules: Reloadable<SessionRules>
    private let sessions: SessionService
    private let watcher: SessionWatcher
    private let grants: GrantKeeper
    private let bulkWork: BulkWorkNotice
    private let clock: any TimeSource
    private let log: Logger
    private let nodeID: String = Random.token(bytes: 9)
    private let wasAnnounced: Atomic<Bool> = Atomic(true)

    init(
        store: any Store, rules: Reloadable<SessionRules>, sessions: SessionService, watcher: SessionWatcher,
        grants: GrantKeeper, clock: any TimeSource, log: Logger
    ) {
        self.store = store
        self.rules = rules
        self.sessions = sessions
        self.watcher = watcher
        self.grants = grants
        bulkWork = BulkWorkNotice(store: store, clock: clock)
        self.clock = clock
        self.log = log
    }

    /// Whether the store took this node's last announcement, which is a write.
    var isStoreWritable: Bool { wasAnnounced.load(ordering: .relaxed) }

    /// Runs until it is cancelled.
    package func run() async {
        await withDiscardingTaskGroup { group in
            for job in Job.allCases {
                let periodic = PeriodicJob(name: "\(job)", interval: job.interval, clock: clock, log: log)
                group.addTask { await periodic.run { try await self.perform(job) } }
            }
        }
    }

    /// Does one batch of a job, and returns whether more may be waiting.
    @discardableResult
    package func perform(_ job: Job) async throws -> Bool {
        switch job {
        case .followChanges: watcher.noteChanges(to: try await sessions.cache.followChanges())
        case .checkWatchedSessions: try await watcher.checkDue()
        case .recordUses: try await sessions.uses.flush()
        case .refreshGrants: return try await startScheduled(.refresh)
        case .revokeGrants: return try await revokeGrants()
        case .announce: try await announce()
        case .reseal: return try await reseal()
        case .sweep: return try await sweep()
        }
        return false
    }

    /// The last step before the process exits.
    package func leave() async throws {
        try await sessions.uses.flush()
        try await store.withdraw(node: nodeID)
    }

    /// While the store takes no writes, no lease can be had, and every batch would find the same grants again.
    private func startScheduled(_ work: GrantWork) async throws -> Bool {
        try await grants.startScheduled(work) && isStoreWritable
    }

    /// While a command is still ending sessions, their grants get one batch in each interval, and no more.
    private func revokeGrants() async throws -> Bool {
        guard try await startScheduled(.revocation) else { return false }
        return try await !bulkWork.isPosted()
    }

    private func announce() async throws {
        let keys = rules.current.keys
        var isWritten = false
        defer { wasAnnounced.store(isWritten, ordering: .relaxed) }
        try await store.announce(Node(id: nodeID, keyIDs: keys.ids, activeKeyIDs: keys.activeIDs), now: clock.now)
        isWritten = true
    }

    /// Moves grants to the active storage key.
    private func reseal() async throws -> Bool {
        let rules = rules.current
        for keyID in rules.keys.supersededStorageKeys {
            let grants = try await store.grants(sealedUnder: keyID, limit: Self.batchSize)
            let replacements = grants.compactMap { try? rules.replacingBox(of: $0, with: rules.open($0)) }
            guard !replacements.isEmpty else { continue }
            try await store.replaceBoxes(replacements)
            return true
        }
        return false
    }

    private func sweep() async throws -> Bool {
        let rules = rules.current
        rules.forgetUnusedTokens()
        let now = try clock.settledTime()
        try await sessions.uses.flush()
        try await store.sweep(now: now)
        let providers = rules.grantProviders.keys.sorted()
        let abandoned = try await store.deleteOrphans(
            dueBy: now - Self.unclaimedOrphanLifetime, exceptProviders: providers)
        if abandoned > 0 { log.warning("grants_abandoned", ["count": "\(abandoned)"]) }
        let events = try await sessions.end(.expired(by: now, limit: Self.batchSize), reason: .expired, by: nil)
        // A guest's last session also brings the event of their deletion.
        return try await bringForwardMisdatedGrants(of: providers) || events.endedSessions.count == Self.batchSize
    }

    /// A grant that was scheduled while the clock was ahead would miss its keep-alive, and lapse at the provider.
    ///
    /// It may be this clock that is behind. Other providers' orphans would then look old, and be abandoned too soon.
    private func bringForwardMisdatedGrants(of providers: [String]) async throws -> Bool {
        let now = clock.now
        return try await store.bringForwardGrants(
            of: providers, scheduledAfter: now + Self.greatestLeadOfAnotherNode, now: now)
    }
}
