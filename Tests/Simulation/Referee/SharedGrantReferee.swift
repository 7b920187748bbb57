import KedgeSessions

/// Holds the sessions of one sign-in to what a single session is promised. The provider sees for itself whether a
/// refresh token is spent twice, or a grant is revoked before `endedAt`.
final class SharedGrantReferee {
    var loggedOut: Set<SessionHash> = []
    private unowned let history: History
    private var robbed: Set<GrantID> = []
    private var before: Tables = Tables()

    init(_ history: History) { self.history = history }

    func facts(of hash: SessionHash) -> GrantFacts? {
        let id = before.sessionRow(hash)?.session.grantID
        return history.referee.sessions.first { $0.id != nil && $0.id == id }
    }

    func noteTheft(of hash: SessionHash) { if let id = facts(of: hash)?.id { robbed.insert(id) } }

    func noteRefusal(of hash: SessionHash) {
        if before.sessionRow(hash) != nil { history.fail(.staysSignedIn, "a session that shares a grant was refused") }
    }

    /// Runs after every write.
    func observe(_ tables: Tables) {
        let events = tables.events[before.events.count...]
        for event in events where event.kind == .userCreated { _ = history.referee.noteUser(event.details.user) }
        for grant in tables.grants.map(\.grant) {
            guard let facts = history.referee.grant(named: grant.sealed.scope) else { continue }
            (facts.id, facts.storedVersion) = (grant.id, grant.version)
            let sharing = tables.sessions.map(\.session).filter { $0.grantID == grant.id }
            if grant.isInUse == sharing.isEmpty {
                history.fail(.revokesGrants, "\(facts.name) is \(grant.owner)'s, with \(sharing.count) sessions")
            }
            // The limit is on new sessions. One that only seemed idle, since an outage kept its last use from being
            // written, rightly lives on beside them.
            let hasGrown = sharing.contains { before.sessionRow($0.hash) == nil }
            if hasGrown, sharing.count(where: { $0.expiresAt > history.now }) > Continuation.sessionLimit {
                history.fail(.staysEnded, "\(facts.name) has too many sessions")
            }
            if facts.endedAt != nil, !sharing.isEmpty { history.fail(.staysEnded, "\(facts.name) has a session again") }
            if sharing.isEmpty, facts.endedAt == nil { facts.endedAt = history.now }

            let ended = before.sessions.map(\.session).filter {
                $0.grantID == grant.id && tables.sessionRow($0.hash) == nil
            }
            for session in ended {
                let reason = events.first { $0.details.session == session.hash.description }?.details.reason
                judgeEnd(of: session, for: reason.flatMap(EndReason.init), facts, leaving: sharing)
            }
        }
        for credential in tables.credentials {
            guard case .session(let hash) = credential.holder, tables.sessionRow(hash) == nil else { continue }
            history.fail(.staysEnded, "a restore key has outlived its session")
        }
        before = tables
    }

    private func judgeEnd(of session: Session, for reason: EndReason?, _ facts: GrantFacts, leaving others: [Session]) {
        let (isRightful, endsAll): (Bool, Bool) =
            switch reason {
            case .logout: (loggedOut.contains(session.hash), false)
            case .expired: (session.expiresAt <= history.now, false)
            case .retiredID: (robbed.contains(session.grantID), true)
            case .grantRefused: (facts.account.hasRefused && facts.account.excuse != nil, true)
            default: (false, false)
            }
        if !isRightful { history.fail(.staysSignedIn, "a session of \(facts.name) was ended") }
        if endsAll, !others.isEmpty { history.fail(.staysEnded, "a session of \(facts.name) outlived the others") }
        guard session.signIn != nil else { return }
        if !others.isEmpty, session.firstSession == session.hash { history.count(.grantOutlivedFirstSession) }
        if endsAll { history.count(reason == .retiredID ? .sharersEndedByTheft : .sharersEndedWithGrant) }
    }
}
