import KedgeCore
import KedgeSessions

/// What really happened to one sign-in, and to its grant.
final class SessionFacts: GrantFacts, @unchecked Sendable {
    let app: App
    /// Whose the identity was when the session began.
    var user: UserID

    var createdAt: Timestamp = Scheduler.epoch
    var wasAdopted: Bool = false
    var isRedeemed: Bool = false
    /// A thief has used it in a way that may rightly end it, now or at the owner's next refresh.
    var isCompromised: Bool = false
    /// Of the ID that its device holds now.
    var heldGeneration: UInt32 = 1
    /// When each generation, from the first, was first issued.
    var issuedAt: [UInt32: Timestamp] = [:]
    /// The last use that Kedge has accepted and had time to write.
    var lastWrittenUse: Timestamp = Scheduler.epoch
    /// The last request that Kedge might have counted as a use.
    var lastPossibleUse: Timestamp = Scheduler.epoch

    init(name: String, identity: IdentityID, app: App) {
        self.app = app
        user = UserID(identity.description)
        super.init(name: name, identity: identity)
    }

    var hash: SessionHash? { id?.session }

    /// At most two generations are live, so one has retired by the time that the next but one is issued.
    func retirement(of generation: UInt32) -> Timestamp? { issuedAt[generation + 2] }

    func mustHaveExpired(by time: Timestamp) -> Bool {
        time >= min(createdAt + App.maxTTL, lastPossibleUse + App.idleTTL)
    }

    /// Why it may have ended by itself. One use is written in each hundredth of `idleTtl`.
    func expiry(by time: Timestamp) -> Incident? {
        if app.usesCode, !isRedeemed, time >= createdAt + .seconds(60) { return .endedUnredeemed }
        if time >= createdAt + App.maxTTL { return .endedAtMaxAge }
        return time >= lastWrittenUse + App.idleTTL - App.idleTTL / 100 ? .endedIdle : nil
    }
}
