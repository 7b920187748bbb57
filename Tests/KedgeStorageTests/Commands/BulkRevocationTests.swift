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
            try await location(in: world).withStore { store in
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

    @Test(arguments: Database.available)
    func theNodesAreToldOnlyWhileItRuns(on database: Database) async throws {
        try await World.run(on: database) { world in
            let node = try await world.start()
            _ = try await node.signIn()
            // A node would sweep the notice away once it has expired.
            try await node.stop()
            let start = world.clock.now
            #expect(try await world.kedge("sessions", "revoke", "--all").output == "Ended 1 session(s).\n")
            let end = world.clock.now

            try await location(in: world).withStore { store in
                var postedAt: [Timestamp] = []
                for moment in ((start.seconds - 10)...(end.seconds + 10)).map(Timestamp.init(seconds:)) {
                    let notice = BulkWorkNotice(store: store, clock: StoppedClock(now: moment))
                    if try await notice.isPosted() { postedAt.append(moment) }
                }
                #expect(postedAt.count >= 4)
                #expect(postedAt.allSatisfy { start - .seconds(2) < $0 && $0 < end + .seconds(4) })
            }
        }
    }

    private func location(in world: World) -> DatabaseLocation {
        world.postgresURL.map { .postgres(url: Secret($0)) } ?? .sqlite(path: "\(world.folder)/data/kedge.sqlite")
    }
}

private struct StoppedClock: TimeSource {
    let now: Timestamp

    func sleep(for duration: Duration) {}
}
