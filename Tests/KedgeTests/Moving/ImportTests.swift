import KedgeCore
import KedgeHTTP
import KedgeHarness
import KedgeSandbox
import Testing

@Suite(.timeLimit(.minutes(10))) struct ImportTests {
    @Test(arguments: Database.available)
    func aDryRunReportsWhatTheImportThenDoes(on database: Database) async throws {
        try await World.run(on: database) { world in
            let hook: JSONValue = [
                "url": .string(try world.serve { _ in Response(status: 503) }),
                "secret": "whsec_c2l4dGVlbiBieXRlcyBvciBtb3Jl", "events": ["user.created", "user.banned"],
            ]
            let app = try await MovingApp(in: world, ["webhooks": [hook]])
            let early = try await app.node.userID(of: app.native.signIn(.google, as: "bob").access)
            try await app.node.admin(.put, "/admin/users/google:crook/ban")
            let file =
                try lines(
                    person(
                        "ada", google("alice"), address("Ada@Example.com"),
                        with: ["roles": ["admin"], "displayName": "Ada Byron"]),
                    person("late", google("bob")), person(early), person("ada"), person("copy", google("alice")),
                    person("crook", google("crook")), person("off", google("off"), with: ["banned": true]),
                    person("two words"), person("typo", with: ["baned": true]),
                    person("did:plc:ewvi7nxzyoun6zhxrhs64oiz"),
                    person("google:bob"), person("odd", address("no at sign"))) + #"{"id": "cut", "identities": [{"#
                + "\n"
                + lines(person("last", address("last@example.com", isVerified: false)))

            let before = try await app.export()
            let dry = try await app.importing(file, "--dry-run")
            #expect(try await app.export() == before)
            let real = try await app.importing(file)
            #expect((dry.status, dry.output) == (real.status, real.output))
            #expect(real.status == 1)
            #expect(
                real.report("Line") == [
                    "Line 2: skipped the user late. google:bob belongs to the user \(early).",
                    "Line 3: skipped the user \(early). The ID \(early) already names someone else in Kedge.",
                    "Line 4: skipped the user ada. The ID is in an earlier row too.",
                    "Line 5: skipped the identity google of the user copy. An earlier row has google:alice.",
                    "Line 6: skipped the user crook. google:crook is banned in Kedge.",
                    "Line 8: skipped the row. id must be 1 to 128 printable ASCII characters, without spaces.",
                    #"Line 9: skipped the row. baned is not a key here. The nearest is "banned"."#,
                    "Line 10: skipped the user did:plc:ewvi7nxzyoun6zhxrhs64oiz. The ID did:plc:ewvi7nxzyoun6zhxrhs64oiz is a DID, and they would not have that identity.",
                    "Line 11: skipped the user google:bob. The ID is in an earlier row too.",
                    "Line 12: skipped the identity email of the user odd. email cannot be used. An email address has one @, as in name@example.com.",
                    "Line 13: skipped the row. The row is not a whole JSON object of up to 256 KB.",
                ])
            #expect(
                real.report("Users", "Identities", "New") == [
                    "Users: 5 added, 0 unchanged, 9 skipped, 0 updated", "Identities: 4 added, 0 unchanged, 4 skipped",
                    "New bans: 1", "New addresses that are unverified: 1",
                    "Users with no way to sign in but an old token: 2",
                ])

            let session = try await app.node.check(app.native.signIn(.google).access)
            #expect([session["userId"], session["roles"]] == ["ada", ["admin"]])
            #expect(try await app.node.userID(of: app.mail.signIn("ada@example.com").access) == "ada")
            #expect(try await app.node.admin(.get, "/admin/users?q=byron").texts("users", "id") == ["ada"])
            #expect(try await app.tryToArrive("off") == "400 invalid_grant banned")
            #expect(try await app.node.eventTypes(of: "off") == ["user.created", "user.banned"])
            // Bob's sign-in, and the operator's ban.
            try await world.fastForward { try await app.node.metric("kedge_webhook_backlog") == 2 }
            try await eventually { app.node.logLines("user.created").count { $0.contains("reason=imported") } == 5 }
        }
    }

    @Test(arguments: Database.available)
    func aRepeatAddsAndNeitherOverwritesNorBringsBack(on database: Database) async throws {
        try await World.run(on: database) { world in
            let app = try await MovingApp(in: world)
            let did: JSONValue = ["provider": "atproto", "subject": .string(alice)]
            let unchanged = try lines(
                person("deleted", google("d")), person("merged", google("m")), person("survivor", google("s")),
                person("pardoned", google("p"), with: ["banned": true]), person(alice, did))
            try await app.importing(
                unchanged
                    + lines(
                        person("grows", google("g"), with: ["metadata": ["plan": "free"]]),
                        person("robbed", google("stolen")), person("crook", google("bob"))))
            let crook = try await app.native.signIn(.google, as: "bob").access
            for id in ["deleted", alice] { try await app.node.admin(.delete, "/admin/users/\(id)") }
            try await app.node.admin(.post, "/admin/users/survivor/merge", json: ["from": "merged"])
            try await app.node.admin(.delete, "/admin/users/pardoned/ban")
            try await app.node.admin(.delete, "/admin/users/robbed/identities/google:stolen")

            let later =
                try unchanged
                + lines(
                    person("grows", google("g"), address("g@example.com"), with: ["metadata": ["plan": "pro"]]),
                    person("robbed", google("stolen"), google("thief")),
                    person("crook", google("bob"), with: ["banned": true]),
                    person("new", google("n")))
            let outcome = try await app.importing(later)
            #expect(
                outcome.report("Users:", "Identities", "New bans") == [
                    "Users: 1 added, 3 unchanged, 3 skipped, 2 updated", "Identities: 2 added, 4 unchanged, 5 skipped",
                    "New bans: 1",
                ])
            #expect(outcome.errors.contains("1 of the lines"), "Only the thief's identity is news.")
            for id in ["deleted", alice] { #expect(try await app.user(id).status == 404) }
            #expect(try await app.user("merged")["id"] == "survivor")
            #expect(try await app.user("pardoned")["banned"] == false)
            #expect(try await app.node.identities(of: "robbed") == [])
            #expect(try await app.node.identities(of: "grows").count == 2)
            #expect(try await app.user("grows")["metadata"] == ["plan": "free"])
            try await eventually { try await app.node.check(crook).status == 401 }

            let exported = try await app.export()
            #expect(
                try await app.importing(later).report("Users:") == ["Users: 0 added, 6 unchanged, 3 skipped, 0 updated"]
            )
            #expect(try await app.export() == exported)
            let disabled = try await app.importing(lines(person("merged", with: ["banned": true])))
            #expect(disabled.status == 1 && disabled.output.contains("Decide whether to ban"))
            let enabled = try await app.importing(
                lines(person("crook", google("bob")), person("new", google("other"), with: ["createdAt": 1])))
            #expect(
                enabled.report("Line") == [
                    "Line 1: check the user crook. They are no longer disabled there, and stay banned in Kedge until you unban them.",
                    "Line 2: skipped the user new. The ID new already names someone else in Kedge.",
                ])
        }
    }

    @Test(arguments: Database.available)
    func aKilledImportLeavesWholeUsersAndTheNextFinishes(on database: Database) async throws {
        try await World.run(on: database) { world in
            let app = try await MovingApp(in: world)
            let count = 3000
            let file = try (0..<count).map {
                try lines(person("u\($0)", google("g\($0)"), address("u\($0)@example.com")))
            }.joined()
            try world.write(file, to: "many.json")
            let first = try app.launch(["users", "import", "--from", "kedge", "many.json"])
            try await eventually { try await app.user("u0").status == 200 }
            await first.kill()
            let done = try await app.export().split(separator: "\n")
            #expect(done.allSatisfy { $0.contains("google") && $0.contains("example.com") })

            let second = try await app.importing(file)
            #expect(second.status == 0 && second.report("Line") == [])
            #expect(
                try await app.export().split(separator: "\n").count {
                    $0.contains("google") && $0.contains("example.com")
                } == count)
        }
    }

    @Test(arguments: Database.available)
    func anExportSurvivesARoundTripAndHoldsNoToken(on database: Database) async throws {
        var exported = ""
        var passkey: Authenticator?
        try await World.run(on: database) { world in
            let app = try await MovingApp(in: world)
            try await app.importing(
                lines(
                    person("old", address("old@example.com", isVerified: false)), person("empty"),
                    person("ü".percentEncoded(), google("jürgen b"))))
            let secrets = [try await app.arrive("old").refresh, try await app.mail.guest().tokens.refresh]
            let token = try await app.node.signIn()
            try await app.node.link("bob", at: "google", bearer: token)
            try await app.node.connect("alice", bearer: token)
            passkey = try await app.node.addPasskey(bearer: token)
            let other = try await app.node.userID(of: app.mail.signIn("ada@example.com").access)
            try await app.node.admin(.post, "/admin/users/\(alice)/merge", json: ["from": .string(other)])
            try await app.node.admin(
                .patch, "/admin/users/\(alice)",
                json: ["roles": ["a", "b"], "metadata": ["n": [1, .number(2.5), "é"]], "displayName": "Al"])
            try await app.node.admin(.put, "/admin/users/empty/ban")
            try await app.node.admin(.delete, "/admin/users/old/sessions")
            exported = try await app.export()
            #expect(exported.split(separator: "\n").count == 5)
            #expect(!(secrets + [token, "token", "old:old"]).contains { exported.contains($0) })
            #expect(
                [other, "alice.test", "ada@example.com", "jürgen b", #""guest":true"#, #""rpId":"localhost""#]
                    .allSatisfy { exported.contains($0) })
        }
        try await World.run(on: database) { world in
            let app = try await MovingApp(in: world)
            let outcome = try await app.importing(exported)
            #expect(outcome.status == 0, "\(outcome.output)")
            #expect(try await app.export() == exported)
            #expect(try await app.tryToArrive("old") == "400 invalid_grant migration_closed")
            let moved = try #require(passkey).changed { $0.origin = app.node.publicURL }
            #expect(try await app.node.userID(of: CodeApp.Tokens(app.node.signIn(with: moved)).access) == alice)
        }
    }

    @Test(arguments: Database.available)
    func aReplayBringsBackImportedUsersAndWhatHasClosed(on database: Database) async throws {
        try await World.run(on: database) { world in
            let app = try await MovingApp(in: world)
            try await world.backUp()
            try await app.importing(
                lines(
                    person("open", with: ["createdAt": "2020-01-01T00:00:00Z", "roles": ["a"]]),
                    person("shut", google("s")),
                    person("waiting", address("w@example.com", isVerified: false)),
                    person("proved", address("p@example.com", isVerified: false))))
            try await app.arrive("open")
            try await app.node.admin(.delete, "/admin/users/shut/sessions")
            try await app.mail.signIn("p@example.com")
            try await world.restore(stopping: app.node)
            let replay = try await world.kedge("replay", config: app.config, input: app.node.log)
            #expect(replay.status == 0, "\(replay.errors)")

            let restored = try await MovingApp(restarting: app)
            #expect(
                try await [restored.user("open")["createdAt"], restored.user("open")["roles"]] == [
                    1_577_836_800_000, ["a"],
                ])
            #expect(try await restored.tryToArrive("open") == "200")
            for id in ["shut", "proved"] {
                #expect(try await restored.tryToArrive(id) == "400 invalid_grant migration_closed")
            }
            #expect(
                try await restored.export().split(separator: "\n").filter { $0.contains("emailVerified") }.map {
                    $0.contains("waiting")
                } == [true])
        }
    }

    @Test func aReplayDoesNotForgetASecondFactorThatALaterImportBrought() async throws {
        try await World.run { world in
            let app = try await MovingApp(in: world)
            func row(hasFactor: Bool) throws -> String {
                try lines(
                    person("ada", with: ["created_at": "2020-01-01T00:00:00Z", "has_second_factor": .bool(hasFactor)]))
            }
            try await app.importing(row(hasFactor: false), from: "supabase")
            try await world.backUp()
            try await app.importing(row(hasFactor: true), from: "supabase")
            try await world.restore(stopping: app.node)
            try await world.kedge("replay", config: app.config, input: app.node.log)
            #expect(try await MovingApp(restarting: app).tryToArrive("ada") == "400 invalid_grant migration_closed")
        }
    }

    @Test func aReplayEndsWhatAnOldTokenGotAfterTheRestore() async throws {
        try await World.run { world in
            let app = try await MovingApp(in: world)
            try await app.importing(
                lines(person("shut", google("s")), person("proved", address("p@example.com", isVerified: false))))
            try await world.backUp()
            try await app.node.admin(.delete, "/admin/users/shut/sessions")
            try await app.mail.signIn("p@example.com")
            try await world.restore(stopping: app.node)

            let early = try await MovingApp(restarting: app)
            let intruders = try await [early.arrive("shut").access, early.arrive("proved").access]
            try await world.kedge("replay", config: app.config, input: app.node.log)
            for token in intruders { try await eventually { try await early.node.check(token).status == 401 } }
        }
    }
}
