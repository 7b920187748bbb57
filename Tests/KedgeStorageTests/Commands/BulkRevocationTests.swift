import KedgeCore
import KedgeHarness
import KedgeSessions
import KedgeStorage
import Testing

@Suite(.timeLimit(.minutes(10))) struct BulkRevocationTests {
    @Test(arguments: Database.available)
    func anAppsSessionsEndInBatchesWithProgressAndEachIsLogged(on database: Database) async throws {
        try await World.run(on: database) { world in
            let node = try await world.start()
            let kept = try await node.signIn()
            let location: DatabaseLocation =
                world.postgresURL.map { .postgres(url: Secret($0)) }
                ?? .sqlite(path: "\(world.folder)/data/kedge.sqlite")
            try await location.withStore { store in
                for round in 0..<12 {
                    try await concurrently(50) { number in
                        let session = Session.sample(
                            SessionHash("\(round)-\(number)"), user: "user\(number)", expiresAt: .init(seconds: 1 << 33)
                        )
                        return try await store.create(session, profile: .sample, grant: nil, terms: SignInTerms())
                    }
                }
            }
            let outcome = try await world.kedge("sessions", "revoke", "--app", "notes")
            #expect(outcome.output == "Ended 600 session(s).\n" && outcome.errors == "Ended 500 of 600.\n")
            #expect(try await node.check(kept).status == 200)
            try await node.stop()
            #expect(node.logLines("session.ended").count == 600)
        }
    }
}
