import KedgeCore
import Testing

@testable import KedgeWebhooks

@Suite(.timeLimit(.minutes(10))) struct RetryBudgetTests {
    private let start: Timestamp = Timestamp(seconds: 1_800_000_000)

    @Test func aReceiverThatIsDownIsTriedEveryFiveSeconds() {
        var budget = RetryBudget()
        let attempts = (0...10).map { second in
            let available = budget.available(at: start + .seconds(second))
            budget.spend(available)
            return available
        }
        #expect(attempts == [32, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1])
        budget.noteSuccess()
        #expect(budget.available(at: start + .seconds(10)) == 8)
    }

    @Test func aClockThatJumpsAheadAndComesBackNeitherFloodsNorStopsTheRetries() {
        var budget = RetryBudget()
        #expect(budget.available(at: start) == 32)
        #expect(budget.available(at: start + .days(91)) == 32)
        budget.spend(32)
        #expect(budget.available(at: start) == 0)
        #expect(budget.available(at: start + .seconds(5)) == 1)
    }
}
