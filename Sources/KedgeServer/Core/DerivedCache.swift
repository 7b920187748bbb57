import KedgeCore
import KedgeSessions
import Synchronization

private struct Key: Hashable {
    let session: SessionHash
    let variant: Int
}

/// Values that are costly to make from a session. Each is good for one reading of the session, so nothing here can
/// outlive a change to it.
final class DerivedCache<Value: Sendable>: Sendable {
    /// The key, and its place in the table.
    private static var bytesPerEntry: Int { 256 }

    /// By hash, so that a newer reading's value takes the older one's place, and each refresh leaves none behind.
    private let values: Mutex<BoundedCache<Key, (serial: Int, value: Value)>>

    init(bytes: Int) { values = Mutex(BoundedCache(capacity: bytes)) }

    /// `variant` tells apart several values of one session.
    func value(for live: LiveSession, variant: Int = 0) -> Value? {
        let entry = values.withLock { $0[Key(session: live.hash, variant: variant)] }
        return entry?.serial == live.serial ? entry?.value : nil
    }

    func keep(_ value: Value, bytes: Int, for live: LiveSession, variant: Int = 0) {
        let key = Key(session: live.hash, variant: variant)
        values.withLock { $0.insert((live.serial, value), for: key, weight: bytes + Self.bytesPerEntry) }
    }
}
