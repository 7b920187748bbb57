import KedgeCore

/// The cached sessions. All are kept packed, and the busiest also unpacked, ready for the next request.
struct SessionTable {
    private var packed: PackedSessions
    private var unpacked: BoundedCache<SessionHash, LiveSession>

    init(sizes: CacheSizes) {
        packed = PackedSessions(budget: sizes.packedSessions)
        unpacked = BoundedCache(capacity: sizes.unpackedSessions)
    }

    var count: Int { packed.count }
    var packedBytes: Int { packed.bytes }

    mutating func session(_ hash: SessionHash) -> LiveSession? {
        if let live = unpacked[hash] { return live }
        guard let live = packed.session(hash) else { return nil }
        unpacked.insert(live, for: hash, weight: live.estimatedBytes)
        return live
    }

    /// It is kept unpacked from its second use on, so that sessions that come once do not push out the busy ones.
    mutating func insert(_ live: LiveSession) {
        unpacked[live.hash] = nil
        packed.insert(live)
    }

    /// Keeps what has been noted on this reading, unless the session has changed since.
    mutating func repack(_ live: LiveSession) {
        guard packed.session(live.hash)?.serial == live.serial else { return }
        packed.insert(live)
    }

    mutating func remove(_ hash: SessionHash) {
        unpacked[hash] = nil
        packed.remove(hash)
    }
}

extension LiveSession {
    /// The object, its place in the table, and the texts whose length has a small bound.
    private static let fixedBytes: Int = 1300
    private static let overheadOfName: Int = 64

    fileprivate var estimatedBytes: Int {
        let code = session.credentials.code
        let texts = [
            user.id.description, session.identityID.description, user.metadata.json, session.upstreamSession,
            profile.handle, profile.displayName, profile.avatar, profile.email, profile.pds, code?.redirectURI,
            code?.nonce, grant?.issuer, grant?.scope,
        ]
        let names = (profile.groups ?? []) + user.roles
        return Self.fixedBytes + texts.reduce(0) { $0 + ($1?.utf8.count ?? 0) }
            + names.reduce(0) { $0 + $1.utf8.count + Self.overheadOfName }
    }
}
