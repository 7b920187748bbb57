import Synchronization
import Testing

@testable import KedgeSessions

@Suite(.timeLimit(.minutes(10))) final class IssuerBudgetTests: Sendable {
    private let time: Mutex<ContinuousClock.Instant> = Mutex(.now)

    @Test func anIssuerThatHungGetsTwoCallsUntilOneEndsInTime() {
        let budget = newBudget()
        var calls = budget.takeAll(at: "hung")
        #expect(calls.count == 32)
        end(&calls, after: .seconds(10), failing: true)
        calls = budget.takeAll(at: "hung")
        #expect(calls.count == 2 && budget.busyIssuers == ["hung"])
        // A refresh may hang for a minute.
        time.withLock { $0 += .seconds(61) }
        #expect(budget.takeAll(at: "hung").isEmpty)
        end(&calls, after: .zero, failing: true)
        calls = budget.takeAll(at: "hung")
        #expect(budget.takeAll(at: "other").count == 32)
        calls.removeLast().noteAttempt(true)
        #expect(budget.busyIssuers.isEmpty && budget.takeAll(at: "hung").count == 31)
        withExtendedLifetime(calls) {}
    }

    @Test func anIssuerThatAnswersSlowlyKeepsAllItsCalls() {
        let budget = newBudget()
        var calls = budget.takeAll(at: "slow")
        end(&calls, after: .seconds(30), failing: false)
        #expect(budget.takeAll(at: "slow").count == 32)
    }

    @Test func aSlotThatMakesNoCallEndsNoHang() {
        let budget = newBudget()
        var calls = budget.takeAll(at: "hung")
        end(&calls, after: .seconds(10), failing: true)
        for _ in 1...2 { #expect(budget.takeAll(at: "hung").count == 2) }
    }

    private func newBudget() -> IssuerBudget { IssuerBudget { self.time.withLock { $0 } } }

    private func end(_ calls: inout [IssuerBudget.Slot], after duration: Duration, failing: Bool) {
        time.withLock { $0 += duration }
        for call in calls { call.noteAttempt(failing) }
        calls = []
    }
}

extension IssuerBudget {
    fileprivate func takeAll(at issuer: String) -> [Slot] {
        (1...40).compactMap { _ in take(provider: "atproto", issuer: issuer) }
    }
}
