import KedgeCore
import KedgeSessions

/// Kedge's real session rules, wired as in the server, with the background jobs that a node runs.
final class SimulatedNode: @unchecked Sendable {
    private static let policies: [String: SessionPolicy] = App.policies(grace: App.grace)

    let process: NodeProcess
    let services: Services
    private(set) var keyStage: KeyStages.Stage
    /// Sessions that this node has ended, which it must refuse at once.
    var ended: [SessionFacts] = []
    private var isFollowingChanges: Bool = false
    private var unwrittenUses: [(session: SessionFacts, at: Timestamp)] = []

    var history: History { process.history }
    var maintenance: Maintenance { services.maintenance }

    init(_ history: History, slot: Int) {
        process = NodeProcess(history, slot: slot)
        keyStage = history.keyOperator.stage
        let store = NodeStore(process: process)
        services = Services(
            store: history.sabotage == .lease ? LeaselessStore(base: store) : store, rules: Self.rules(for: process),
            clock: process, tasks: BackgroundTasks(executor: history.scheduler), renewalExecutor: history.scheduler,
            log: Logger(level: .info, format: .text, clock: process, sink: history.isTracing ? history : nil),
            metrics: Metrics())
    }

    func crash(afterSteps steps: Int) { if process.isAlive { process.stepsUntilCrash = steps } }

    func reloadKeys() {
        keyStage = history.keyOperator.stage
        services.rules.current = Self.rules(for: process)
        history.note("\(process.name) reloads: \(keyStage)")
    }

    /// A scene's worth of background jobs. Running them through the hours between scenes would find nothing to do.
    func doJobs() async {
        let dice = history.dice
        guard !isFollowingChanges else { return }
        isFollowingChanges = true
        defer { isFollowingChanges = false }
        for _ in 0..<dice.roll(1...4) {
            _ = try? await maintenance.perform(.followChanges)
            let onGrants: [Maintenance.Job] = [.refreshGrants, .revokeGrants]
            for job in dice.pick([[], [], [], onGrants, onGrants, [.sweep]]) ?? [] {
                history.scheduler.start { _ = try? await self.maintenance.perform(job) }
            }
            await history.scheduler.pause(dice.span(.milliseconds(100) ... .milliseconds(700)))
        }
    }

    /// Writes the use within a second, or keeps trying. Only then does the referee hold Kedge to it.
    func noteUse(of session: SessionFacts, at time: Timestamp) {
        unwrittenUses.append((session, time))
        guard unwrittenUses.count == 1 else { return }
        history.scheduler.start { [self] in
            while !unwrittenUses.isEmpty, (try? await process.sleep(for: .seconds(1))) != nil {
                let written = unwrittenUses
                guard (try? await maintenance.perform(.recordUses)) != nil else { continue }
                for (session, time) in written { session.lastWrittenUse = max(session.lastWrittenUse, time) }
                unwrittenUses.removeFirst(written.count)
            }
        }
    }

    private static func rules(for process: NodeProcess) -> SessionRules {
        SessionRules(
            keys: process.history.keyOperator.ring,
            policies: process.history.sabotage == .grace ? App.policies(grace: .zero) : policies,
            providers: [ProviderClient(process: process), Visitor.provider], sessionsPerUser: nil)
    }
}
