import KedgeCore
import KedgeSessions

/// A provider whose refresh tokens are single-use, and which destroys a grant when it sees one twice.
final class SimulatedProvider {
    /// The provider's side of one grant. Its tokens are numbered.
    struct Account {
        var token: Int = 1
        var isAlive: Bool = true
        /// Who was sent the current token. Nil if that reply was lost.
        var recipient: NodeProcess?
        /// Why the grant died, where Kedge could not have prevented it.
        var excuse: Incident?
        var hasRefused: Bool = false
        var wasRevoked: Bool = false
    }

    private struct Away: Error {}

    static let name: String = "provider"
    static let tokenLifetime: Duration = .hours(1)

    private unowned let history: History
    private let downRate: Int
    private let slowRate: Int
    private let lossRate: Int
    /// How often a refresh meets a crash or an outage at the worst moment, just as the provider commits.
    private let ambushRate: Int

    init(_ history: History) {
        self.history = history
        downRate = history.faultRate(upTo: 40)
        slowRate = history.faultRate(upTo: 40)
        lossRate = history.faultRate(upTo: 8)
        ambushRate = history.faultRate(upTo: 30)
    }

    /// The person has consented. Now and then they have changed their name.
    func verify(_ facts: GrantFacts) -> Authentication {
        let grant = Grant(
            tokens: currentTokens(of: facts), subject: facts.identity.description, issuer: Self.name, clientID: "kedge",
            clientKeyID: nil, dpopKey: nil, pds: nil)
        let profile = Profile(
            handle: facts.identity.description, displayName: history.dice.chance(percent: 20) ? "New" : "Old")
        let identity = VerifiedIdentity(provider: Self.name, id: facts.identity, profile: profile)
        return Authentication(identity: identity, method: .redirect, grant: grant)
    }

    func withdrawConsent(for facts: GrantFacts) {
        guard facts.account.isAlive else { return }
        history.note("\(facts.identity) revokes the grant of \(facts.name) at the provider")
        facts.account.isAlive = false
        facts.account.excuse = .endedAtProvider
    }

    /// Why Kedge cannot have the current token, if it is not to blame.
    func lossOfCurrentToken(of facts: GrantFacts) -> Incident? {
        guard facts.storedVersion < facts.account.token else { return nil }
        guard let recipient = facts.account.recipient else { return .endedByLostProviderReply }
        return recipient.hasCrashed ? .endedByCrashHoldingReply : nil
    }

    fileprivate func refresh(_ grant: Grant, from process: NodeProcess) async throws -> Renewal {
        let (facts, token) = try await receive(grant, from: process)
        if facts.account.isAlive, token != facts.account.token {
            facts.account.isAlive = false
            facts.account.excuse = lossOfCurrentToken(of: facts)
            if facts.account.excuse == nil {
                history.fail(.spendsOnce, "\(process.name) replayed token \(token) of \(facts.name)")
            }
        }
        guard facts.account.isAlive else {
            facts.account.hasRefused = true
            throw GrantRefusal.refused("invalid_grant")
        }
        let isLost = history.strikes(lossRate)
        facts.account.token += 1
        facts.account.recipient = isLost ? nil : process
        history.count(.grantRefreshed, "\(facts.name) to token \(token + 1) for \(process.name)")
        if isLost { history.count(.providerReplyLost) }
        var renewed = grant
        renewed.tokens = currentTokens(of: facts)
        if history.strikes(ambushRate) { ambush(process) }
        await history.scheduler.pause(delay(upTo: .seconds(12)))
        try process.step()
        if isLost { throw Away() }
        return Renewal(grant: renewed)
    }

    /// Only the current token revokes.
    fileprivate func revoke(_ grant: Grant, from process: NodeProcess) async throws {
        let (facts, token) = try await receive(grant, from: process)
        if !facts.mayBeRevoked(at: history.now) {
            history.fail(.revokesGrants, "the grant of the live \(facts.name) was revoked")
        }
        if facts.account.isAlive, token == facts.account.token {
            facts.account.isAlive = false
            facts.account.wasRevoked = true
            history.count(.grantRevoked, facts.name)
        }
        try process.step()
        if history.strikes(lossRate) { throw Away() }
    }

    private func receive(_ grant: Grant, from process: NodeProcess) async throws -> (GrantFacts, token: Int) {
        try process.step()
        await history.scheduler.pause(delay(upTo: .seconds(3)))
        guard let facts = history.referee.grant(named: grant.tokens.scope),
            let token = grant.tokens.refresh.flatMap({ Int($0.reveal()) })
        else {
            throw GrantRefusal.refused("invalid_request")
        }
        guard history.strikes(downRate) else { return (facts, token) }
        history.count(.providerDown, "for \(process.name)")
        throw Away()
    }

    private func ambush(_ process: NodeProcess) {
        if history.dice.chance(percent: 20), process.isAlive {
            process.stepsUntilCrash = history.dice.roll(1...4)
        } else {
            history.database.beginOutage()
        }
    }

    private func delay(upTo longest: Duration) -> Duration {
        guard history.strikes(slowRate) else { return .milliseconds(history.dice.roll(5...150)) }
        history.count(.providerSlow)
        return history.dice.span(.milliseconds(500)...longest)
    }

    private func currentTokens(of facts: GrantFacts) -> Grant.Tokens {
        Grant.Tokens(
            access: Secret("access"), refresh: Secret("\(facts.account.token)"), scope: facts.name,
            issuedAt: history.now,
            expiresAt: history.now + Self.tokenLifetime, keepAliveAt: history.now + App.idleTTL / 2)
    }
}

/// One node's connection to the provider.
struct ProviderClient: GrantProvider {
    let process: NodeProcess
    let policy: ProviderPolicy = ProviderPolicy()

    var id: String { SimulatedProvider.name }
    var name: String { id }

    func couldHave(identityID: IdentityID) -> Bool { true }

    func refresh(_ grant: Grant, beforeSpending: @Sendable () async throws -> Void) async throws -> Renewal {
        try await beforeSpending()
        return try await process.history.provider.refresh(grant, from: process)
    }

    func revoke(_ grant: Grant) async throws { try await process.history.provider.revoke(grant, from: process) }
}
