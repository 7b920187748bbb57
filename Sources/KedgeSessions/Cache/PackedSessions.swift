/// Every cached session, each as one run of bytes, within a budget.
struct PackedSessions {
    /// A dictionary that grows moves all of its entries at once, and every request would wait for that.
    private static let shardCount: Int = 64
    /// An array's header, and its place in a dictionary that is half full.
    private static let overheadOfEntry: Int = 64

    private let budget: Int
    /// By the hash's fingerprint, which two sessions may share. So a reader compares the whole hash.
    private var shards: [[Int: [UInt8]]] = Array(repeating: [:], count: shardCount)
    private(set) var bytes: Int = 0

    init(budget: Int) { self.budget = budget }

    var count: Int { shards.reduce(0) { $0 + $1.count } }

    func session(_ hash: SessionHash) -> LiveSession? {
        guard let packed = shards[Self.shard(of: hash)][hash.fingerprint] else { return nil }
        let live = LiveSession(unpacking: packed)
        return live.hash == hash ? live : nil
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

    mutating func remove(_ hash: SessionHash) {
        bytes -= shards[Self.shard(of: hash)].removeValue(forKey: hash.fingerprint).map(Self.size) ?? 0
    }

    private static func shard(of hash: SessionHash) -> Int { hash.fingerprint & (shardCount - 1) }

    private static func size(of packed: [UInt8]) -> Int { packed.capacity + overheadOfEntry }
}
