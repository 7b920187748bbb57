import KedgeCore

/// How a command tells the nodes that it is ending many sessions, so that they leave the database to it and to sign-ins.
///
/// A notice names the few seconds that it is for. So none has to be withdrawn, and a command that is killed, or whose
/// clock is wrong, cannot slow the nodes for longer. If a node misses it, the command only takes more time.
package struct BulkWorkNotice: Sendable {
    private static let period: Duration = .seconds(2)

    private let seen: SeenNames
    private let clock: any TimeSource

    package init(store: any SingleUseStore, clock: any TimeSource) {
        seen = SeenNames(store: store, clock: clock)
        self.clock = clock
    }

    /// It holds for the rest of this period and all of the next.
    package func post() async throws {
        let now = clock.now
        for moment in [now, now + Self.period] { _ = try await seen.insert(name(at: moment), for: Self.period * 2) }
    }

    package func isPosted() async throws -> Bool { try await seen.contains(name(at: clock.now)) }

    private func name(at moment: Timestamp) -> String { "bulk work \(moment.milliseconds / Self.period.milliseconds)" }
}
