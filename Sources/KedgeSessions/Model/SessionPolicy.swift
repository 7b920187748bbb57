import KedgeCore

package struct SessionPolicy: Sendable, Equatable {
    package var idleTTL: Duration = .days(30)
    package var maxTTL: Duration = .days(365)
    package var accessTTL: Duration = .hours(1)
    package var rotates: Bool = true
    package var rotationGrace: Duration = .minutes(5)
    /// A session that has a device key gets access tokens that need its proof.
    package var bindsAccess: Bool = false

    package init() {}

    func expiry(of session: Session, seenAt: Timestamp) -> Timestamp {
        let expiry = min(seenAt + idleTTL, session.createdAt + maxTTL)
        return min(expiry, session.credentials.endsAt ?? expiry)
    }

    /// A shortened lifetime applies at once; a lengthened one from the session's next use.
    func expiry(of session: Session) -> Timestamp {
        // Under a longer lifetime uses were recorded more rarely, and a busy session must not pass for an idle one.
        let unrecorded = Self.useInterval(within: session.storedLifetime) - Self.useInterval(within: idleTTL)
        return min(session.expiresAt, expiry(of: session, seenAt: session.lastSeenAt + max(unrecorded, .zero)))
    }

    /// Whether the session's last use was recorded under a shorter lifetime, which ends it unless another is.
    func lengthens(_ session: Session) -> Bool { session.expiresAt < expiry(of: session, seenAt: session.lastSeenAt) }

    /// How often a use is recorded: once an hour is enough, or once in each hundredth of the time that it buys.
    static func useInterval(within lifetime: Duration) -> Duration {
        lifetime >= .hours(100) ? .hours(1) : lifetime / 100
    }
}
