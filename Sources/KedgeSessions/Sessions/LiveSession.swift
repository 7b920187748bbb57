import KedgeCore
import Synchronization

/// One reading of a session. A change to the session makes a new reading, so what is derived from one can be cached
/// against its `serial`. Each request that finds it in the cache gets a copy.
package final class LiveSession: Sendable {
    private static let serials: Atomic<Int> = Atomic(0)

    // Stored, so that reading one of their fields copies no other.
    package let session: Session
    package let user: User
    /// That of the identity that signed in, with the user's name and picture.
    package let profile: Profile
    /// For a session that a passkey made, the address or handle of another of the user's identities. It is only shown.
    package let nameOfPasskeysOwner: String?
    package let grant: GrantSummary?
    let revision: Int
    package let serial: Int
    /// The last use that this node knows of, which may not have reached the store yet.
    private let lastUse: Atomic<Int64>
    private let wasRefused: Atomic<Bool>

    init(_ record: SessionRecord) {
        session = record.session
        user = record.user
        let proven = record.session.credentials.unprovenClaims.map(record.profile.without) ?? record.profile
        profile = proven.shown(for: record.user, others: record.otherProfiles)
        let named = record.profile.passkeyName == nil ? nil : record.otherProfiles.first { $0.passkeyName == nil }
        nameOfPasskeysOwner = named.map { $0.email ?? $0.handle }
        grant = record.grant.map { GrantSummary($0, of: record.session) }
        revision = record.revision
        serial = Self.serials.wrappingAdd(1, ordering: .relaxed).newValue
        lastUse = Atomic(record.session.lastSeenAt.milliseconds)
        wasRefused = Atomic(false)
    }

    /// The same reading as the one that was packed.
    init(unpacking packed: [UInt8]) {
        var unpacker = Unpacker(packed)
        session = unpacker.next()
        user = unpacker.next()
        profile = unpacker.next()
        nameOfPasskeysOwner = unpacker.next()
        grant = unpacker.next(Bool.self) ? GrantSummary(of: session, from: &unpacker) : nil
        revision = unpacker.next()
        serial = unpacker.next()
        lastUse = Atomic(unpacker.next())
        wasRefused = Atomic(unpacker.next())
    }

    var packed: [UInt8] {
        var packer = Packer()
        packer.add(session)
        packer.add(user)
        packer.add(profile)
        packer.add(nameOfPasskeysOwner)
        packer.add(grant != nil)
        grant?.pack(into: &packer)
        packer.add(revision)
        packer.add(serial)
        packer.add(lastUsedAt)
        packer.add(wasRefused.load(ordering: .relaxed))
        return packer.packed
    }

    package var hash: SessionHash { session.hash }

    var lastUsedAt: Timestamp { Timestamp(milliseconds: lastUse.load(ordering: .relaxed)) }

    /// True once, so that an app that keeps trying does not fill the log.
    func isFirstRefusal() -> Bool { !wasRefused.exchange(true, ordering: .relaxed) }

    func noteUse(at now: Timestamp) { lastUse.max(now.milliseconds, ordering: .relaxed) }
}
