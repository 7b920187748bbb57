import KedgeSessions

extension SQLStore {
    func countSessions(in group: SessionGroup) async throws -> Int {
        try await database.perform(.scan) { try $0.value(of: "SELECT count(*) FROM sessions WHERE \(group.condition)") }
    }

    func providersWithSessions() async throws -> [String] {
        try await query(.scan, "SELECT DISTINCT provider FROM sessions ORDER BY provider") { try $0.next() }
    }

    /// Two batches that each ended one of a user's last two sessions would each see the other's still there. So the
    /// user decides the batch.
    func nextBatches(of group: SessionGroup, limit: Int) async throws -> [[SessionHash]] {
        let count = UInt(dialect.bulkStepsAtOnce)
        let statement: SQL = """
            SELECT hash, (SELECT user_id FROM identities WHERE id = identity_id) FROM sessions
            WHERE \(group.condition) ORDER BY \(group.order) LIMIT \(limit)
            """
        let sessions: [(hash: SessionHash, user: UserID?)] = try await query(.read, statement) {
            try ($0.next(), $0.next())
        }
        return Dictionary(grouping: sessions) { $0.user.hashValue.magnitude % count }.values.map {
            $0.map(\.hash)
        }
    }
}

extension SessionGroup {
    /// With `=` and no order, PostgreSQL may read the table from its start for each batch.
    fileprivate var condition: SQL {
        switch self {
        case .app(let id): "app BETWEEN \(id) AND \(id)"
        case .provider(let id): "provider BETWEEN \(id) AND \(id)"
        case .appAndProvider(let app, let id): "app = \(app) AND provider BETWEEN \(id) AND \(id)"
        case .all: "true"
        }
    }

    /// That of the index which finds them.
    fileprivate var order: SQL {
        switch self {
        case .app: "app"
        case .provider: "provider"
        case .appAndProvider: "app, provider"
        case .all: "hash"
        }
    }
}
