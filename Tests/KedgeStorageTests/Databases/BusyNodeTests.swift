import Dispatch
import KedgeCore
import KedgeHarness
import KedgeSessions
import Testing

@Suite(.timeLimit(.minutes(10))) struct BusyNodeTests {
    /// Its refresh holds the thread, as parsing a hostile answer would.
    private struct BlockingProvider: GrantProvider {
        let id: String = "corp"
        let name: String = "Corp"
        let policy: ProviderPolicy = ProviderPolicy()
        let release: DispatchSemaphore = DispatchSemaphore(value: 0)

        func refresh(_ grant: Grant, beforeSpending: @Sendable () async throws -> Void) -> Renewal {
            release.wait()
            return Renewal(grant: grant)
        }

        func couldHave(identityID: IdentityID) -> Bool { true }

        func revoke(_: Grant) {}
    }

    @Test func aLeaseIsRenewedWhileTheThreadOfItsRefreshIsBusy() async throws {
        try await Backend.sqlite.withStore { store in
            let clock = SystemClock()
            let provider = BlockingProvider()
            let rules = SessionRules(
                keys: try KeyRing(.generate([.session, .storage, .client, .signing], now: clock.now)),
                policies: ["app": SessionPolicy()], providers: [provider], sessionsPerUser: nil)
            let tasks = BackgroundTasks(executor: ThreadExecutor(name: "busy"))
            let services = Services(
                store: store, rules: rules, clock: clock, tasks: tasks, log: .silent, metrics: Metrics())
            let expired = Grant.Tokens(
                access: Secret("a"), refresh: Secret("r"), scope: "", issuedAt: clock.now - .hours(1),
                expiresAt: clock.now, keepAliveAt: nil)
            let grant = Grant(
                tokens: expired, subject: "x", issuer: "corp", clientID: "kedge", clientKeyID: nil, dpopKey: nil,
                pds: nil)
            let signIn = Authentication(
                identity: VerifiedIdentity(provider: "corp", id: "corp:x", profile: Profile(handle: "corp:x")),
                method: .redirect, grant: grant)
            let created = try await services.creator.begin(signIn, for: .tokenApp("app"), device: "", by: nil)
            let live = try await services.sessions.authenticate(
                services.sessionTokens.open(created.credential, for: [.app]))

            defer { provider.release.signal() }
            var leaseEnds: Set<Timestamp> = []
            try await eventually {
                if let lease = try await store.lease(on: live.hash) { leaseEnds.insert(lease.until) }
                return leaseEnds.count == 3
            }
            provider.release.signal()
            try await tasks.waitUntilIdle()
            #expect(try await store.grant(live.hash)?.version == 2)
        }
    }
}
