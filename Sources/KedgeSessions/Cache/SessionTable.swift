/// The cached sessions, each packed as one run of bytes, within a budget.
struct SessionTable {
    /// A dictionary that grows moves all of its entries at once, and every request would wait for that.
    private static let shardCount: Int = 64
    /// An array's header, and its place in a dictionary that is half full.
    private static let overheadOfEntry: Int = 64

    private let budget: Int
    /// By the hash's fingerprint, which two sessions may share.
    private var shards: [[Int: [UInt8]]] = Array(repeating: [:], count: shardCount)
    private(set) var bytes: Int = 0

    init(budget: Int) { self.budget = budget }

    var count: Int { shards.reduce(0) { $0 + $1.count } }

    /// It is unpacked later, so that no lock is held for that.
    func entry(for hash: SessionHash) -> Entry? {
        shards[Self.shard(of: hash)][hash.fingerprint].map { Entry(wanted: hash, packed: $0) }
    }

    /// To make room, it drops the entries that follow the new one in its dictionary, which is as good as a random choice.
    mutating func insert(_ live: LiveSession) {
        remove(live.hash)
        let (packed, shard) = (live.packed, Self.shard(of: live.hash))
        shards[shard][live.hash.fingerprint] = packed
        bytes += Self.size(of: packed)
        while bytes > budget, let own = shards[shard].index(forKey: live.hash.fingerprint) {
            let following = shards[shard].index(after: own)
            let victim = following == shards[shard].endIndex ? shards[shard].startIndex : following
            bytes -= Self.size(of: shards[shard].remove(at: victim).value)
        }
    }

    /// Keeps what has been noted on this reading, unless the session has changed since.
    mutating func repack(_ live: LiveSession) {
        if entry(for: live.hash)?.session?.serial == live.serial { insert(live) }
    }

    mutating func remove(_ hash: SessionHash) {
        bytes -= shards[Self.shard(of: hash)].removeValue(forKey: hash.fingerprint).map(Self.size) ?? 0
    }

    private static func shard(of hash: SessionHash) -> Int { hash.fingerprint & (shardCount - 1) }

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
