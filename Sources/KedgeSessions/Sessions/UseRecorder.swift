import KedgeCore
import Synchronization

/// Keeps `lastSeenAt` up to date without a write for each request.
final class UseRecorder: Sendable {
    /// Bounds memory while the store takes no writes. A use that finds no room is recorded by a later request.
    private static let capacity: Int = 100_000
    private static let batchSize: Int = 500

    private let store: any SessionStore
    private let cache: SessionCache
    private let urgentWrites: OptionalWrites
    private let pending: Mutex<[SessionHash: SessionUse]> = Mutex([:])

    init(store: any SessionStore, cache: SessionCache, urgentWrites: OptionalWrites) {
        self.store = store
        self.cache = cache
        self.urgentWrites = urgentWrites
    }

    func record(_ live: LiveSession, at now: Timestamp, under policy: SessionPolicy) async {
        let isLengthened = policy.lengthens(live.session)
        let lifetime = isLengthened ? live.session.storedLifetime : policy.idleTTL
        let isFirstUnderPolicy = isLengthened && live.lastUsedAt == live.session.lastSeenAt
        guard isFirstUnderPolicy || now - live.lastUsedAt >= SessionPolicy.useInterval(within: lifetime) else { return }
        let use = SessionUse(hash: live.hash, at: now, expiresAt: policy.expiry(of: live.session, seenAt: now))
        let hasRoom = pending.withLock { pending in
            if pending.count < Self.capacity { pending[use.hash] = use }
            return pending.count < Self.capacity
        }
        if hasRoom { cache.noteUse(of: live, at: now) }
        // Late in a session's life the use must not wait in memory, or another node could take it for idle.
        guard now - live.session.lastSeenAt > lifetime / 2 else { return }
        await urgentWrites.attempt(for: use.hash) { [self] in
            defer { cache.forget(use.hash) }
            _ = try await flush(use.hash)
        }
    }

    /// Whether that session had a use to write.
    func flush(_ hash: SessionHash) async throws -> Bool {
        guard let use = pending.withLock({ $0[hash] }) else { return false }
        guard try await write([use]) else { throw StoreUnavailable("Another transaction holds the session's row.") }
        return true
    }

    func flush() async throws {
        let uses = pending.withLock { Array($0.values) }
        for start in stride(from: 0, to: uses.count, by: Self.batchSize) {
            _ = try await write(Array(uses[start...].prefix(Self.batchSize)))
        }
    }

    /// Whether all were written. The others stay pending.
    private func write(_ uses: [SessionUse]) async throws -> Bool {
        let locked = try await store.record(uses)
        pending.withLock { pending in
            for use in uses where pending[use.hash] == use && !locked.contains(use.hash) { pending[use.hash] = nil }
        }
        return locked.isEmpty
    }
}
