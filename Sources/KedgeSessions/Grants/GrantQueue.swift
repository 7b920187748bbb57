import KedgeCore

/// One kind of scheduled work on grants. The longest overdue go first, and during a backlog other issuers get turns too.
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
        func startWithinBudget(_ grants: [(id: GrantID, issuer: String)]) {
            for (id, issuer) in grants {
                if let slot = budget.take(provider: provider, issuer: issuer) { start(id, slot) }
            }
        }

        let (room, busy) = (budget.room(at: provider), budget.busyIssuers)
        guard room > 0 else { return false }
        let due = try await finder.find(at: provider, busyIssuers: busy, now: clock.now, limit: room)
        startWithinBudget(due)
        guard due.count == room else { return budget.hasIssuerAtFullLoad }

        // An issuer that answers quickly is never busy for long, so its backlog would fill every batch.
        let served = Set(busy + due.map(\.issuer)).sorted()
        startWithinBudget(try await finder.findOthers(at: provider, besides: served, now: clock.now, limit: room))
        return true
    }
}
