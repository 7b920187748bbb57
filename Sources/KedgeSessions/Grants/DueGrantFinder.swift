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
    private static let othersInterval: Duration = .seconds(1)

    private let work: GrantWork
    private let store: any GrantStore
    private let lastShortLooks: Mutex<[String: Look]> = Mutex([:])
    private let lastLooksForOthers: Mutex<[String: Timestamp]> = Mutex([:])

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

    /// It costs as much as looking past busy issuers, so it asks the store only once a second.
    func findOthers(at provider: String, besides issuers: [String], now: Timestamp, limit: Int) async throws
        -> [(id: GrantID, issuer: String)]
    {
        let last = lastLooksForOthers.withLock { $0[provider] }
        if let last, (Duration.zero..<Self.othersInterval).contains(now - last) { return [] }
        lastLooksForOthers.withLock { $0[provider] = now }
        return try await store.grantsDue(for: work, provider: provider, exceptIssuers: issuers, now: now, limit: limit)
    }
}
