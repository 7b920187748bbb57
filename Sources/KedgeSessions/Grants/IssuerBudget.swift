import KedgeCore
import Synchronization

/// Bounds one queue of background work, so that an issuer that hangs holds up only its own grants. Anyone can run
/// AT Protocol issuers, so each provider has a bound of its own as well.
///
/// Each call renews a lease for as long as it waits. So an issuer whose last call hung, and then failed, gets only a
/// few. One that is merely slow keeps them all, since its keep-alives would otherwise fall behind.
final class IssuerBudget: Sendable {
    /// It is free again once it is released.
    final class Slot: Sendable {
        private let shares: [Quota.Share]
        /// Not called if the slot turns out to be needed for no attempt.
        let noteAttempt: @Sendable (_ hasFailed: Bool) -> Void

        fileprivate init(shares: [Quota.Share], noteAttempt: @escaping @Sendable (Bool) -> Void) {
            self.shares = shares
            self.noteAttempt = noteAttempt
        }
    }

    private static let perIssuer: Int = 32
    private static let perHangingIssuer: Int = 2
    private static let perProvider: Int = 512
    /// A little less than the shortest time that a provider gets to answer.
    private static let hangsAfter: Duration = .seconds(9)
    /// Longer than the longest.
    private static let hangIsRememberedFor: Duration = .minutes(5)

    private let issuers: Quota = Quota()
    private let providers: Quota = Quota()
    private let lastHangs: Mutex<[String: ContinuousClock.Instant]> = Mutex([:])
    private let now: @Sendable () -> ContinuousClock.Instant

    init(now: @escaping @Sendable () -> ContinuousClock.Instant = { .now }) { self.now = now }

    var busyIssuers: [String] {
        issuers.names(reaching: Self.perHangingIssuer).filter { issuers.amount(of: $0) >= limit(of: $0) }
    }

    /// Such an issuer probably has more waiting, and will soon have room for it.
    var hasIssuerAtFullLoad: Bool { !issuers.names(reaching: Self.perIssuer).isEmpty }

    /// How many grants are worth asking the store for.
    func room(at provider: String) -> Int { min(Self.perProvider - providers.amount(of: provider), Self.perIssuer) }

    func take(provider: String, issuer: String) -> Slot? {
        guard let ofIssuer = issuers.takeOne(of: issuer, limit: limit(of: issuer)),
            let ofProvider = providers.takeOne(of: provider, limit: Self.perProvider)
        else { return nil }
        let start = now()
        return Slot(shares: [ofIssuer, ofProvider]) { self.noteEnd(ofCallTo: issuer, begunAt: start, hasFailed: $0) }
    }

    private func limit(of issuer: String) -> Int {
        let isHanging = lastHangs.withLock { $0[issuer] }.map { now() - $0 < Self.hangIsRememberedFor } ?? false
        return isHanging ? Self.perHangingIssuer : Self.perIssuer
    }

    private func noteEnd(ofCallTo issuer: String, begunAt start: ContinuousClock.Instant, hasFailed: Bool) {
        let end = now()
        let hasHung = hasFailed && end - start >= Self.hangsAfter
        lastHangs.withLock { hangs in
            if hasHung { hangs = hangs.filter { end - $0.value < Self.hangIsRememberedFor } }
            hangs[issuer] = hasHung ? end : nil
        }
    }
}
