/// Repeats a step until its task is cancelled. A run of failures is logged once, and so is its end.
package struct PeriodicJob: Sendable {
    private static let pauseBetweenBatches: Duration = .milliseconds(50)

    private let name: String
    private let interval: Duration
    private let clock: any TimeSource
    private let log: Logger

    package init(name: String, interval: Duration, clock: any TimeSource, log: Logger) {
        self.name = name
        self.interval = interval
        self.clock = clock
        self.log = log
    }

    /// - Parameter step: Does one batch, and returns whether more may be waiting.
    package func run(_ step: () async throws -> Bool) async {
        var isFailing = false
        while !Task.isCancelled {
            var pause = interval
            do {
                if try await step() { pause = Self.pauseBetweenBatches }
                if isFailing { log.info("chore_recovered", ["chore": name]) }
                isFailing = false
            } catch {
                if !isFailing { log.error("chore_failed", ["chore": name, "cause": "\(error)"]) }
                isFailing = true
            }
            try? await clock.sleep(for: pause)
        }
    }
}
