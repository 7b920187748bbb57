import KedgeCore

/// Builds one node's services and wires them together. Only the code that assembles a program holds this; each part
/// is handed the services that it uses.
package struct Services: Sendable {
    package let rules: Reloadable<SessionRules>
    package let cacheSizes: CacheSizes
    package let sessionTokens: SessionTokenOpener
    package let sessions: SessionService
    package let watcher: SessionWatcher
    package let creator: SessionCreator
    package let deferredSignIns: DeferredSignIns
    package let emailCodes: EmailCodes
    package let passkeys: PasskeyService
    package let grants: GrantKeeper
    package let users: UserService
    package let links: LinkService
    package let singleUse: SingleUseValues
    package let seen: SeenNames
    package let counters: any CounterStore
    package let audit: AuditLog
    package let maintenance: Maintenance

    /// - Parameter renewalExecutor: Where leases are renewed. It must not be one that serves requests or runs `tasks`.
    package init(
        store: any Store, rules initialRules: SessionRules, clock: any TimeSource, tasks: BackgroundTasks,
        renewalExecutor: any TaskExecutor = globalConcurrentExecutor, log: Logger, metrics: Metrics
    ) {
        rules = Reloadable(initialRules)
        cacheSizes = initialRules.cacheSizes
        audit = AuditLog(log: log, rules: rules, metrics: metrics)
        counters = store
        seen = SeenNames(store: store, clock: clock)
        singleUse = SingleUseValues(store: store, rules: rules, clock: clock)
        sessionTokens = SessionTokenOpener(cluster: store, rules: rules, clock: clock, tasks: tasks)

        let cache = SessionCache(store: store, clock: clock, budget: cacheSizes.sessions, metrics: metrics)
        let changes = ChangePublisher(store: store, cache: cache, audit: audit)
        let worker = GrantWorker(
            store: store, rules: rules, refusals: RefusalJudge(seen: seen, clock: clock, tasks: tasks),
            profiles: ProfileUpdater(
                users: store, grants: store, rules: rules, changes: changes, clock: clock, tasks: tasks),
            changes: changes, clock: clock, log: log, metrics: metrics)
        let leases = GrantLeases(store: store, seen: seen, clock: clock, renewalExecutor: renewalExecutor)
        grants = GrantKeeper(
            store: store, rules: rules, leases: leases, worker: worker, cache: cache, clock: clock, tasks: tasks)

        let uses = UseRecorder(store: store, cache: cache, urgentWrites: OptionalWrites(tasks: tasks, clock: clock))
        sessions = SessionService(
            store: store, rules: rules, uses: uses, grants: grants,
            retirements: OptionalWrites(tasks: tasks, clock: clock), changes: changes, clock: clock, log: log)
        watcher = SessionWatcher(clock: clock)

        let admission = Admission(store: store, rules: rules, changes: changes, clock: clock)
        creator = SessionCreator(store: store, admission: admission, rules: rules, changes: changes, clock: clock)
        deferredSignIns = DeferredSignIns(
            values: singleUse, store: store, admission: admission, creator: creator, rules: rules, clock: clock)
        emailCodes = EmailCodes(values: singleUse, counters: store, users: store, clock: clock)
        passkeys = PasskeyService(store: store, changes: changes, clock: clock)
        users = UserService(store: store, changes: changes, clock: clock)
        links = LinkService(
            users: store, grants: store, admission: admission, rules: rules, changes: changes, clock: clock)
        maintenance = Maintenance(
            store: store, rules: rules, sessions: sessions, watcher: watcher, grants: grants, clock: clock, log: log)

        metrics.gauge("kedge_store_writable", help: "1 if the store took this node's last heartbeat.") {
            [maintenance] in maintenance.isStoreWritable ? 1 : 0
        }
    }
}
