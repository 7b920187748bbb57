import KedgeCore

/// One kind of scheduled work on grants. The longest overdue go first, but no issuer's backlog holds up another's.
struct GrantQueue: Sendable {
    private let finder: DueGrantFinder
    private let budget: IssuerBudget = IssuerBudget()
    private let clock: any TimeSource

    init(of work: GrantWork, store: any GrantStore, clock: any TimeSource) {
        finder = DueGrantFinder(of: work, store: store)
        self.clock = clock
    }

    /// Passes on a batch of the provider's grants that are due. Returns whether more may be waiting.
    func startDue(at provider: String, with start: (GrantID, IssuerBudget.Slot) -> Void) async throws -> Bool {
        /// Returns the issuer of each grant, if the batch was full.
        func startBatch(except crowding: [String]) async throws -> [String]? {
            let room = budget.room(at: provider)
            guard room > 0 else { return nil }
            let skipped = Set(budget.busyIssuers + crowding).sorted()
            let due = try await finder.find(at: provider, busyIssuers: skipped, now: clock.now, limit: room)
            for (id, issuer) in due {
                if let slot = budget.take(provider: provider, issuer: issuer) { start(id, slot) }
            }
            return due.count == room ? due.map(\.issuer) : nil
        }

        guard let issuers = try await startBatch(except: []) else { return budget.hasIssuerAtFullLoad }
        // One that answers quickly is never busy for long, and its backlog would fill every batch.
        let crowding = Dictionary(grouping: issuers, by: \.self).filter { $0.value.count * 4 >= issuers.count }
        if !crowding.isEmpty { _ = try await startBatch(except: Array(crowding.keys)) }
        return true
    }
}
