/// A dictionary whose entries weigh at most `capacity` together, and that forgets those that were used longest ago.
///
/// Entries live in two halves. When the recent half fills, the older half is dropped whole.
@usableFromInline package struct BoundedCache<Key: Hashable, Value> {
    @usableFromInline typealias Entry = (value: Value, weight: Int)

    @usableFromInline let half: Int
    @usableFromInline var recent: [Key: Entry] = [:]
    @usableFromInline var recentWeight: Int = 0
    @usableFromInline var older: [Key: Entry] = [:]

    package init(capacity: Int) { half = max(1, capacity / 2) }

    package var count: Int { recent.count + older.count }

    /// An entry that is set this way weighs 1.
    @inlinable package subscript(key: Key) -> Value? {
        mutating get {
            if let entry = recent[key] { return entry.value }
            guard let entry = older[key] else { return nil }
            insert(entry.value, for: key, weight: entry.weight)
            return entry.value
        }
        set {
            if let newValue { insert(newValue, for: key, weight: 1) } else { remove(key) }
        }
    }

    @inlinable package mutating func insert(_ value: Value, for key: Key, weight: Int) {
        remove(key)
        guard weight <= half else { return }
        if recentWeight + weight > half {
            // A cache that has filled will fill again, so its table is used again and not grown anew.
            older.removeAll(keepingCapacity: true)
            swap(&older, &recent)
            recentWeight = 0
        }
        recent[key] = (value, weight)
        recentWeight += weight
    }

    /// Forgets the entries that have not been used since the last call.
    @inlinable package mutating func age() {
        older = recent
        recent = [:]
        recentWeight = 0
    }

    package mutating func removeAll() {
        age()
        older = [:]
    }

    @inlinable mutating func remove(_ key: Key) {
        older[key] = nil
        recentWeight -= recent.removeValue(forKey: key)?.weight ?? 0
    }
}

extension BoundedCache: Sendable where Key: Sendable, Value: Sendable {}
