import KedgeCore
import KedgeSessions

/// Everything in which the SQL for the two databases differs.
protocol Dialect: Sendable {
    /// Text that compares byte by byte.
    var text: SQL { get }
    var bytes: SQL { get }
    /// The database's own time, in milliseconds since the epoch.
    var clock: SQL { get }
    /// Whether that is the time of a server, which may be another machine.
    var hasOwnClock: Bool { get }
    /// A primary key that counts up by itself.
    var serialKey: SQL { get }
    /// Ends the definition of a table whose rows are best kept in its primary key's index.
    var keptInKeyOrder: SQL { get }
    /// Follows `forUpdate`, to pass over rows that another transaction holds.
    var skipLocked: SQL { get }
    /// Selects the names of the tables in Kedge's namespace.
    var tableNames: SQL { get }
    /// Creates the `changes` table, whose order is what the two databases disagree on most.
    var changesTable: [SQL] { get }
    /// Gives that table's columns the names that they have from format 2 on.
    var changesTableRenames: [SQL] { get }
    /// Counts the large tables after a migration or an import, where their queries would otherwise be planned blindly.
    var gatheringStatistics: [SQL] { get }

    /// How many users and identities one step of an import takes.
    var importStepSize: Int { get }
    /// How many steps of an import, or of a revocation of many sessions, are worth running at once.
    var bulkStepsAtOnce: Int { get }
    /// Begins such a step.
    var preparingBulkWrites: [SQL] { get }
    /// The verb for inserting many rows, where a failure ends the transaction.
    var bulkInsert: SQL { get }

    /// Selects the last number that an event was given, or 0.
    var lastEventNumber: SQL { get }
    /// Follows the insertion of events that bring their own numbers.
    var numberingEventsAfterTheLast: [SQL] { get }

    /// Takes the tables for a migration before it changes any, so that it cannot deadlock halfway with a running node.
    func locking(_ tables: SQL) -> [SQL]
    /// For a table whose rows often change in columns that no index has.
    func leavingRoomForUpdates(in table: SQL) -> [SQL]

    /// Ends a `SELECT` whose rows of this table must not change until the transaction ends.
    func forUpdate(of table: SQL) -> SQL

    /// Creates a trigger that runs the statement for each row, after the change, if the condition holds.
    func trigger(_ name: SQL, after change: SQL, on table: SQL, if condition: SQL, run statement: SQL) -> [SQL]

    /// A text member of the JSON in a column.
    func member(_ name: SQL, of column: SQL) -> SQL

    /// What stands before the first colon.
    func beforeColon(_ column: SQL) -> SQL

    /// The time by which leases run.
    func leaseClock(_ now: Timestamp) -> SQL

    /// For each name in turn, waits until no other transaction holds it, and holds it. It can guard rows that do not
    /// exist yet.
    func lock(_ names: [String], on connection: any Connection) throws

    /// Makes the namespace for Kedge's tables, or says why this database cannot hold them.
    func prepareNamespace(on connection: any Connection) throws

    /// Sessions are nil if there are more than `limit`, or if the cursor is not from this database's past.
    func changes(since cursor: String?, limit: Int, on connection: any Connection) throws -> SessionChanges
}

extension Dialect {
    func lock(_ name: String, on connection: any Connection) throws { try lock([name], on: connection) }

    /// With A to Z in lowercase.
    func lowercased(member name: SQL, of column: SQL) -> SQL { "lower(\(member(name, of: column)))" }

    /// Tells every node's cache of a change to the session, as part of the transaction that makes it.
    func noteChange(to hash: SessionHash) -> SQL {
        "INSERT INTO changes (session_hash, changed_at) VALUES (\(hash), \(clock))"
    }

    /// A change to a grant is one to each session that shares it.
    func noteChange(toGrant id: GrantID) -> SQL {
        """
        INSERT INTO changes (session_hash, changed_at)
        SELECT CAST(\(id) AS TEXT), \(clock)
        UNION ALL SELECT s.hash, \(clock) FROM grants g JOIN sessions s ON s.identity_id = g.identity_id
        WHERE g.key = \(id) AND s.sign_in = g.key AND s.hash <> g.key
        """
    }
}
