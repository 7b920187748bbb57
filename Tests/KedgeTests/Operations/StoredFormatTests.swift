import Foundation
import KedgeCore
import KedgeCrypto
import KedgeHTTP
import KedgeHarness
import KedgeSandbox
import Testing

/// What a release stored must open in every later one. Each folder of `Tests/Fixtures` was made once, by the first
/// release with its format, and never changes.
@Suite(.timeLimit(.minutes(10))) struct StoredFormatTests {
    /// What the apps, the browser and the provider held when the databases were saved.
    private struct Held: Decodable {
        /// From format 2 on.
        struct Accounts: Decodable {
            let connectionToken: String
            let bannedUser: String
            let eventTypes: [String]
        }

        /// From format 3 on.
        struct Users: Decodable {
            let id: String
            let mergedID: String
            let guestID: String
            let guestRefresh: String
            let limitedToken: String
            let jwt: String
            let passkey: Credential
            let restoreKey: Credential
        }

        struct Credential: Decodable {
            let id: Data
            let userHandle: String
            let privateKey: String

            func authenticator(origin: String) throws -> Authenticator {
                Authenticator(origin: origin, key: try SigningKey(pem: Secret(privateKey))).changed {
                    ($0.id, $0.userHandle) = (id, userHandle)
                }
            }
        }

        let savedAt: Timestamp
        let issuer: String
        let app: String
        let retiredApp: String
        let endedApp: String
        let browser: String
        let access: String
        let refresh: String
        let assertion: String
        let providerToken: String
        let accounts: Accounts?
        let users: Users?
    }

    private let backend: Backend = Backend()

    private func start(on format: String, in world: World) async throws -> (Node, Held, Inbox) {
        let fixture = project.appending(path: "Tests/Fixtures/\(format)")
        let held = try JSON.decode(Held.self, from: Data(contentsOf: fixture.appending(path: "held.json")))
        try FileManager.default.copyItem(atPath: fixture.path, toPath: "\(world.folder)/old")
        // Git does not keep the mode that the release gave it.
        try FileManager.default.setAttributes([.posixPermissions: 0o600], ofItemAtPath: "\(world.folder)/old/keys.json")
        if let url = world.postgresURL { try await Database.execute("\\i \(fixture.path)/postgres.sql", at: url) }
        // At that time no token was due, so the provider of that day is not missed.
        try world.clock.advance(by: held.savedAt - world.clock.now)
        let origin = try backend.start(in: world)
        let routes = ["corp", "cal"].map {
            route("/\($0)/", to: origin, ["send": "token", "providers": [.string($0)]])
        }
        let uploads = route("/api/", to: origin, ["limitedTokens": "7d"])
        // An older key file has no key for them.
        let jwts: JSONValue = held.users == nil ? .null : [["audience": "db"]]
        let inbox = try Inbox(in: world)
        let oldIssuer: World.Config = ["issuer": .string(held.issuer)]
        let node = try await world.start([
            "dataDir": "old", "outbound": .null, "routes": .array(routes + [uploads]),
            "apps": [tokenApp(), androidApp()], "jwts": jwts,
            "providers": [
                world.atproto(), world.corp(oldIssuer), world.calendar(oldIssuer), inbox.provider(), ["type": "guest"],
                ["type": "passkey"],
            ],
        ])
        return (node, held, inbox)
    }

    @Test(arguments: ["format-1", "format-2", "format-3"], Database.available)
    func itOpensAndWorks(format: String, on database: Database) async throws {
        try await World.run(on: database) { world in
            let (node, held, _) = try await start(on: format, in: world)
            let session = try await node.check(held.app)
            #expect(session["did"]?.string == alice && session["handle"] == "alice.test")
            #expect(
                try await node.get("/api/auth/session", headers: ["cookie": "kedge-sid=\(held.browser)"]).status == 200)
            #expect(try await [node.check(held.retiredApp), node.check(held.endedApp)].map(\.status) == [401, 401])
            #expect(try await node.verifiedClaims(of: held.assertion)["sub"]?.string == alice)

            #expect(try await node.get("/corp/", bearer: held.access).status == 200)
            #expect(try backend.last.headers["authorization"] == "Bearer \(held.providerToken)")
            // The grant and its DPoP key open, and only then does the guard refuse the old PDS's loopback address.
            #expect(try await node.get(echo, bearer: held.app).summary == "502 upstream_unreachable")

            #expect(try await node.check(node.refresh(held.app)).status == 200)
            #expect(try await CodeApp(node: node).refresh(held.refresh).status == 200)
        }
    }

    @Test(arguments: ["format-2", "format-3"], Database.available)
    func linksConnectionsBansAndEventsAreKept(format: String, on database: Database) async throws {
        try await World.run(on: database) { world in
            let (node, held, _) = try await start(on: format, in: world)
            let accounts = try #require(held.accounts)
            #expect(try await node.eventTypes() == accounts.eventTypes)
            #expect(try await node.admin(.get, "/admin/users/\(accounts.bannedUser)")["banned"] == true)
            let account = try await node.get("/api/auth/account", bearer: held.app)
            #expect(account.texts("identities", "id") == [alice, "corp:bob"])
            #expect(try await node.get("/cal/", bearer: held.app).status == 200)
            #expect(try backend.last.headers["authorization"] == "Bearer \(accounts.connectionToken)")
        }
    }

    @Test(arguments: ["format-3"], Database.available)
    func usersTheirRolesAndEveryWayInAreKept(format: String, on database: Database) async throws {
        try await World.run(on: database) { world in
            let (node, held, inbox) = try await start(on: format, in: world)
            let users = try #require(held.users)
            let session = try await node.check(held.access)
            #expect(session["userId"]?.string == users.id)
            #expect(session["roles"] == ["editor"] && session["metadata"] == ["plan": "pro"])
            #expect(try await node.admin(.get, "/admin/users/\(users.mergedID)")["id"]?.string == users.id)
            #expect(try await node.identities(of: "imported-1") == ["corp:carol"])
            #expect(try await node.send(.put, "/api/files/7", bearer: users.limitedToken).status == 200)
            #expect(try await node.dataLayerClaims(of: users.jwt)["sub"]?.string == users.id)

            let signIns: [CodeApp.Tokens] = try await [
                MailApp(node, inbox).signIn("ada@example.com"),
                CodeApp.Tokens(node.signIn(with: users.passkey.authenticator(origin: node.publicURL))),
                CodeApp.Tokens(node.signIn(with: users.restoreKey.authenticator(origin: androidOrigin))),
            ]
            for tokens in signIns { #expect(try await node.userID(of: tokens.access) == users.id) }
            let guest = try await CodeApp.Tokens(CodeApp(node: node).refresh(users.guestRefresh))
            #expect(try await node.userID(of: guest.access) == users.guestID)
        }
    }
}
