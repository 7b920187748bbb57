/// The cached sessions, each packed as one run of bytes, within a budget. When it is full, the oldest make room.
struct SessionTable {
    private struct Slot {
        let packed: [UInt8]
        /// In `ring`.
        var place: Int
    }

    /// A dictionary that grows moves all of its entries at once, and every request would wait for that.
    private static let shardCount: Int = 64
    /// An array's header, its slot in a dictionary that is half full, and its place in the ring.
    private static let overheadOfEntry: Int = 96

    private let budget: Int
    /// By the hash's fingerprint, which two sessions may share.
    private var shards: [[Int: Slot]] = Array(repeating: [:], count: shardCount)
    /// Every fingerprint. The hand goes round it to find what to drop, and the newest fills each gap behind the hand.
    private var ring: [Int] = []
    private var hand: Int = 0
    private(set) var bytes: Int = 0

    init(budget: Int) { self.budget = budget }

    var count: Int { ring.count }

    /// It is unpacked later, so that no lock is held for that.
    func entry(for hash: SessionHash) -> Entry? {
        shards[Self.shard(of: hash.fingerprint)][hash.fingerprint].map { Entry(wanted: hash, packed: $0.packed) }
    }

    mutating func insert(_ live: LiveSession) {
        let (packed, fingerprint) = (live.packed, live.hash.fingerprint)
        remove(fingerprint)
        guard Self.size(of: packed) <= budget else { return }
        while bytes + Self.size(of: packed) > budget {
            hand = hand + 1 < ring.count ? hand + 1 : 0
            remove(ring[hand])
        }
        shards[Self.shard(of: fingerprint)][fingerprint] = Slot(packed: packed, place: ring.count)
        ring.append(fingerprint)
        bytes += Self.size(of: packed)
    }

    /// Notes something on the cached copy of this reading, unless the session has changed since.
    mutating func amend(_ live: LiveSession, by note: (LiveSession) -> Void) {
        guard let kept = entry(for: live.hash)?.session, kept.serial == live.serial else { return }
        note(kept)
        insert(kept)
    }

    mutating func remove(_ hash: SessionHash) { remove(hash.fingerprint) }

    private mutating func remove(_ fingerprint: Int) {
        guard let slot = shards[Self.shard(of: fingerprint)].removeValue(forKey: fingerprint) else { return }
        bytes -= Self.size(of: slot.packed)
        let newest = ring.removeLast()
        guard newest != fingerprint else { return }
        ring[slot.place] = newest
        shards[Self.shard(of: newest)][newest]?.place = slot.place
    }

    private static func shard(of fingerprint: Int) -> Int { fingerprint & (shardCount - 1) }

    private static func size(of packed: [UInt8]) -> Int { packed.capacity + overheadOfEntry }
}

extension SessionTable {
    struct Entry {
        fileprivate let wanted: SessionHash
        fileprivate let packed: [UInt8]

        /// Nil if it is another session, with the same fingerprint.
        var session: LiveSession? {
            let live = LiveSession(unpacking: packed)
            return live.hash == wanted ? live : nil
        }
    }
}
