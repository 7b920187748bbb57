import KedgeCore
import KedgeSessions

/// The plot of a history: scenes of a few seconds, in which things happen at once, with jumps in time between them.
struct Script {
    private let history: History
    private let devices: [Device]
    /// Whether people link, merge, connect, unlink and delete, and the operator bans and merges.
    private let changesAccounts: Bool
    private let thiefRate: Int
    private let outageRate: Int
    private let crashRate: Int

    private var dice: Dice { history.dice }
    private var scheduler: Scheduler { history.scheduler }

    init(_ history: History) {
        self.history = history
        // Most races are over one session, so most histories are small, and many can be run.
        let isCrowded = history.dice.chance(percent: 5)
        let everyone: [IdentityID] = ["alice", "alice", "bob", "alice", "bob", "carol"]
        let users = everyone.prefix(isCrowded ? history.dice.roll(2...6) : 1)
        changesAccounts = history.sideStory == nil && history.dice.chance(percent: 12)
        let cast: [[IdentityID]] =
            changesAccounts ? [["alice"], ["did:bob", "work"], AccountHolder.identities] : users.map { [$0] }
        devices = (history.sideStory == nil ? cast : []).enumerated().map {
            Device(history, name: "phone\($0.offset)", identities: $0.element)
        }
        thiefRate = history.faultRate(upTo: 40)
        outageRate = history.faultRate(upTo: 30)
        crashRate = history.faultRate(upTo: 30)
    }

    func play() async {
        for _ in 0..<dice.roll(changesAccounts || history.sideStory != nil || dice.chance(percent: 12) ? 5...9 : 2...3)
        where !history.isOver {
            beginScene()
            await scheduler.pause(gap())
        }
        await settle()
    }

    private func beginScene() {
        history.note("scene")
        if history.strikes(outageRate) { sometime { [history] in history.database.beginOutage() } }
        if history.strikes(crashRate) { dice.pick(history.nodes)?.crash(afterSteps: dice.roll(1...20)) }
        // Retiring a session key would rightly end its sessions.
        if history.sideStory == nil { history.keyOperator.act() }
        if let story = history.sideStory { for _ in 0..<dice.roll(3...8) { sometime { story.act() } } }
        for node in history.nodes { scheduler.start { await node.doJobs() } }
        if changesAccounts { changeAccounts() }
        for device in devices {
            guard device.isSignedIn else {
                scheduler.start { await device.signIn() }
                continue
            }
            guard dice.chance(percent: 75) else { continue }
            for _ in 0..<dice.roll(1...3) { sometime { await device.act() } }
            // Few sessions get as far as having a retired ID, so those are robbed more often.
            let hasRetiredID = device.pastIDs.contains { $0.generation > 2 }
            if history.strikes(hasRetiredID ? 50 : thiefRate) { sometime { await Thief(robbing: device)?.act() } }
        }
    }

    private func changeAccounts() {
        let held = devices.compactMap(\.ids)
        for ids in held {
            let holder = AccountHolder(
                history: history, ids: ids, strangers: held.filter { $0.session !== ids.session })
            for _ in 0..<dice.roll(0...3) { sometime { holder.act() } }
        }
        guard let node = dice.pick(history.nodes), let identity = dice.pick(AccountHolder.identities) else { return }
        if dice.chance(percent: 12) { sometime { await node.ban(identity) } }
        if dice.chance(percent: 50) { sometime { await node.unban(identity) } }
        guard dice.chance(percent: 15), let other = dice.pick(AccountHolder.identities),
            let second = dice.pick(history.nodes)
        else { return }
        let isMutual = dice.chance(percent: 50)
        sometime { await node.merge(ownerOf: identity, intoOwnerOf: other, opposedAt: isMutual ? second : nil) }
    }

    private func sometime(_ action: @escaping @Sendable () async -> Void) {
        scheduler.start(after: dice.span(.zero ... .milliseconds(dice.chance(percent: 50) ? 30 : 1500)), action)
    }

    /// Aimed at the moments when rules change their answer.
    private func gap() -> Duration {
        // Leases are contested as an outage ends.
        if let end = history.database.outageEnd, end > history.now, dice.chance(percent: 70) {
            return max(.seconds(1), end - history.now + dice.span(.seconds(-7) ... .seconds(1)))
        }
        return switch dice.roll(1...20) {
        case 1...3: dice.span(.milliseconds(500) ... .seconds(3))
        case 4...6: dice.span(.seconds(10)...App.grace)
        case 7...11: dice.span(App.grace - .seconds(2)...App.grace + .minutes(2))
        case 12...17: SimulatedProvider.tokenLifetime + dice.span(.minutes(-2) ... .minutes(5))
        case 18...19: dice.span(App.idleTTL / 3...App.idleTTL)
        default: App.idleTTL + dice.span(.seconds(-3) ... .seconds(3))
        }
    }

    /// Stops the faults and lets what is under way arrive. Then every device must work, and nothing be left over.
    private func settle() async {
        history.hasFaults = false
        await scheduler.pause(App.grace)
        history.note("the faults have stopped")
        for device in devices { await device.proveSignedIn() }
        for _ in 0..<3 where history.database.tables.grants.contains(where: { !$0.grant.isInUse }) {
            await scheduler.pause(.minutes(15))
            _ = try? await history.nodes[0].maintenance.perform(.revokeGrants)
            await scheduler.pause(.minutes(1))
        }
        history.referee.checkRevocations()
    }
}
