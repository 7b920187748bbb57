import KedgeCore
import KedgeHTTP
import KedgeHarness
import KedgeSandbox
import Testing

@Suite(.timeLimit(.minutes(10))) struct NameTests {
    private func patch(_ body: JSONValue, at node: Node, bearer token: String) async throws -> Reply {
        try await node.send(.patch, "/api/auth/account", bearer: token, body: .bytes(JSON.encode(body)))
    }

    @Test(arguments: Database.available)
    func theUsersOwnNameWinsUntilTheyGiveItUp(on database: Database) async throws {
        try await World.run(on: database) { world in
            world.sandbox.oidc.setClaims(of: "bob", ["name": "Robert"])
            let node = try await world.startWithUsers()
            let token = try await node.signIn("bob", at: "corp")
            let reply = try await patch(["displayName": "  Bobby\n\u{202E}Tables "], at: node, bearer: token)
            #expect(reply["displayName"] == "Bobby Tables")
            #expect(try await node.check(token)["displayName"] == "Bobby Tables")
            #expect(try await node.check(node.signIn("bob", at: "corp"))["displayName"] == "Bobby Tables")
            #expect(try await node.admin(.get, "/admin/users?q=TABLES").texts("users", "id").count == 1)

            #expect(try await patch(["displayName": .null], at: node, bearer: token).status == 200)
            #expect(try await node.check(token)["displayName"] == "Robert")
            #expect(try await node.admin(.get, "/admin/users?q=TABLES").texts("users", "id") == [])
            #expect(!node.log.contains("Bobby"))
        }
    }

    @Test(arguments: Database.available)
    func anotherIdentityLendsItsNameAndPictureButNotItsAddress(on database: Database) async throws {
        try await World.run(on: database) { world in
            world.sandbox.oidc.setClaims(of: "alice", ["name": "Alice", "picture": "https://example.com/a.png"])
            world.sandbox.oidc.setClaims(of: "bob", ["name": .null, "picture": .null, "email": .null])
            let node = try await world.startWithUsers()
            let token = try await node.signIn("bob", at: "corp")
            #expect(try await node.check(token)["displayName"] == nil)
            try await node.link("alice", bearer: token)
            let session = try await node.check(token)
            #expect(session["displayName"] == "Alice" && session["avatar"] == "https://example.com/a.png")
            #expect(session["email"] == nil)
        }
    }

    @Test(arguments: ["import", "later import", "merge"])
    func anIdentityLendsItsNameHoweverItCame(by way: String) async throws {
        try await World.run { world in
            let app = try await MovingApp(in: world)
            let own = address("ada@example.com")
            let lender: JSONValue = ["provider": "google", "subject": "1", "displayName": "Ada"]
            if way != "import" { try await app.importing(lines(person("ada", own))) }
            try await app.importing(lines(way == "merge" ? person("other", lender) : person("ada", own, lender)))
            if way == "merge" { try await app.node.admin(.post, "/admin/users/ada/merge", json: ["from": "other"]) }
            let token = try await app.mail.signIn("ada@example.com").access
            #expect(try await app.node.check(token)["displayName"] == "Ada")
        }
    }

    @Test func aUserSetsNothingButTheirName() async throws {
        try await World.run { world in
            let node = try await world.startWithUsers()
            let token = try await node.signIn()
            let mistakes: [(JSONValue, String)] = [
                (["displayName": "A", "roles": ["admin"]], "roles is not a field"), ([:], "lacks displayName"),
                (["displayName": 7], "displayName must be"),
                (["displayName": .string(String(repeating: "x", count: 257))], "displayName is over 256"),
            ]
            for (body, words) in mistakes {
                #expect(try await patch(body, at: node, bearer: token).message.contains(words))
            }
            #expect(try await !node.eventTypes().contains("user.updated"))

            var statuses: Set<Int> = []
            for number in 0..<40 {
                statuses.insert(try await patch(["displayName": .string("\(number)")], at: node, bearer: token).status)
            }
            #expect(statuses == [200, 429])
            try await node.reload(["accounts": ["linking": true]])
            #expect(try await patch(["displayName": "A"], at: node, bearer: token).status == 405)
        }
    }
}
