import KedgeCore
import KedgeSessions

/// Ends a group's sessions in batches, so that a running Kedge can write in between.
struct BulkRevocation {
    private static let sessionsAtOnce: Int = 500
    private static let pause: Duration = .milliseconds(10)
    private static let progressInterval: Duration = .seconds(1)
    /// How long a batch is tried again while the database is busy or away.
    private static let patience: Duration = .seconds(30)

    private let group: SessionGroup
    private let access: StoreAccess
    private let notice: BulkWorkNotice

    init(of group: SessionGroup, in access: StoreAccess) {
        self.group = group
        self.access = access
        notice = BulkWorkNotice(store: access.store, clock: processClock())
    }

    /// Returns how many it ended. A guest cannot sign in again, and is deleted with their session. So guests are left
    /// alone unless the group is their provider.
    func run() async throws -> Int {
        if case .provider = group { return try await end(group) }
        let guests = try await access.store.issuerBindings().filter { $0.issuer == IssuerBinding.guest }.map(\.provider)
        guard !guests.isEmpty else { return try await end(group) }
        var ended = 0
        for provider in try await access.store.providersWithSessions() {
            let part: SessionGroup =
                if case .app(let app) = group { .appAndProvider(app: app, provider: provider) } else {
                    .provider(provider)
                }
            guard guests.contains(provider) else {
                ended += try await end(part)
                continue
            }
            Console.remark(
                """
                Left \(try await access.store.countSessions(in: part)) session(s) of guests, since a guest is deleted with \
                their session. To delete all guests, run: kedge sessions revoke --provider \(provider)
                """)
        }
        return ended
    }

    private func end(_ group: SessionGroup) async throws -> Int {
        let total = try await access.store.countSessions(in: group)
        var ended = 0
        var nextReport = ContinuousClock.now
        while true {
            let batches = try await SystemClock().retrying(for: Self.patience) {
                try await notice.post()
                return try await access.store.nextBatches(of: group, limit: Self.sessionsAtOnce)
            }
            if batches.isEmpty { return ended }
            ended += try await end(batches)
            if .now >= nextReport, ended < total {
                Console.remark("Ended \(ended) of \(total).")
                nextReport = .now + Self.progressInterval
            }
            // SQLite's lock has no queue: another process gets it only if it is free when that one tries.
            try await Task.sleep(for: Self.pause)
        }
    }

    private func end(_ batches: [[SessionHash]]) async throws -> Int {
        try await withThrowingTaskGroup(of: Int.self) { [sessions = access.sessions] tasks in
            for batch in batches {
                tasks.addTask {
                    try await SystemClock().retrying(for: Self.patience) {
                        try await sessions.end(.batch(batch), reason: .revokedByAdmin, by: nil).endedSessions.count
                    }
                }
            }
            return try await tasks.reduce(0, +)
        }
    }
}
