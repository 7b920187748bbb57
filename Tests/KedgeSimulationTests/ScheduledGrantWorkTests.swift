import KedgeCore
import KedgeCrypto
import Synchronization
import Testing

@testable import KedgeSessions
@testable import KedgeSimulation

/// What a node's background jobs get done in their first second, by the virtual clock.
@Suite(.timeLimit(.minutes(10))) struct ScheduledGrantWorkTests {
    @Test(arguments: [(1, 640), (120, 224)])
    func aBacklogIsRevokedAsFastAsItsProviderAnswersUpTo640ASecond(millisecondsAway: Int, revoked: Int) throws {
        let node = try LoneNode(millisecondsAway: millisecondsAway)
        node.workForASecond { try await node.addOrphans(700) }
        #expect(node.provider.revoked.count == revoked)
    }

    @Test(arguments: [(0, 32), (3_900, 32), (4_000, 200)])
    func revocationsSlowDownOnlyWhileACommandIsEndingSessions(millisecondsSinceNotice: Int, revoked: Int) throws {
        let node = try LoneNode(millisecondsAway: 1)
        node.workForASecond {
            try await node.addOrphans(200)
            try await BulkWorkNotice(store: node.store, clock: node.scheduler).post()
            await node.scheduler.pause(.milliseconds(millisecondsSinceNotice))
        }
        #expect(node.provider.revoked.count == revoked)
    }

    @Test func aStoreThatTakesNoWritesIsNotAskedForBatchAfterBatch() throws {
        let node = try LoneNode(millisecondsAway: 1)
        node.workForASecond {
            try await node.addOrphans(200)
            node.disk.fill()
        }
        // The first batch may begin before the node's announcement has failed, and then a second follows it.
        #expect((32..<96).contains(node.disk.refusedWrites))
    }

    @Test func keepAlivesDoNotWaitForRevocations() throws {
        let node = try LoneNode(millisecondsAway: 1)
        node.workForASecond {
            try await node.addOrphans(700)
            await node.scheduler.pause(.minutes(1))
            try await node.signIn("idle", keepAliveAt: node.scheduler.now)
        }
        #expect(node.provider.refreshed.map(\.subject) == ["idle"] && node.provider.revoked.count < 700)
    }

    @Test func aDistantIssuerGetsMoreKeepAlivesAsSoonAsItHasAnswered() throws {
        let node = try LoneNode(millisecondsAway: 120)
        node.workForASecond {
            for number in 1...160 { try await node.signIn("user\(number)", keepAliveAt: node.scheduler.now) }
        }
        #expect(node.provider.refreshed.count == 160)
    }

    @Test(arguments: [[["a"]], [["a", "b", "c", "d", "e", "f"]], [["a"], ["b"]]])
    func theBacklogsOfQuickIssuersHoldUpNoOther(backlogs: [[String]]) throws {
        let node = try LoneNode(millisecondsAway: 1)
        node.workForASecond {
            for issuers in backlogs {
                try await node.addOrphans(700, at: issuers)
                await node.scheduler.pause(.minutes(1))
            }
            try await node.signOut(node.signIn("late", at: "small"))
        }
        #expect(node.provider.revoked.contains { $0.issuer == "small" })
    }

    @Test(arguments: [true, false])
    func anIdentityKeepsAGrantWithARefreshTokenOverANewerOneWithout(olderEndsLast: Bool) throws {
        let node = try LoneNode(millisecondsAway: 1, revokesOnlyAtDeletion: true)
        node.workForASecond {
            let older = try await node.signIn("bob")
            await node.scheduler.pause(.minutes(1))
            let newer = try await node.signIn("bob", hasRefreshToken: false)
            try await node.signOut(olderEndsLast ? newer : older)
            try await node.services.maintenance.perform(.revokeGrants)
            await node.scheduler.pause(.seconds(1))
            try await node.signOut(olderEndsLast ? older : newer)
        }
        #expect(try node.grants.map { try node.services.rules.current.open($0).tokens.refresh != nil } == [true])
    }

    @Test func aDamagedGrantThatCannotBeKeptIsGivenUp() throws {
        let node = try LoneNode(millisecondsAway: 1, revokesOnlyAtDeletion: true)
        node.workForASecond {
            try await node.addOrphans(1)
            node.store.step(.write) { tables in
                tables.grants[0].grant.sealed.box = SealedBox(keyID: "unknown", bytes: "damaged".data)
                tables.grants[0].grant.failure = GrantFailure(count: 700, at: node.scheduler.now)
            }
        }
        #expect(node.grants.isEmpty)
    }
}

