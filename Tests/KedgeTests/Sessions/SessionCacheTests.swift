import KedgeCore
import KedgeHTTP
import KedgeHarness
import KedgeSandbox
import Testing

@Suite(.timeLimit(.minutes(10))) struct SessionCacheTests {
    @Test func aSessionIsAnsweredAlikeFromTheStoreAndFromTheCache() async throws {
        try await World.run { world in
            let node = try await world.start(["providers": [world.corp(["shareGroups": ["*"]])]])
            let name = #"Zoë "\" O'Neill 🙂"#
            world.sandbox.oidc.setClaims(of: "zoe", ["name": .string(name), "groups": ["a\"b", "c"]])
            let id = try await node.signIn("zoe", at: "corp")
            let first = try await node.check(id)
            #expect(first["displayName"] == .string(name) && first["groups"] == ["a\"b", "c"])
            #expect(try #require(await node.metric(#"kedge_session_cache_total{result="miss"}"#)) > 0)
            try await eventually {
                #expect(try await node.check(id).text == first.text)
                return try await node.metric(#"kedge_session_cache_total{result="hit"}"#) ?? 0 >= 2
            }
        }
    }

    @Test(arguments: [
        (key: "idleTtl", old: "30m", new: "30d", before: 5), (key: "idleTtl", old: "30d", new: "15m", before: 50),
        (key: "maxTtl", old: "30m", new: "30d", before: 5),
    ])
    func aChangedLifetimeEndsNoSessionThatIsInUse(key: String, old: String, new: String, before: Int) async throws {
        try await World.run { world in
            let node = try await world.start(["sessions": .object([key: .string(old)])])
            let id = try await node.signIn()
            try world.clock.advance(by: .minutes(before))
            #expect(try await node.check(id).status == 200)
            #expect(try await node.reload(["sessions": .object([key: .string(new)])]))
            for _ in 0..<8 {
                try world.clock.advance(by: .minutes(5))
                #expect(try await node.check(id).status == 200)
            }
            try world.clock.advance(by: .minutes(16))
            #expect(try await node.check(id).status == (new == "15m" ? 401 : 200))
        }
    }

    @Test(arguments: [(idleTTL: "30d", minutes: 60), (idleTTL: "1000m", minutes: 10)])
    func aUseIsRecordedOnceAnHourOrInAHundredthOfTheIdleTime(idleTTL: String, minutes: Int) async throws {
        try await World.run { world in
            let node = try await world.start(["sessions": ["idleTtl": .string(idleTTL)]])
            let id = try await node.signIn()
            let first = try #require(await node.check(id)["expiresAt"]?.integer)
            try world.clock.advance(by: .minutes(minutes / 2))
            #expect(try await node.check(id)["expiresAt"]?.integer == first)

            try world.clock.advance(by: .minutes(minutes / 2))
            let used = world.clock.now
            #expect(try #require(await node.check(id)["expiresAt"]?.integer) > first)
            try await eventually {
                let listed = try await node.get("/api/auth/sessions", bearer: id)["sessions"]?.array?.first
                return listed?["lastSeenAt"]?.integer ?? 0 >= (used - .seconds(1)).milliseconds
            }
        }
    }
}
