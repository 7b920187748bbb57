import Foundation
import KedgeCore
import KedgeHTTP
import KedgeHarness
import KedgeSandbox
import Testing

@Suite(.timeLimit(.minutes(10))) struct CommandLineTests {
    @Test func everyCommandHasHelp() async throws {
        try await World.run { world in
            var paths: [[String]] = [[]]
            var count = 0
            while let path = paths.popLast() {
                let help = try await world.launch(path + ["--help"]).outcome()
                #expect(help.status == 0 && help.output.hasPrefix((["Usage: kedge"] + path).joined(separator: " ")))
                paths += help.output.matches(of: #/\n  ([a-z]+) /#).map { path + [String($0.1)] }
                count += 1
            }
            #expect(count == 40)
            #expect(try await world.kedge("--version").output.wholeMatch(of: /kedge \d+\.\d+\.\d+\n/) != nil)
        }
    }

    @Test func aSlipIsNamed() async throws {
        let slips: [[String]: String] = [
            []: "A command is needed", ["sevre"]: "`kedge serve`", ["serve", "--conf"]: "--conf is not an option",
            ["serve", "--config"]: "needs a value", ["serve", "--config", "absent.json5"]: "absent.json5",
            ["serve", "--config", "empty.json5"]: "is empty", ["sessions", "revoke"]: "--user",
            ["keys", "add", "bogus"]: "must be one of", ["migrate"]: "--to",
        ]
        try await World.run { world in
            try world.write("\n", to: "empty.json5")
            for (words, message) in slips {
                let outcome = try await world.launch(words).outcome()
                #expect(outcome.status == 2 && outcome.errors.contains(message), "\(words): \(outcome.errors)")
            }
        }
    }

    @Test func initWritesAConfigThatStartsAndOverwritesNothing() async throws {
        try await World.run { world in
            #expect(try await world.kedge("init").status == 0)
            let server = try world.launch(
                ["serve", "--config=kedge.json5"], environment: ["KEDGE_LISTEN": "127.0.0.1:0"])
            try await eventually { server.output.hasPrefix("Kedge serves") }
            try world.write("mine", to: "kedge.json5")
            #expect(try await world.kedge("init").status == 1)
            #expect(try world.read("kedge.json5") == "mine")
        }
    }

    @Test func aProviderThatTheConfigLacksIsRefusedWithThoseThatItHas() async throws {
        try await World.run { world in
            _ = try await world.start(["providers": [world.atproto(), world.corp()]])
            let outcome = try await world.kedge("users", "create", "email:ada@example.com")
            #expect(outcome.status == 1 && outcome.errors.contains("The config in use has: atproto, corp."))
        }
    }

    @Test func checkSaysWhatToRegisterAndWhatToChange() async throws {
        try await World.run { world in
            let node = try await world.start()
            let config: World.Config = ["publicUrl": .string(node.publicURL)]
            let good = try await world.kedge("check", config: config)
            #expect(good.status == 0 && good.output.contains("\(node.publicURL)/v1/auth/corp/callback"), "\(good)")

            world.sandbox.oidc.fail(with: .down())
            try await node.stop()
            let bad = try await world.kedge("check", config: config)
            #expect(
                bad.status == 1 && bad.output.contains("FAILED  provider corp") && bad.output.contains("providers[1]"))
            #expect(bad.output.contains("FAILED  publicUrl") && bad.output.contains("ok      provider atproto"))
        }
    }

    @Test(arguments: Database.available)
    func sessionsAreListedAndRevokedOnALiveStore(on database: Database) async throws {
        try await World.run(on: database) { world in
            let node = try await world.start()
            let ids = try await [node.signIn(), node.signIn(), node.signIn("bob.test")]
            #expect(try await world.kedge("sessions", "list").output.split(separator: "\n").count == 4)
            let listed = try await world.kedge("sessions", "list", "--json", "--user", Account.bob.did).output
            let rows = try JSON.decode([JSONValue].self, from: listed.data)
            #expect(rows.map { $0["handle"] } == ["bob.test"])

            func statuses() async throws -> [Int] {
                try world.clock.advance(by: .seconds(1))
                return try await concurrently(3) { try await node.check(ids[$0]).status }
            }
            #expect(try await world.kedge("sessions", "revoke", "--", #require(rows[0]["id"]?.string)).status == 0)
            #expect(try await statuses() == [200, 200, 401])
            #expect(try await world.kedge("sessions", "revoke", "--user", alice).output == "Ended 2 session(s).\n")
            #expect(try await statuses() == [401, 401, 401])
            #expect(try await world.kedge("sessions", "revoke", "unknown").status == 1)
            try await eventually { world.sandbox.atproto.counters.liveGrants == 0 }
        }
    }

    @Test func aBackupOfALiveStoreOpens() async throws {
        try await World.run { world in
            let id = try await world.start().signIn()
            try world.write(world.read("data/keys.json"), to: "restored/keys.json")
            #expect(try await world.kedge("backup", "restored/kedge.sqlite").status == 0)
            #expect(try await world.kedge("backup", "restored/kedge.sqlite").status == 1)
            #expect(try await world.start(["dataDir": "restored"]).get(echo, bearer: id).status == 200)
        }
    }

    @Test(.enabled(if: Database.available.contains(.postgres)))
    func migratingToPostgresSignsNobodyOut() async throws {
        try await World.run { world in
            try await Database.withPostgres { url in
                let node = try await world.start()
                let id = try await node.refresh(node.signInByToken())
                #expect(try await world.kedge("migrate", "--to", url).errors.contains("Stop it first"))
                try await node.stop()
                let outcome = try await world.kedge("migrate", "--to", url)
                #expect(outcome.status == 0 && outcome.errors.contains("1 of 1"), "\(outcome)")

                let moved = try await node.restarted(["database": .string(url)])
                try world.expireAccessTokens()
                #expect(try await moved.get(echo, bearer: id).status == 200)
            }
        }
    }
}
