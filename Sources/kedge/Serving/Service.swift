import KedgeAdmin
import KedgeCore
import KedgeHTTP
import KedgeProviders
import KedgeServer
import KedgeSessions
import KedgeStorage
import KedgeTransport
import KedgeWebhooks

/// A running Kedge: its start, its reloads and its end.
final class Service: Sendable {
    private static let shutdownLimit: Duration = .seconds(15)
    /// A refresh that begins later than this into a shutdown might not be over by its end.
    private static let lastCallForRefreshes: Duration = .seconds(5)
    /// For the last writes. A database that is frozen may hold a connection for much longer.
    private static let closingLimit: Duration = .seconds(5)
    /// A database that starts beside Kedge may need a moment.
    private static let databaseTimeout: Duration = .seconds(30)

    private let configFile: String?
    private let startup: Startup
    private let store: any PersistentStore
    private let clock: GuardedClock
    private let runtime: Runtime
    private let adminRoutes: Admin
    private let eventSettings: Reloadable<EventSettings>
    private let eventUpkeep: EventUpkeep
    private let auditRelay: AuditRelay
    private let drain: Reloadable<Duration>
    private let dispatcher: RequestDispatcher
    private let servers: [HTTPServer]

    private var log: Logger { runtime.log }
    private var maintenance: Maintenance { runtime.services.maintenance }

    static func run(configFile: String?) async throws {
        raiseOpenFileLimit()
        let config = try Config(file: configFile)
        // Before any migration, so that the release that was running can still go on.
        try config.keys.requirePrivate()
        let startup = config.startup
        let sink = StandardErrorSink()
        defer { sink.flush(within: .seconds(1)) }
        let log = startup.logger(writingTo: sink)
        let store = try await openStore(startup, log: log)
        let signals = Signal.watch()
        let service = try await Service(configFile: configFile, startup: startup, store: store, log: log)
        service.runtime.metrics.gauge("kedge_dropped_log_lines", help: "Lines lost to a blocked log.") {
            sink.droppedLines
        }
        let jobs = Task { await service.runPeriodicJobs() }
        // A reload may wait for the database, and must not keep the next signal waiting.
        let (reloads, requests) = AsyncStream<Void>.makeStream(bufferingPolicy: .bufferingNewest(1))
        Task { for await _ in reloads { await service.reload() } }
        for await signal in signals {
            guard signal == .hangUp else { break }
            requests.yield()
        }
        await service.stop(jobs: jobs)
    }

    private static func openStore(_ startup: Startup, log: Logger) async throws -> any PersistentStore {
        if startup.sqlitePath != nil { try Files.makeFolder(startup.dataFolder) }
        let deadline = ContinuousClock.now + databaseTimeout
        while true {
            do {
                return try await Storage.open(startup.database, log: log)
            } catch let error as StoreUnavailable where ContinuousClock.now < deadline {
                log.warning("waiting_for_database", ["database": "\(startup.database)", "cause": "\(error)"])
                try await Task.sleep(for: .seconds(1))
            }
        }
    }

    private init(configFile: String?, startup: Startup, store: any PersistentStore, log: Logger) async throws {
        let sockets = try startup.listeningSockets()
        let config = try Config(file: configFile, bound: sockets[0].address)
        let loops = try EventLoopGroup(threads: startup.threads)
        clock = try await GuardedClock(processClock(), store: store, log: log)
        let context = try ProviderContext(startup, loops: loops, clock: clock)
        let now = clock.timeOfLiveSessions
        // Nodes that share PostgreSQL do not share a disk, so each would make different keys.
        if startup.sqlitePath != nil { try await config.keys.createIfMissing(for: store, now: now) }
        let assembly = try await Assembly(config, for: store, context: context, now: now)
        let runtime = assembly.runtime(store: store, context: context, log: log)
        let adminRoutes = Admin(history: store, clock: context.clock)
        let application = try assembly.application(on: runtime, with: adminRoutes)
        runtime.mailer.transport.current = assembly.mailTransport
        let dispatcher = RequestDispatcher(application)
        try await config.bindIssuers(in: store)
        drain = Reloadable(config.drain)
        eventSettings = Reloadable(config.events)
        eventUpkeep = EventUpkeep(
            store: store, settings: eventSettings, clock: context.clock, log: log, metrics: runtime.metrics)
        try await eventUpkeep.subscribe(config.events.webhooks)
        auditRelay = AuditRelay(store: store, audit: runtime.services.audit, clock: context.clock, log: log)
        // Other nodes must know this one's keys before it seals anything with them.
        try await runtime.services.maintenance.perform(.announce)

        var limits = ServerLimits()
        limits.connections = startup.connections ?? .max
        servers = try sockets.enumerated().map { index, socket in
            try HTTPServer(
                socket: socket, loops: loops, limits: limits, onRefusal: log.record,
                handler: { await dispatcher.respond(to: $0, asAdmin: index > 0) })
        }
        self.configFile = configFile
        self.startup = startup
        self.store = store
        self.runtime = runtime
        self.adminRoutes = adminRoutes
        self.dispatcher = dispatcher
        runtime.metrics.gauge("kedge_connections", help: "Open connections.") { [servers] in
            servers.reduce(0) { $0 + $1.openConnections }
        }
        let listen = sockets[0].address.description
        let admin = sockets.dropFirst().first?.address.description
        log.info(
            "started",
            [
                "version": Main.version, "listen": listen, "admin": admin, "url": config.server.publicURL.origin,
                "database": "\(startup.database)",
            ])
        Console.say(
            "Kedge serves \(config.server.publicURL) on \(listen)" + (admin.map { " and admin on \($0)" } ?? ""))
    }

