import KedgeCore
import KedgeHarness
import Testing

@testable import KedgeStorage

@Suite(.timeLimit(.minutes(10))) struct ImportOrderTests {
    /// A user from before Kedge had IDs of its own may have lost the identity that they are named after.
    @Test(.needsPostgres) func aLaterBatchDoesNotTakeTheIDOfAUserInAnEarlierOne() async throws {
        try await World.run(on: .postgres) { world in
            let config: World.Config = ["providers": [["type": "github", "clientId": "a", "clientSecret": "b"]]]
            _ = try await world.start(config)
            let firstBatch = (["github:1"] + (1..<100).map { "u\($0)" }).map { #"{"id":"\#($0)","identities":[]}"# }
            let holder = #"{"id":"holder","identities":[{"provider":"github","subject":"1"}]}"#
            try world.write((firstBatch + [holder]).joined(separator: "\n"), to: "users.json")

            let blocker = try DatabaseLocation.postgres(url: Secret(#require(world.postgresURL))).connect()
            try blocker.run("SELECT pg_advisory_lock(hashtextextended('kedge user github:1', 0))")
            let importing = try world.launch(
                ["users", "import", "--from", "kedge", "users.json"],
                environment: ["KEDGE_CONFIG_JSON": JSON.encode(world.config(config)).text])
            // The first batch gives up and tries again, which leaves the second ample time to overtake it.
            var attempts: Set<String> = []
            try await eventually {
                let waiting: SQL = """
                    SELECT virtualtransaction FROM pg_locks
                    WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))
                    """
                attempts.formUnion(try blocker.run(waiting).map { try $0.next(String.self) })
                return attempts.count == 2
            }
            try blocker.run("SELECT pg_advisory_unlock_all()")
            let outcome = try await importing.outcome()
            #expect(outcome.output.contains("Users: 101 added"), "\(outcome.output)")
        }
    }
}
