import KedgeCore
import KedgeMail
import Synchronization
import Testing

@testable import KedgeSessions
@testable import KedgeSimulation

/// Races whose window is so narrow that a quick run of random histories may miss it.
@Suite(.timeLimit(.minutes(10))) struct NarrowRaceTests {
    private let key: SessionHash = SessionHash("key")
    private let scheduler: Scheduler = Scheduler(dice: Dice(seed: 1))

    @Test(arguments: [1, 4900, 5000, 7300])
    func aLapsedLeaseIsWatchedAfreshOnceAFullDiskHasRoom(after milliseconds: Int) throws {
        let roomAt = Scheduler.epoch + .milliseconds(milliseconds)
        let memory = MemoryStore()
        let store = SlowStore(memory: memory, scheduler: scheduler, fullUntil: roomAt)
        let leases = GrantLeases(
            store: store, seen: SeenNames(store: store, clock: scheduler), clock: scheduler, renewalExecutor: scheduler)
        play {
            try await addSession(to: memory)
            _ = try await memory.takeLease(
                on: GrantID(of: key), holder: "alive", for: .zero, replacing: nil, now: scheduler.now)
            let lease = try await scheduler.retrying(for: .minutes(1)) {
                try await leases.acquire(GrantID(of: key)) { _ in true }
            }
            return lease?.isTakeover == true && scheduler.now - roomAt >= .seconds(5)
        }
    }

    @Test(arguments: [(key: "key", isKept: false), (key: "another", isKept: true)])
    func aReadIsKeptUnlessItsOwnSessionChangedMeanwhile(changed: String, isKept: Bool) throws {
        let memory = MemoryStore()
        let cache = SessionCache(
            store: SlowStore(memory: memory, scheduler: scheduler, fullUntil: Scheduler.epoch), clock: scheduler,
            budget: 1 << 20, metrics: Metrics())
        play {
            try await addSession(to: memory)
            try await cache.followChanges()
            scheduler.start(after: .milliseconds(1)) { cache.forget(SessionHash(changed)) }
            return try await cache.read(key) != nil && (cache.cached(key, now: scheduler.now) != nil) == isKept
        }
    }

    @Test(arguments: [1, 3, 5, 7, 9])
    func anAddressThatSignsUpMeanwhileIsNotTakenForAnotherAccount(after milliseconds: Int) throws {
        let memory = MemoryStore()
        let store = SlowStore(memory: memory, scheduler: scheduler, fullUntil: Scheduler.epoch)
        let rules = SessionRules(keys: try .fresh(), policies: [:], providers: [], sessionsPerUser: nil)
        let codes = EmailCodes(
            values: SingleUseValues(store: store, rules: Reloadable(rules), clock: scheduler), counters: store,
            users: store, clock: scheduler)
        let (provider, address) = (EmailProvider(id: "provider"), try EmailAddress("ada@example.com"))
        let (request, identity) = (EmailCodes.Request("request", of: "app"), provider.identity(of: address))
        play {
            let code = try await codes.issue(request, for: address, at: provider, client: "client")
            scheduler.start(after: .milliseconds(milliseconds)) {
                try? await addSession(to: memory, as: identity.id, profile: identity.profile)
            }
            let typed = code?.reveal() ?? ""
            let proved = try await codes.authenticate(
                request, typed: typed, at: provider, for: .signIn(creating: false))
            return proved.identity.id == identity.id
        }
    }

    private func play(expecting story: @escaping @Sendable () async throws -> Bool) {
        let hasHeld = Atomic(false)
        scheduler.start { hasHeld.store((try? await story()) == true, ordering: .relaxed) }
        let hasPassed = scheduler.run(steps: 100_000) && hasHeld.load(ordering: .relaxed)
        #expect(hasPassed)
    }

    private func addSession(
        to store: some Store, as identity: IdentityID = "alice", profile: Profile = Profile(handle: "alice")
    ) async throws {
        let now = scheduler.now
        let session = Session(
            hash: key, userID: "alice", identityID: identity, provider: "provider", app: "app", device: "Phone",
            upstreamSession: nil,
            createdAt: now, authenticatedAt: now, lastSeenAt: now, expiresAt: now + .days(1),
            credentials: Credentials(rotation: Rotation(sealedUnder: "session")))
        let grant = SealedGrant(
            box: SealedBox(keyID: "storage", bytes: "box".data), issuer: "issuer", clientKeyID: nil, scope: "",
            dueAt: nil, workAt: nil)
        _ = try await store.create(session, profile: profile, grant: grant, terms: SignInTerms())
    }
}

/// Each answer takes 2 ms to arrive.
private struct SlowStore: SteppedStore {
    let memory: MemoryStore
    let scheduler: Scheduler
    let fullUntil: Timestamp

    func step<Value: Sendable>(_ access: StoreAccess, _ body: (inout Tables) -> Value) async throws -> Value {
        guard access == .read || scheduler.now >= fullUntil else { throw StoreUnavailable("The disk is full.") }
        let value = memory.step(access, body)
        await scheduler.pause(.milliseconds(2))
        return value
    }
}
