import KedgeCore
import KedgeSessions
import Synchronization

package struct EventSettings: Sendable {
    package var keep: Duration = .days(90)
    package var webhooks: [Webhook] = []

    package init() {}
}

/// Keeps the webhooks subscribed, measures their backlogs, counts events, and removes what is too old to keep.
package final class EventUpkeep: Sendable {
    /// A webhook that no node's config has had for this long is gone, and its queue with it.
    private static let subscriptionLifetime: Duration = .days(3)
    /// How long after its time an event may still appear, from a slow transaction or a node whose clock is behind.
    private static let latestCommit: Duration = .minutes(10)

    private let store: any EventStore & DeliveryStore & StatisticsStore
    private let settings: Reloadable<EventSettings>
    private let clock: any TimeSource
    private let log: Logger
    private let metrics: Metrics
    private let backlogs: Mutex<[String: Backlog]> = Mutex([:])

    package init(
        store: any EventStore & DeliveryStore & StatisticsStore, settings: Reloadable<EventSettings>,
        clock: any TimeSource, log: Logger, metrics: Metrics
    ) {
        self.store = store
        self.settings = settings
        self.clock = clock
        self.log = log
        self.metrics = metrics
    }

    /// Must succeed before a config with these webhooks is served, or its first events would not be queued.
    package func subscribe(_ webhooks: [Webhook]) async throws {
        // Webhooks that begin together are of one age, so none of them inherits from another.
        let now = clock.now
        for webhook in webhooks {
            try await store.subscribe(webhook: webhook.id, to: webhook.kinds, isRenewal: false, now: now)
            addGauges(for: webhook.id)
        }
    }

    /// Runs until it is cancelled.
    package func run() async {
        async let measuring: Void = PeriodicJob(name: "measureWebhooks", interval: .seconds(5), clock: clock, log: log)
            .run(measure)
        await PeriodicJob(name: "sweepEvents", interval: .minutes(1), clock: clock, log: log).run(sweep)
        await measuring
    }

    private func measure() async throws -> Bool {
        let mayHaveMore = try await store.summarizeBacklogs()
        var measured: [String: Backlog] = [:]
        for webhook in settings.current.webhooks { measured[webhook.id] = try await store.backlog(of: webhook.id) }
        backlogs.withLock { $0 = measured }
        return mayHaveMore
    }

    private func sweep() async throws -> Bool {
        let settings = settings.current
        for webhook in settings.webhooks {
            try await store.subscribe(webhook: webhook.id, to: webhook.kinds, isRenewal: true, now: clock.now)
        }
        let now = try clock.settledTime()
        try await store.deleteSubscriptions(unrenewedSince: now - Self.subscriptionLifetime)
        try await store.deleteEvents(upTo: now - settings.keep)
        try await store.summarizeEvents(before: now - Self.latestCommit)
        return false
    }

    private func addGauges(for id: String) {
        func gauge(_ name: String, help: String, _ read: @escaping @Sendable (Backlog) -> Int) {
            metrics.gauge(name, help: help, ["webhook": id]) { [self] in backlogs.withLock { $0[id] }.map(read) ?? 0 }
        }
        gauge("kedge_webhook_backlog", help: "Events that wait to be delivered.", \.pending)
        gauge("kedge_webhook_failed", help: "Events that were given up, and can be resent.", \.failed)
        gauge("kedge_webhook_backlog_seconds", help: "How long the oldest has waited.") { [clock] backlog in
            backlog.oldest.map { Int(clamping: (clock.now - $0).wholeSeconds) } ?? 0
        }
    }
}
