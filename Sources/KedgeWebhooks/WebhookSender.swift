import KedgeCore
import KedgeHTTP
import KedgeSessions
import Synchronization

/// Works off the queues of deliveries. Every node does; a claim in the store keeps two from sending the same one.
package final class WebhookSender: Sendable {
    /// Each lane has calls of its own, so a new event never waits behind a backlog.
    private enum Lane {
        case new, backlog

        var pollInterval: Duration { self == .new ? .milliseconds(500) : .seconds(1) }
    }

    private struct Receiver {
        var budget: RetryBudget = RetryBudget()
        /// Whether an attempt has failed since its queue was last cleared of what is too old.
        var hasFailed: Bool = false
    }

    private static let callsPerLane: Int = 4
    /// An event that has not had its first attempt by then is part of the backlog.
    private static let newFor: Duration = .minutes(1)
    /// After this, a delivery whose node has vanished is due again.
    private static let claimLifetime: Duration = Webhook.timeout + .seconds(5)
    private static let longestBackoff: Duration = .hours(1)
    private static let retryPeriod: Duration = .days(3)
    private static let batchSize: Int = 1000

    private let store: any DeliveryStore
    private let settings: Reloadable<EventSettings>
    private let http: any HTTPClient
    private let clock: any TimeSource
    private let log: Logger
    private let metrics: Metrics
    private let receivers: Mutex<[String: Receiver]> = Mutex([:])

    package init(
        store: any DeliveryStore, settings: Reloadable<EventSettings>, http: any HTTPClient, clock: any TimeSource,
        log: Logger, metrics: Metrics
    ) {
        self.store = store
        self.settings = settings
        self.http = http
        self.clock = clock
        self.log = log
        self.metrics = metrics
    }

    /// Runs until it is cancelled.
    package func run() async {
        let tending = PeriodicJob(name: "tendWebhookQueues", interval: .seconds(5), clock: clock, log: log)
        await withDiscardingTaskGroup { group in
            group.addTask { await self.run(.new, as: "deliverWebhooks") }
            group.addTask { await self.run(.backlog, as: "retryWebhooks") }
            await tending.run(tendQueues)
        }
    }

    private func run(_ lane: Lane, as name: String) async {
        let job = PeriodicJob(name: name, interval: lane.pollInterval, clock: clock, log: log)
        let calls = Quota()
        await withDiscardingTaskGroup { group in
            await job.run {
                for webhook in settings.current.webhooks {
                    let room = Self.callsPerLane - calls.amount(of: webhook.id)
                    for delivery in try await claim(lane, of: webhook, limit: room) {
                        let call = calls.takeOne(of: webhook.id, limit: nil)
                        group.addTask {
                            await self.deliverAll(lane, of: webhook, startingWith: delivery)
                            withExtendedLifetime(call) {}
                        }
                    }
                }
                return false
            }
        }
    }

    private func claim(_ lane: Lane, of webhook: Webhook, limit: Int) async throws -> [Delivery] {
        let now = clock.now
        let limit = lane == .new ? limit : min(limit, receiver(webhook) { $0.budget.available(at: now) })
        guard limit > 0 else { return [] }
        let deliveries = try await store.claimDeliveries(
            lane == .new ? .untried(since: now - Self.newFor) : .due, to: webhook.id, now: now,
            retryAt: now + Self.claimLifetime, limit: limit)
        if lane == .backlog { receiver(webhook) { $0.budget.spend(deliveries.count) } }
        return deliveries
    }

    /// Goes on without a pause, so that a queue drains at the receiver's own pace.
    private func deliverAll(_ lane: Lane, of webhook: Webhook, startingWith first: Delivery) async {
        var next: (delivery: Delivery, webhook: Webhook)? = (first, webhook)
        while let (delivery, webhook) = next.take() {
            let outcome = await attempt(delivery, to: webhook)
            // If this is lost, the claim lapses and the event is sent again.
            try? await store.settleDelivery(of: delivery.event.id, to: webhook.id, as: outcome)
            guard !Task.isCancelled, let current = settings.current.webhooks.first(where: { $0.id == webhook.id })
            else { return }
            next = try? await claim(lane, of: current, limit: 1).first.map { ($0, current) }
        }
    }

    private func attempt(_ delivery: Delivery, to webhook: Webhook) async -> Delivery.Outcome {
        var payload = EventDocument(delivery.event)
        payload.id = nil
        do {
            try await webhook.post(payload, id: delivery.event.id, using: http, now: clock.now)
            receiver(webhook) { $0.budget.noteSuccess() }
            count("delivered", webhook)
            return .delivered
        } catch is CancellationError {
            return .retry(at: clock.now)
        } catch {
            receiver(webhook) { $0.hasFailed = true }
            count("failed", webhook)
            log.warning(
                "webhook_failed",
                [
                    "webhook": webhook.id, "origin": webhook.url.origin, "id": delivery.event.id,
                    "attempt": "\(delivery.attempts)", "cause": "\(error)",
                ])
            return .retry(at: clock.now + Self.backoff(after: delivery.attempts))
        }
    }

    /// Returns whether more may be waiting.
    private func tendQueues() async throws -> Bool {
        let webhooks = settings.current.webhooks
        var mayHaveMore = try await store.inheritQueues(for: webhooks.map(\.id), now: clock.now)
        for webhook in webhooks {
            // Only a clock that was ahead, and has been put back, leaves a delivery due so late.
            let requeued = try await store.requeueDeliveries(
                to: webhook.id, dueAfter: clock.now + Self.longestBackoff * 2, now: clock.now, limit: Self.batchSize)
            if try await abandonOldDeliveries(to: webhook) || requeued > 0 { mayHaveMore = true }
        }
        return mayHaveMore
    }

    /// One failure gives up all that are too old, since a receiver that hangs leaves no time to try each. Without a
    /// failure none is given up: it may be Kedge that was away. Returns whether more may be waiting.
    private func abandonOldDeliveries(to webhook: Webhook) async throws -> Bool {
        guard receiver(webhook, { exchange(&$0.hasFailed, with: false) }) else { return false }
        let abandoned = try await store.abandonDeliveries(
            to: webhook.id, queuedBy: clock.settledTime() - Self.retryPeriod, limit: Self.batchSize)
        guard abandoned > 0 else { return false }
        receiver(webhook) { $0.hasFailed = true }
        count("abandoned", webhook, times: abandoned)
        log.warning(
            "webhook_abandoned", ["webhook": webhook.id, "origin": webhook.url.origin, "count": "\(abandoned)"])
        return true
    }

    private func receiver<Value: Sendable>(_ webhook: Webhook, _ use: (inout Receiver) -> Value) -> Value {
        receivers.withLock { use(&$0[webhook.id, default: Receiver()]) }
    }

    /// One second, doubling up to an hour.
    private static func backoff(after attempts: Int) -> Duration {
        min(.seconds(1 << min(max(attempts - 1, 0), 12)), longestBackoff)
    }

    private func count(_ outcome: String, _ webhook: Webhook, times: Int = 1) {
        metrics.counter(
            "kedge_webhook_attempts_total", help: "Attempts to deliver an event.",
            ["webhook": webhook.id, "outcome": outcome]
        ).increment(by: times)
    }
}
