import KedgeCore
import Synchronization

/// Asks the store for the grants that are due. To look past busy issuers costs more, and an issuer that hangs stays
/// busy for as long as it does. So once such a look has found little, it is not repeated for a few seconds.
final class DueGrantFinder: Sendable {
    private struct Look {
        let busyIssuers: [String]
        let at: Timestamp
    }

    private static let pause: Duration = .seconds(5)

    private let work: GrantWork
    private let store: any GrantStore
    private let lastShortLooks: Mutex<[String: Look]> = Mutex([:])

    init(of work: GrantWork, store: any GrantStore) {
        self.work = work
        self.store = store
    }

    func find(at provider: String, busyIssuers: [String], now: Timestamp, limit: Int) async throws
        -> [(id: GrantID, issuer: String)]
    {
        if let last = lastShortLooks.withLock({ $0[provider] }), last.busyIssuers == busyIssuers,
            (Duration.zero..<Self.pause).contains(now - last.at)
        {
            return []
        }
        let due = try await store.grantsDue(
            for: work, provider: provider, exceptIssuers: busyIssuers, now: now, limit: limit)
        if !busyIssuers.isEmpty, due.count < limit {
            lastShortLooks.withLock { $0[provider] = Look(busyIssuers: busyIssuers, at: now) }
        }
        return due
    }
}