private struct LoneNode {
    let scheduler: Scheduler = Scheduler(dice: Dice(seed: 1))
    let disk: Disk = Disk()
    let provider: DistantProvider
    let services: Services

    init(millisecondsAway: Int, revokesOnlyAtDeletion: Bool = false) throws {
        var policy = ProviderPolicy()
        policy.revokesOnlyAtDeletion = revokesOnlyAtDeletion
        provider = DistantProvider(policy: policy, scheduler: scheduler, delay: .milliseconds(millisecondsAway))
        let rules = SessionRules(
            keys: try .fresh(), policies: ["app": SessionPolicy()], providers: [provider], sessionsPerUser: nil)
        services = Services(
            store: disk, rules: rules, clock: scheduler, tasks: BackgroundTasks(executor: scheduler),
            renewalExecutor: scheduler, log: .silent, metrics: Metrics())
    }

    var store: MemoryStore { disk.store }
    var grants: [StoredGrant] { store.step(.read) { $0.grants.map(\.grant) } }

    func workForASecond(after prepare: @escaping @Sendable () async throws -> Void) {
        let wasPrepared = Atomic(false)
        scheduler.start {
            wasPrepared.store((try? await prepare()) != nil, ordering: .relaxed)
            async let _: Void = services.maintenance.run()
            await scheduler.pause(.milliseconds(990))
        }
        let hasRun = scheduler.run(steps: 100_000) && wasPrepared.load(ordering: .relaxed)
        #expect(hasRun)
    }

    @discardableResult
    func signIn(
        _ subject: String, at issuer: String = "issuer", keepAliveAt: Timestamp? = nil, hasRefreshToken: Bool = true
    ) async throws -> SessionHash {
        let tokens = Grant.Tokens(
            access: .random(), refresh: hasRefreshToken ? .random() : nil, scope: "", issuedAt: scheduler.now,
            expiresAt: nil, keepAliveAt: keepAliveAt)
        let grant = Grant(
            tokens: tokens, subject: subject, issuer: issuer, clientID: "app", clientKeyID: nil, dpopKey: nil, pds: nil)
        let identity = VerifiedIdentity(
            provider: provider.id, id: IdentityID(subject), profile: Profile(handle: subject))
        _ = try await services.creator.begin(
            Authentication(identity: identity, method: .redirect, grant: grant), for: .tokenApp("app"), device: "Phone",
            by: nil)
        return try #require(store.step(.read) { $0.sessions.last?.session.hash })
    }

    func signOut(_ session: SessionHash) async throws {
        _ = try await store.end(.one(session), reason: .logout, now: scheduler.now)
    }

    func addOrphans(_ count: Int, at issuers: [String] = ["issuer"]) async throws {
        for number in 0..<count { try await signOut(signIn("gone\(number)", at: issuers[number % issuers.count])) }
    }
}

/// A store that refuses every write once it is full.
private final class Disk: SteppedStore {
    let store: MemoryStore = MemoryStore()
    private let isFull: Atomic<Bool> = Atomic(false)
    private let refusals: Atomic<Int> = Atomic(0)

    var refusedWrites: Int { refusals.load(ordering: .relaxed) }

    func fill() { isFull.store(true, ordering: .relaxed) }

    func step<Value: Sendable>(_ access: StoreAccess, _ body: (inout Tables) -> Value) throws -> Value {
        guard access == .write, isFull.load(ordering: .relaxed) else { return store.step(access, body) }
        refusals.add(1, ordering: .relaxed)
        throw StoreUnavailable("The disk is full.")
    }
}

private final class DistantProvider: GrantProvider {
    let id: String = "distant"
    let name: String = "Distant"
    let policy: ProviderPolicy
    private let scheduler: Scheduler
    private let delay: Duration
    private let calls: Mutex<(refreshed: [Grant], revoked: [Grant])> = Mutex(([], []))

    init(policy: ProviderPolicy, scheduler: Scheduler, delay: Duration) {
        self.policy = policy
        self.scheduler = scheduler
        self.delay = delay
    }

    var refreshed: [Grant] { calls.withLock { $0.refreshed } }
    var revoked: [Grant] { calls.withLock { $0.revoked } }

    func couldHave(identityID: IdentityID) -> Bool { true }

    func refresh(_ grant: Grant, beforeSpending: @Sendable () async throws -> Void) async throws -> Renewal {
        try await beforeSpending()
        await scheduler.pause(delay)
        calls.withLock { $0.refreshed.append(grant) }
        var renewed = grant
        renewed.tokens.keepAliveAt = nil
        return Renewal(grant: renewed)
    }

    func revoke(_ grant: Grant) async {
        await scheduler.pause(delay)
        calls.withLock { $0.revoked.append(grant) }
    }
}
