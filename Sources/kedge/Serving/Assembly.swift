import FoundationEssentials
import KedgeAdmin
import KedgeCore
import KedgeMail
import KedgeProviders
import KedgeServer
import KedgeSessions
import KedgeStorage
import KedgeTransport

extension SpoolFile: Spool {}

/// What one reading of the config and the keys is made into. A reload makes another.
struct Assembly {
    let config: Config
    let providers: [any IdentityProvider]
    let rules: SessionRules
    let mailTransport: (any MailTransport)?

    /// - Parameter running: On a reload, the settings that the process was started with.
    init(_ config: Config, keys: KeyRing, bound: [IssuerBinding], context: ProviderContext, running: Startup? = nil)
        throws
    {
        self.config = config
        mailTransport = try config.mailTransport(context: context)
        providers = config.providers.map {
            $0.provider(bound: bound, publicURL: config.server.publicURL, keys: keys, context: context)
        }
        let policies =
            config.server.apps.map { ($0.id, $0.policy) } + [(Session.browserApp, config.server.browserPolicy)]
        rules = SessionRules(
            keys: keys, policies: Dictionary(uniqueKeysWithValues: policies),
            providers: providers,
            sessionsPerUser: config.server.limits.sessionsPerUser, cacheSizes: (running ?? config.startup).cacheSizes)
    }

    /// Throws unless the config and its keys suit the store. It writes nothing.
    init(_ config: Config, for store: any Store, context: ProviderContext, now: Timestamp, running: Startup? = nil)
        async throws
    {
        let keys = try await config.keys.ring(for: store, now: now)
        try await config.requireFit(with: store, now: now)
        try self.init(config, keys: keys, bound: await store.issuerBindings(), context: context, running: running)
    }

    func runtime(store: any PersistentStore, context: ProviderContext, log: Logger) -> Runtime {
        let metrics = Metrics()
        let services = Services(
            store: store, rules: rules, clock: context.clock, tasks: context.tasks, log: log, metrics: metrics)
        let folder = ProcessInfo.processInfo.environment["TMPDIR"]?.nonEmpty ?? "/tmp"
        return Runtime(services: services, store: store, context: context, log: log, metrics: metrics) {
            try await SpoolFile(directory: folder)
        }
    }

    func application(on runtime: Runtime, with admin: Admin) throws -> Application {
        do {
            return try Application(settings: config.server, providers: providers, keys: rules.keys, runtime: runtime) {
                try admin.addRoutes(to: &$0, $1, jobs: $2, webhooks: config.events.webhooks)
            }
        } catch let error as Application.Invalid {
            throw Misuse(error.description)
        }
    }
}

extension Config {
    /// Nil without an email provider.
    func mailTransport(context: ProviderContext) throws -> (any MailTransport)? {
        for case .email(let settings) in providers { return try settings.transport(for: self, context: context) }
        return nil
    }
}

extension ProviderContext {
    init(_ startup: Startup, loops: EventLoopGroup, clock: any TimeSource = processClock()) throws {
        do {
            self.init(
                http: try CurlClient(loops: loops, policy: startup.outbound), dns: SystemTXTResolver(),
                clock: clock, tasks: BackgroundTasks(executor: ThreadExecutor(name: "kedge.background")))
        } catch {
            throw Misuse("outbound.caFile is wrong. \(error)")
        }
    }
}

extension Startup {
    func logger(writingTo sink: any LogSink) -> Logger {
        Logger(level: logLevel, format: logFormat, clock: processClock(), sink: sink)
    }

    var sqlitePath: String? { if case .sqlite(let path) = database { path } else { nil } }
}

extension DatabaseLocation {
    /// For commands, which must not make a new database out of a mistyped path.
    func openExisting() async throws -> any PersistentStore {
        if case .sqlite(let path) = self, !Files.exists(path) {
            throw Failure("There is no database at \(path). Pass the --config that the server runs with.")
        }
        // Migrating here would put a running older Kedge out of service.
        guard let inspected = try await Storage.inspect(self) else {
            throw Failure("The database is empty or has an older format. Start `kedge serve` on it first.")
        }
        await inspected.close()
        let store = try await Storage.open(self)
        do { _ = try await store.settledTime() } catch let doubt as ClockInDoubt { throw Failure(doubt.description) }
        return store
    }
}

extension PersistentStore {
    /// What a command may take the time to be.
    func settledTime() async throws -> Timestamp {
        try await GuardedClock(processClock(), store: self, log: .silent).settledTime()
    }

    func liveNodes() async throws -> [Node] { try await nodes(seenSince: processClock().now - Maintenance.nodeSilence) }
}
