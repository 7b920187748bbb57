import KedgeCore
import Synchronization

/// Sessions that were read lately. It answers only while it has followed the store's changes to within a second,
/// so a session that another node ends is refused here within that second, even if the store then goes away.
final class SessionCache: Sendable {
    static let pollInterval: Duration = .milliseconds(250)
    private static let staleness: Duration = .milliseconds(950)

    private struct State {
        var table: SessionTable
        var cursor: String?
        var syncedAt: Timestamp = Timestamp(milliseconds: 0)
        /// The number of each read under way. Forgetting a session drops it, so that a read that raced with a change
        /// is not kept.
        var reads: [SessionHash: Int] = [:]
        var lastRead: Int = 0

        /// Reads of one session share a number, and the first to finish uses it up.
        mutating func beginRead(of hash: SessionHash) -> Int {
            if let shared = reads[hash] { return shared }
            lastRead &+= 1
            reads[hash] = lastRead
            return lastRead
        }

        /// Whether its result may be kept.
        mutating func endRead(_ number: Int, of hash: SessionHash) -> Bool {
            guard reads[hash] == number else { return false }
            reads[hash] = nil
            return true
        }

        mutating func forget(_ hash: SessionHash) {
            table.remove(hash)
            reads[hash] = nil
        }
    }

    private let store: any SessionStore
    private let clock: any TimeSource
    private let budget: Int
    private let state: Mutex<State>
    /// Only the caller knows whether what was cached has served.
    let hits: Metrics.Counter
    private let misses: Metrics.Counter

    init(store: any SessionStore, clock: any TimeSource, budget: Int, metrics: Metrics) {
        self.store = store
        self.clock = clock
        self.budget = budget
        state = Mutex(State(table: SessionTable(budget: budget)))
        func lookUps(_ result: String) -> Metrics.Counter {
            metrics.counter(
                "kedge_session_cache_total", help: "Sessions that were cached, or had to be read.", ["result": result])
        }
        hits = lookUps("hit")
        misses = lookUps("miss")
        metrics.gauge("kedge_cached_sessions", help: "Sessions in this node's cache.") {
            self.state.withLock { $0.table.count }
        }
        metrics.gauge("kedge_cached_session_bytes", help: "Their size.") {
            self.state.withLock { $0.table.bytes }
        }
        metrics.gauge("kedge_cached_session_limit_bytes", help: "The most that they may take.") { budget }
    }

    func cached(_ hash: SessionHash, now: Timestamp) -> LiveSession? {
        let entry = state.withLock { state in
            let isInSync = state.syncedAt <= now && now < state.syncedAt + Self.staleness
            return isInSync ? state.table.entry(for: hash) : nil
        }
        return entry?.session
    }

    /// Reads from the store, whatever is cached.
    func read(_ hash: SessionHash) async throws -> LiveSession? {
        misses.increment()
        let number = state.withLock { $0.beginRead(of: hash) }
        let record: SessionRecord?
        do {
            record = try await store.session(hash)
        } catch {
            _ = state.withLock { $0.endRead(number, of: hash) }
            throw error
        }
        guard let live = record.map(LiveSession.init) else {
            forget(hash)
            return nil
        }
        state.withLock { if $0.endRead(number, of: hash) { $0.table.insert(live) } }
        return live
    }

    /// On this copy of the reading, and on those that later requests get.
    func noteUse(of live: LiveSession, at now: Timestamp) {
        live.noteUse(at: now)
        state.withLock { $0.table.amend(live) { $0.noteUse(at: now) } }
    }

    /// True for only one of a reading's copies.
    func isFirstRefusal(of live: LiveSession) -> Bool {
        guard live.isFirstRefusal() else { return false }
        var isFirst = true
        state.withLock { $0.table.amend(live) { isFirst = $0.isFirstRefusal() } }
        return isFirst
    }

    func forget(_ hash: SessionHash) { state.withLock { $0.forget(hash) } }

    /// One caller at a time. Returns the sessions that may have changed, or nil if any may have.
    @discardableResult
    func followChanges() async throws -> [SessionHash]? {
        let start = clock.now
        let cursor = state.withLock { start - $0.syncedAt < SessionChanges.retention / 2 ? $0.cursor : nil }
        let changes = try await store.changes(since: cursor)
        let changed = cursor == nil ? nil : changes.sessions
        let dropped: SessionTable? = state.withLock { state in
            state.cursor = changes.cursor
            state.syncedAt = start
            guard let changed else {
                state.reads.removeAll()
                return exchange(&state.table, with: SessionTable(budget: budget))
            }
            for hash in changed { state.forget(hash) }
            return nil
        }
        // Freeing a million sessions takes a while, so it happens outside the lock.
        withExtendedLifetime(dropped) {}
        return changed
    }
}
