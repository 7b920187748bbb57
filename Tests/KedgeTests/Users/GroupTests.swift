import KedgeCore
import KedgeHTTP
import KedgeHarness
import KedgeSandbox
import Testing

@Suite(.timeLimit(.minutes(10))) struct GroupTests {
    private let backend: Backend = Backend()

    @Test func onlySharedGroupsAreSeenAndAnyGroupGuards() async throws {
        try await World.run { world in
            world.sandbox.oidc.setClaims(of: "alice", ["groups": ["admin", "team-red", "payroll"]])
            let guarded: World.Config = ["providers": ["corp"], "groups": ["payroll", "other"]]
            let node = try await world.start([
                "providers": [world.atproto(), world.corp(["shareGroups": ["admin", "team-*"]])],
                "routes": [route("/pay/", to: backend.start(in: world), guarded)],
                "forwardAuth": [guarded.over(["id": "pay"])],
            ])
            let app = CodeApp(node: node)
            let tokens = try await app.signIn(["provider": "corp", "login_hint": "alice", "scope": "openid"])
            #expect(try await node.get("/pay/", bearer: tokens.access).status == 200)
            #expect(try await node.admin(.get, "/verify/pay", token: tokens.access).status == 200)
            let seen = try await [
                node.check(tokens.access)["groups"], node.get("/oauth/userinfo", bearer: tokens.access)["groups"],
                node.verifiedClaims(of: tokens.id)["groups"],
                node.verifiedClaims(of: backend.last.headers["x-kedge-assertion"])["groups"],
            ]
            #expect(seen == Array(repeating: ["admin", "team-red"], count: 4))

            let bob = try await node.signIn("bob", at: "corp")
            #expect(try await node.get("/pay/", bearer: bob).summary == "403 not_allowed")
            #expect(try await node.admin(.get, "/verify/pay", token: bob).summary == "403 not_allowed")

            world.sandbox.oidc.setClaims(of: "alice", ["groups": ["admin"]])
            try world.expireAccessTokens()
            let later = try CodeApp.Tokens(await app.refresh(tokens.refresh))
            try await eventually { try await node.get("/pay/", bearer: later.access).status == 403 }
            #expect(try await node.check(later.access)["groups"] == ["admin"])
            #expect(try await node.eventTypes(of: "corp:alice").last == "identity.changed")
        }
    }

    @Test func aTokenRouteJudgesTheIdentityWhoseGrantIsSent() async throws {
        try await World.run { world in
            world.sandbox.oidc.setClaims(of: "bob", ["groups": ["staff"]])
            world.sandbox.oidc.setClaims(of: "alice", ["groups": []])
            let staffOnly: World.Config = ["send": "token", "providers": ["cal"], "groups": ["staff"]]
            let node = try await world.startWithAccounts([
                "routes": [route("/cal/", to: world.sandbox.origins.oidc + "/api/", staffOnly)]
            ])
            // The same name at a provider that the route does not list counts for nothing.
            let id = try await node.signIn("bob", at: "corp")
            try await node.connect("alice", bearer: id)
            #expect(try await node.get("/cal/x", bearer: id).summary == "403 not_allowed")
            try await node.connect("bob", bearer: id)
            #expect(try await node.get("/cal/x", bearer: id).status == 200)

            world.sandbox.oidc.setClaims(of: "bob", ["groups": []])
            try world.expireAccessTokens()
            try await eventually { try await node.get("/cal/x", bearer: id).status == 403 }
        }
    }

    @Test func manyGroupsOverflowNeitherTheCacheNorAHeader() async throws {
        try await World.run { world in
            let groups = (0..<200).map { JSONValue.string("cn=group-\($0),ou=" + String(repeating: "x", count: 90)) }
            let node = try await world.start([
                "providers": [world.corp(["shareGroups": ["*"]])], "routes": [route("/", to: backend.start(in: world))],
                "cacheBytes": 1_048_576,
            ])
            var id = ""
            for name in (0..<32).map({ "user\($0)" }) {
                world.sandbox.oidc.setClaims(of: name, ["groups": .array(groups)])
                id = try await node.signIn(name, at: "corp")
                #expect(try await node.check(id)["groups"] == .array(groups))
            }
            // The names take 20 KB for each session, which is more than the cache has for all of them.
            let limit = try #require(await node.metric("kedge_cached_session_limit_bytes "))
            #expect(try #require(await node.metric("kedge_cached_session_bytes ")) <= limit && limit < 32 * 20_000)

            try await node.get("/", bearer: id)
            let assertion = try #require(backend.last.headers["x-kedge-assertion"])
            #expect(assertion.utf8.count < 8000)
            #expect(try await node.verifiedClaims(of: assertion)["groups_truncated"] == true)
        }
    }

    @Test func aGuardThatCouldBeMisreadIsAConfigError() async throws {
        try await World.run { world in
            let wrongs: [(World.Config, String)] = [
                (["groups": ["admin"]], "routes[0].providers is missing"),
                (["groups": ["admin"], "providers": ["corp"], "auth": "optional"], #"needs auth: "required""#),
                (["groups": [], "providers": ["corp"]], "must not be empty"), (["scopes": ["a"]], #"send: "token""#),
            ]
            for (keys, cause) in wrongs {
                let outcome = try await world.kedge(
                    "serve", config: ["routes": [route("/", to: "http://127.0.0.1:1", keys)]])
                #expect(outcome.status == 2 && outcome.errors.contains(cause), "\(outcome.errors)")
            }
        }
    }
}
