import KedgeCore
import KedgeHarness
import KedgeSandbox
import Testing

@Suite(.timeLimit(.minutes(10))) struct MisdatedGrantTests {
    @Test(arguments: [Duration.minutes(10), .days(31)], Database.available)
    func aGrantScheduledByAClockThatWasAheadIsKeptAliveInTime(lead: Duration, on database: Database) async throws {
        try await World.run(on: database) { world in
            try world.clock.advance(by: lead)
            let node = try await world.start()
            _ = try await node.signIn()
            try await node.stop()
            try world.clock.advance(by: .zero - lead)
            _ = try await node.restarted()
            try await eventually { world.sandbox.atproto.counters.refreshes == 1 }
        }
    }
}
