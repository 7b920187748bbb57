import Foundation
import KedgeCore
import KedgeSessions
import Testing

let now: Timestamp = Timestamp(seconds: 1_800_000_000)
let a: SessionHash = SessionHash("a")
let b: SessionHash = SessionHash("b")
let c: SessionHash = SessionHash("c")

extension SessionHash {
    var grant: GrantID { GrantID(of: self) }
}

extension Session {
    /// A new user is named after their identity, as users from earlier formats are, unless `userID` says otherwise.
    static func sample(
        _ hash: SessionHash, user: IdentityID = "alice", userID: UserID? = nil, provider: String = "atproto",
        upstream: String? = nil,
        seenAt: Timestamp = now, expiresAt: Timestamp = now + .days(1)
    ) -> Session {
        Session(
            hash: hash, userID: userID ?? UserID(user.description), identityID: user, provider: provider, app: "notes",
            device: "Phone", upstreamSession: upstream,
            createdAt: now, authenticatedAt: now - .seconds(5), lastSeenAt: seenAt, expiresAt: expiresAt,
            credentials: .sample())
    }
}

extension Credentials {
    static func sample(keyID: String = "session-1") -> Credentials {
        Credentials(rotation: Rotation(sealedUnder: keyID))
    }
}

extension SealedBox {
    static func sample(_ keyID: String = "storage-1") -> SealedBox {
        SealedBox(keyID: keyID, bytes: Data([0, 1, 255, 0]) + keyID.data)
    }
}

extension SealedGrant {
    static func sample(keyID: String = "storage-1", workAt: Timestamp? = nil, scheduledAt: Timestamp? = nil)
        -> SealedGrant
    {
        SealedGrant(
            box: .sample(keyID), issuer: "issuer", clientKeyID: "client-1", scope: "atproto", dueAt: now + .hours(1),
            workAt: workAt, scheduledAt: scheduledAt)
    }
}

extension Profile {
    static let sample: Profile = Profile(handle: "alice.test", displayName: "Alice", groups: ["staff"])
}

extension Store {
    func add(_ sessions: Session..., grant: SealedGrant = .sample()) async throws {
        for session in sessions { #expect(try await creates(session, profile: .sample, grant: grant, limit: nil)) }
    }

    /// The sessions that it ends.
    @discardableResult
    func ending(_ selection: SessionSelection) async throws -> Set<SessionHash> {
        Set(try await end(selection, reason: .logout, now: now).endedSessions)
    }

    func keeping(_ hash: SessionHash, unlessKept newer: SessionHash? = nil) async throws -> Bool {
        try await keepForIdentity(hash.grant, unlessKeptGrant: { $0.id == newer?.grant }, now: now)
    }

    func endingOwner(of hash: SessionHash, version: Int) async throws -> Set<SessionHash> {
        Set(try await endOwner(of: hash.grant, version: version, reason: .grantRefused, now: now).endedSessions)
    }

    @discardableResult
    func deleting(_ userID: UserID) async throws -> Set<SessionHash> {
        Set(try await deleteUser(userID, now: now).endedSessions)
    }

    func creates(_ session: Session, profile: Profile, grant: SealedGrant?, limit: Int?) async throws -> Bool {
        if case .created = try await create(
            session, profile: profile, grant: grant, terms: SignInTerms(sessionLimit: limit))
        {
            true
        } else {
            false
        }
    }

    func reseal(_ grants: [StoredGrant]) async throws {
        try await replaceBoxes(
            grants.map { BoxReplacement(grant: $0.id, old: $0.sealed.box, new: .sample("resealed")) })
    }

    /// Of the provider `atproto`.
    func due(for work: GrantWork, exceptIssuers issuers: [String] = [], limit: Int = 9) async throws -> [SessionHash] {
        try await grantsDue(for: work, provider: "atproto", exceptIssuers: issuers, now: now, limit: limit).map(
            \.id.session)
    }

    func claims(_ name: String, at moment: Timestamp = now) async throws -> Bool {
        try await claimSingleUse(name, leaving: .sample("receipt"), expiresAt: now + .hours(1), now: moment)
    }

    @discardableResult
    func lease(
        _ hash: SessionHash, to holder: String, for duration: Duration = .minutes(2), replacing lapsed: Lease? = nil
    )
        async throws -> Bool
    {
        try await takeLease(on: hash.grant, holder: holder, for: duration, replacing: lapsed, now: now) != nil
    }

    func grant(_ hash: SessionHash) async throws -> StoredGrant? { try await grant(hash.grant, now: now)?.grant }
    func lease(on hash: SessionHash) async throws -> Lease? { try await grant(hash.grant, now: now)?.lease }

    func changes(during work: () async throws -> Void) async throws -> Set<SessionHash>? {
        let cursor = try await changes(since: nil).cursor
        try await work()
        return try await changes(since: cursor).sessions.map(Set.init)
    }
}
