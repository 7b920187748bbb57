import Foundation
import KedgeCore
import KedgeHTTP
import KedgeHarness
import KedgeSandbox
import Testing

/// Refreshes and revocations, when providers and APIs misbehave.
@Suite(.timeLimit(.minutes(10))) struct GrantWorkTests {
    private let unexplained: Fault = .down(status: 400, body: #"{"error":"no_idea"}"#, contentType: "application/json")

    @Test func aProviderThatHangsHoldsUpNoOthersRevocations() async throws {
        try await World.run { world in
            let node = try await world.start(["limits": ["loginsPerMinute": 0]])
            for _ in 1...70 { _ = try await node.signIn("bob", at: "corp") }
            let id = try await node.signIn()
            world.sandbox.oidc.fail(.revoke, with: .hold())
            try await node.admin(.delete, "/admin/users/corp%3Abob/sessions")
            try await world.sandbox.oidc.waitForFault(at: .revoke)
            try await node.logOut(id)
            try await eventually { world.sandbox.atproto.counters.liveGrants == 0 }
            // It did not wait for a time-out to make room.
            #expect(node.logLines("revocation_failed") == [])
            world.sandbox.oidc.recover()
            try await world.fastForward { world.sandbox.oidc.counters.liveGrants == 0 }
        }
    }

    @Test func aNodeThatLacksAProviderLeavesItsGrantsToBeRevoked() async throws {
        try await World.run { world in
            let full = try await world.start()
            for _ in 1...3 { _ = try await full.signIn("bob", at: "corp") }
            let id = try await full.signIn()
            try await full.stop()

            let lacking = try await world.start(["providers": [world.atproto()]])
            #expect(try await lacking.admin(.delete, "/admin/users/corp%3Abob/sessions")["ended"] == 3)
            try await lacking.logOut(id)
            try await eventually { world.sandbox.atproto.counters.liveGrants == 0 }
            _ = try await world.start()
            try await eventually { world.sandbox.oidc.counters.liveGrants == 0 }
        }
    }

    @Test(arguments: [#"Bearer error="invalid_token""#, nil])
    func anAPIThatRefusesEveryTokenCausesOneRefreshInTenSeconds(challenge: String?) async throws {
        try await World.run { world in
            var refusal = Response(status: 401)
            refusal.headers["www-authenticate"] = challenge
            let node = try await start(world, api: Backend().start(in: world, answering: refusal))
            let id = try await node.signIn("alice", at: "corp")
            let began = world.clock.now
            for _ in 1...30 { #expect(try await node.get("/api/", bearer: id).status == 401) }
            let refreshes = world.sandbox.oidc.counters.refreshes
            #expect((1...1 + Int((world.clock.now - began).wholeSeconds / 10)).contains(refreshes))

            try world.clock.advance(by: .seconds(11))
            try await node.get("/api/", bearer: id)
            try await eventually { world.sandbox.oidc.counters.refreshes == refreshes + 1 }
            #expect(try await node.check(id).status == 200)
        }
    }

    @Test func aBare401RefreshesAndOnlyAReadIsSentAgain() async throws {
        try await World.run { world in
            let backend = Backend()
            let node = try await start(world, api: backend.start(in: world, answering: Response(status: 401)))
            let id = try await node.signIn("alice", at: "corp")
            #expect(try await node.post("/api/", json: [:], bearer: id).status == 401)
            try await eventually { world.sandbox.oidc.counters.refreshes == 1 }
            try world.clock.advance(by: .seconds(11))
            try await node.get("/api/", bearer: id)
            #expect(backend.seen.map(\.method) == ["POST", "GET", "GET"])
            #expect(Set(backend.seen.map { $0.headers["authorization"] }).count == 3)
        }
    }

    @Test func anUnexplainedRefusalEndsAGrantOnlyWhileOthersAreRefreshed() async throws {
        try await World.run { world in
            let node = try await world.start(["providers": [world.corp(["giveUpAfter": "2h"])]])
            let stuck = try await node.signIn("alice", at: "corp")
            let healthy = try await node.signInByToken("bob", at: "corp")
            func failOnceMore(after span: Duration) async throws {
                let failures = node.logLines("refresh_failed", "session.ended").count
                try world.clock.advance(by: span)
                _ = try await node.check(stuck)
                try await eventually { node.logLines("refresh_failed", "session.ended").count > failures }
            }
            world.sandbox.oidc.fail(.refresh, with: unexplained)
            try await failOnceMore(after: .hours(1))
            for _ in 1...12 { try await failOnceMore(after: .minutes(20)) }
            #expect(try await node.check(stuck).status == 200)

            // By now the retries are 15 minutes apart, so only the healthy grant meets the gap.
            world.sandbox.oidc.recover()
            try await node.refresh(healthy)
            try await eventually { world.sandbox.oidc.counters.refreshes == 1 }
            world.sandbox.oidc.fail(.refresh, with: unexplained)
            while node.logLines("session.ended").isEmpty { try await failOnceMore(after: .minutes(16)) }
            #expect(try await [node.check(stuck), node.check(healthy)].map(\.status) == [401, 200])
        }
    }

    @Test func consentIsWithdrawnOnlyWhenTheAccountIsDeleted() async throws {
        try await World.run { world in
            let node = try await world.start([
                "providers": [world.atproto(), world.corp(["revokesOnlyAtDeletion": true])]
            ])
            try await node.logOut(node.signIn("bob", at: "corp"))
            try await node.logOut(node.signIn())
            try await eventually { world.sandbox.atproto.counters.liveGrants == 0 }
            #expect(world.sandbox.oidc.counters.liveGrants == 1)
            try await node.admin(.delete, "/admin/users/corp%3Abob")
            try await eventually { world.sandbox.oidc.counters.liveGrants == 0 }
        }
    }

    @Test(arguments: [true, false])
    func deletingAnAccountWithdrawsItsLatestConsent(olderEndsLast: Bool) async throws {
        try await World.run { world in
            let node = try await world.start([
                "providers": [world.atproto(), world.corp(["revokesOnlyAtDeletion": true])]
            ])
            let older = try await node.signIn("bob", at: "corp")
            world.sandbox.oidc.revokeGrants(of: "bob")
            try world.clock.advance(by: .seconds(10))
            let newer = try await node.signIn("bob", at: "corp")
            for session in olderEndsLast ? [newer, older] : [older, newer] {
                try await node.logOut(session)
                // Once a later grant has been revoked, the node has got to this one.
                try await node.logOut(node.signIn())
                try await eventually { world.sandbox.atproto.counters.liveGrants == 0 }
            }
            #expect(world.sandbox.oidc.counters.liveGrants == 1)
            try await node.admin(.delete, "/admin/users/corp%3Abob")
            try await eventually { world.sandbox.oidc.counters.liveGrants == 0 }
        }
    }

    private func start(_ world: World, api: String) async throws -> Node {
        try await world.start(["routes": [route("/api/", to: api, ["send": "token", "providers": ["corp"]])]])
    }
}
