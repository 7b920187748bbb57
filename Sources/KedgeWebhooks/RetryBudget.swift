import KedgeCore

/// How many of its backlog's deliveries a receiver may still fail. One that is down is tried every five seconds,
/// however much waits for it, and one that takes events is sent them as fast as it answers.
struct RetryBudget {
    private static let capacity: Int = 32
    /// More than one, so that a few events that it always refuses do not slow the rest.
    private static let earnedBySuccess: Int = 8
    private static let secondsPerRefill: Int = 5

    private var balance: Int = capacity
    private var refilledAt: Timestamp?

    mutating func available(at now: Timestamp) -> Int {
        let refills = refilledAt.map { Int(clamping: (now - $0).wholeSeconds) / Self.secondsPerRefill }
        if refills != 0 {
            earn(min(max(refills ?? 0, 0), Self.capacity))
            refilledAt = now
        }
        return balance
    }

    mutating func spend(_ attempts: Int) { balance -= attempts }
    mutating func noteSuccess() { earn(Self.earnedBySuccess) }

    private mutating func earn(_ attempts: Int) { balance = min(balance + attempts, Self.capacity) }
}
