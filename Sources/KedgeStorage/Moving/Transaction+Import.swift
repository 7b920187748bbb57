import KedgeCore
import KedgeCrypto
import KedgeSessions

extension Transaction {
    /// It takes its own locks.
    ///
    /// - Parameter prepared: For each user, their rows if they are new and get all of their identities.
    func importUsers(_ users: [PortableUser], prepared: [ImportedRows], shard: SearchShard) throws -> [ImportDecision] {
        tellsWebhooks = false
        try connection.run(all: dialect.preparingBulkWrites)
        try lock(identities: users.flatMap { $0.links.map(\.identity.id) }, users: users.map(\.user.id))
        let decisions = try connection.importDecisions(on: users)

        var added: [ImportedRows] = []
        for (index, decision) in decisions.enumerated() {
            switch decision.verdict {
            case .create where decision.skipped.isEmpty: added.append(prepared[index])
            case .create:
                added.append(try ImportedRows(creating: users[index], with: decision.added, in: shard, now: now))
            case .keep: if let rows = try catchUp(users[index], with: decision) { added.append(rows) }
            case .skip: break
            }
        }
        var tables: [ImportedRows.Table: [[SQLValue]]] = [:]
        for (table, values) in added.lazy.flatMap(\.rows) { tables[table, default: []].append(values) }
        for table in ImportedRows.Table.allCases {
            guard let rows = tables[table] else { continue }
            if table == .events { try insert(events: rows) } else { try insert(rows, into: table) }
        }
        return decisions
    }

    /// Brings a user of an earlier import up to date. Returns the rows of their new identities.
    private func catchUp(_ incoming: PortableUser, with decision: ImportDecision) throws -> ImportedRows? {
        let id = incoming.user.id
        if incoming.isMigrationClosed { try closeMigration(of: [id]) }
        if incoming.needsSecondFactor { try requireSecondFactor(of: id) }
        guard !decision.added.isEmpty || decision.isNowBannedThere != nil, var user = try user(id) else { return nil }
        if let isBanned = decision.isNowBannedThere {
            try connection.run("UPDATE users SET was_banned_there = \(isBanned) WHERE id = \(id)")
            if isBanned {
                try ban(user)
                user.isBanned = true
            }
        }
        try connection.run(all: (decision.added.isEmpty ? [] : [notingLink(to: user)]) + [changingSessions(of: user)])
        // They count as new, so that none of them lets anyone unlink an older one at once.
        let links = decision.added.map {
            PortableUser.Link(identity: $0.identity, linkedAt: now, credential: $0.credential)
        }
        return try ImportedRows(linking: links, to: user, now: now)
    }

    /// Its event is the one that a first import writes, after whose replay the user's old tokens are refused altogether.
    private func requireSecondFactor(of id: UserID) throws {
        let change: SQL = "UPDATE users SET needs_second_factor = 1 WHERE id = \(id) AND needs_second_factor = 0"
        guard try connection.finds("\(change) RETURNING 1"), let user = try user(id) else { return }
        try write([], recording: [Event(updating: user, reason: ImportReason.closed.rawValue, at: now)])
    }

    private func insert(_ rows: [[SQLValue]], into table: ImportedRows.Table) throws {
        try connection.run(all: SQL.inserting(rows, into: table.withColumns, in: dialect))
    }

    /// One row stands for all of them until they are queued for the log. Their IDs count up from one random start,
    /// which tells them from the events that other transactions number in between.
    private func insert(events: [[SQLValue]]) throws {
        let start = "evt_" + Random.token(bytes: 12)
        func id(_ index: Int) -> String { start + String(1_000_000 + index) }
        let before: Int = try connection.value(of: dialect.lastEventNumber)
        try insert(events.indices.map { events[$0] + [.text(id($0))] }, into: .events)
        try connection.run(
            """
            INSERT INTO unlogged_imports (first_id, last_id, after_number, last_number, written_at)
            VALUES (\(id(0)), \(id(events.count - 1)), \(before), (\(dialect.lastEventNumber)), \(dialect.clock))
            """)
    }
}