    private func runPeriodicJobs() async {
        let sender = WebhookSender(
            store: store, settings: eventSettings, http: runtime.context.http, clock: runtime.context.clock, log: log,
            metrics: runtime.metrics)
        await withDiscardingTaskGroup { group in
            group.addTask { await self.clock.run() }
            group.addTask { await self.maintenance.run() }
            group.addTask { await self.eventUpkeep.run() }
            group.addTask { await self.auditRelay.run() }
            group.addTask { await sender.run() }
            group.addTask { await self.runtime.mailer.run() }
        }
    }

    /// Nothing changes unless all of the new config is right.
    private func reload() async {
        do {
            let config = try Config(file: configFile, bound: servers[0].address)
            let assembly = try await Assembly(
                config, for: store, context: runtime.context, now: clock.timeOfLiveSessions, running: startup)
            let application = try assembly.application(on: runtime, with: adminRoutes)
            do {
                try await eventUpkeep.subscribe(config.events.webhooks)
                // Last of what can fail, or the old config could go on under the new one's issuers.
                try await config.bindIssuers(in: store)
            } catch {
                try? await eventUpkeep.subscribe(eventSettings.current.webhooks)
                throw error
            }
            runtime.services.rules.current = assembly.rules
            runtime.mailer.transport.current = assembly.mailTransport
            eventSettings.current = config.events
            drain.current = config.drain
            dispatcher.replaceApplication(with: application)
            _ = try? await maintenance.perform(.announce)
            let ignored = config.startup.keysThatDiffer(from: startup)
            if !ignored.isEmpty { log.warning("restart_needed", ["keys": ignored.joined(separator: ",")]) }
            log.info("reloaded")
        } catch {
            log.error("reload_failed", ["cause": "\(error)"])
        }
    }

    private func stop(jobs: Task<Void, Never>) async {
        log.info("stopping")
        runtime.readiness.beginDraining()
        try? await runtime.context.clock.sleep(for: drain.current)
        dispatcher.beginStopping()
        runtime.streams.stop()

        let clock = SystemClock()
        let deadline = ContinuousClock.now + Self.shutdownLimit
        let tasks = runtime.context.tasks
        let lastCall = Task {
            let isLate = (try? await runtime.context.clock.sleep(for: Self.lastCallForRefreshes)) != nil
            runtime.services.grants.stopTakingWork()
            if isLate { log.info("last_call") }
        }
        // The ports stay open while there is work to wait for, so that a load balancer sees the 503 of `/ready`.
        // They close at the last call, or one slow request would leave those that come after it no time to finish.
        _ = try? await runtime.context.clock.within(Self.lastCallForRefreshes) { [dispatcher] in
            try await dispatcher.waitForEarlierRequests()
            try await tasks.waitUntilIdle()
        }
        await withDiscardingTaskGroup { group in
            for server in servers { group.addTask { await server.drain(within: deadline - .now) } }
        }
        _ = try? await clock.within(deadline - .now) { try await tasks.waitUntilIdle() }
        lastCall.cancel()
        await lastCall.value
        jobs.cancel()
        _ = try? await clock.within(deadline - .now) { try await tasks.waitUntilIdle() }
        await leaveStore()
        log.info("stopped")
    }

    /// A step of the store cannot be cancelled, so one that hangs is left behind for the process's end to cut off.
    private func leaveStore() async {
        let closed = Promise<Void>()
        Task {
            try? await maintenance.leave()
            try? await auditRelay.finish()
            await store.close()
            closed.resolve(.success(()))
        }
        let isClosed = (try? await SystemClock().within(Self.closingLimit) { try await closed.value() }) != nil
        if !isClosed { log.warning("stop_cut_short") }
    }
}
