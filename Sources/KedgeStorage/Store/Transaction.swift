import KedgeCore
import KedgeSessions

/// The parts that the store's steps are made of. Each part that changes something writes its own events, so no step
/// can forget them.
final class Transaction {
    let connection: any Connection
    let dialect: any Dialect
    let now: Timestamp
    /// What has been written so far.
    private(set) var events: [Event] = []
    var guestsWhoLostSessions: Set<UserID> = []
    /// False for an import, whose users the backends know already.
    var tellsWebhooks: Bool = true
    /// False for a replay, whose changes have had their events already.
    private let storesEvents: Bool

    init(on connection: any Connection, dialect: any Dialect, now: Timestamp, storesEvents: Bool = true) {
        self.connection = connection
        self.dialect = dialect
        self.now = now
        self.storesEvents = storesEvents
    }

    /// Runs the statements, stores the events, and queues each for the log and the webhooks that want it.
    func write(_ statements: [SQL], recording new: [Event]) throws {
        let insertions = storesEvents ? try new.statementChunks.flatMap(insertions) : []
        let numbered = try connection.run(all: statements + insertions).dropFirst(statements.count).joined()
        var numbers: [String: Int] = [:]
        for row in numbered { numbers.updateValue(try row.next(), forKey: try row.next()) }
        for var event in new {
            event.number = numbers[event.id] ?? 0
            events.append(event)
        }
    }

    /// The selected grants are revoked in the background from now on.
    func orphaning(grantsWhere condition: SQL) -> SQL {
        """
        UPDATE grants
        SET owner = 'nobody', failure_count = NULL, failed_at = NULL, refused_since = NULL, work_at = \(now),
            scheduled_at = \(now)
        WHERE \(condition)
        """
    }

    /// Queues the events for the webhooks that want them.
    func deliveries(of events: [Event]) throws -> SQL { try deliveries(of: Self.rows(of: events)) }

    private func deliveries(of rows: SQL) -> SQL {
        """
        \(Self.naming(rows)) INSERT INTO deliveries (webhook, \(Event.columns), attempts, queued_at, due_at)
        SELECT webhooks.id, written.id, type, happened_at, data, 0, happened_at, happened_at
        FROM webhooks JOIN written ON types LIKE '% ' || type || ' %' WHERE true ON CONFLICT DO NOTHING
        """
    }

    /// Only the first returns rows: each event's number and ID.
    private func insertions(of events: [Event]) throws -> [SQL] {
        let number: SQL = """
            SELECT e.number FROM events e WHERE e.user_id = written.user_id AND e.id = written.id
            ORDER BY e.number DESC LIMIT 1
            """
        let rows = try Self.rows(of: events)
        return [
            "INSERT INTO events (\(Event.columns), user_id) VALUES \(rows) RETURNING number, id",
            """
            \(Self.naming(rows)) INSERT INTO unlogged_events (\(Event.columns), number, written_at)
            SELECT \(Event.columns), (\(number)), \(dialect.clock) FROM written
            """,
        ] + (tellsWebhooks ? [deliveries(of: rows)] : [])
    }

    private static func naming(_ rows: SQL) -> SQL { "WITH written (\(Event.columns), user_id) AS (VALUES \(rows))" }

    private static func rows(of events: [Event]) throws -> SQL {
        try SQL.list(
            events.map { event in
                try """
                (CAST(\(event.id) AS TEXT), CAST(\(event.kind) AS TEXT), CAST(\(event.at) AS BIGINT),
                    CAST(\(json: event.details) AS TEXT), CAST(\(event.details.user) AS TEXT))
                """
            })
    }
}
