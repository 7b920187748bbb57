import KedgeCore
import KedgeCrypto
import Synchronization
import Testing

@testable import KedgeSessions
@testable import KedgeSimulation

@Suite(.timeLimit(.minutes(10))) struct GrantPaceTests {
    @Test(arguments: [1, 100, 200])
    func aBacklogIsRevokedAt128ASecondHoweverNearItsProviderIs(millisecondsAway: Int) throws {
        let (scheduler, store) = (Scheduler(dice: Dice(seed: 1)), MemoryStore())
        let provider = DistantProvider(scheduler: scheduler, delay: .milliseconds(millisecondsAway))
        let rules = SessionRules(
            keys: try .fresh(), policies: ["app": SessionPolicy()], providers: [provider], sessionsPerUser: nil)
        let services = Services(
            store: store, rules: rules, clock: scheduler, tasks: BackgroundTasks(executor: scheduler),
            renewalExecutor: scheduler, log: .silent, metrics: Metrics())
        scheduler.start {
            for number in 1...200 {
                _ = try? await services.creator.begin(
                    provider.signIn(of: "user\(number)"), for: .tokenApp("app"), device: "Phone", by: nil)
            }
            for batch in (try? await store.nextBatches(of: .all, limit: 200)) ?? [] {
                _ = try? await store.end(.batch(batch), reason: .revokedByAdmin, now: scheduler.now)
            }
            async let _: Void = services.maintenance.run()
            await scheduler.pause(.milliseconds(990))
        }
        #expect(scheduler.run(steps: 100_000))
        #expect(provider.revocations.load(ordering: .relaxed) == 128)
    }
}

private final class DistantProvider: GrantProvider {
    let id: String = "distant"
    let name: String = "Distant"
    let keepAlive: Duration? = nil
    let policy: ProviderPolicy = ProviderPolicy()
    let revocations: Atomic<Int> = Atomic(0)
    private let scheduler: Scheduler
    private let delay: Duration

    init(scheduler: Scheduler, delay: Duration) {
        self.scheduler = scheduler
        self.delay = delay
    }

    func signIn(of subject: String) -> Authentication {
        let tokens = Grant.Tokens(
            access: .random(), refresh: .random(), scope: "", issuedAt: scheduler.now, expiresAt: nil, keepAliveAt: nil)
        let grant = Grant(
            tokens: tokens, subject: subject, issuer: id, clientID: "kedge", clientKeyID: nil, dpopKey: nil, pds: nil)
        let identity = VerifiedIdentity(provider: id, id: IdentityID(subject), profile: Profile(handle: subject))
        return Authentication(identity: identity, method: .redirect, grant: grant)
    }

    func couldHave(identityID: IdentityID) -> Bool { true }

    func refresh(_: Grant, beforeSpending: @Sendable () async throws -> Void) throws -> Renewal {
        throw SessionError.providerUnavailable
    }

    func revoke(_: Grant) async {
        await scheduler.pause(delay)
        revocations.add(1, ordering: .relaxed)
    }
}
