import KedgeCore
import KedgeSessions

/// A write transaction has the whole file to itself, so nothing here needs a lock.
struct SQLiteDialect: Dialect {
    var text: SQL { "TEXT" }
    var bytes: SQL { "BLOB" }
    var clock: SQL { "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)" }
    var hasOwnClock: Bool { false }
    var serialKey: SQL { "INTEGER PRIMARY KEY AUTOINCREMENT" }
    var keptInKeyOrder: SQL { "WITHOUT ROWID" }
    var skipLocked: SQL { "" }
    var tableNames: SQL { "SELECT name FROM sqlite_master WHERE type = 'table'" }

    var changesTable: [SQL] {
        ["CREATE TABLE changes (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL, changed_at BIGINT NOT NULL)"]
    }

    var changesTableRenames: [SQL] { ["ALTER TABLE changes RENAME COLUMN id TO number"] }

    var gatheringStatistics: [SQL] { [] }

    /// A commit writes each page that it has touched once, so large ones write much less in all.
    var importStepSize: Int { 8000 }
    var bulkStepsAtOnce: Int { 1 }
    var preparingBulkWrites: [SQL] { ["PRAGMA cache_size = -28672"] }
    /// A plain insertion would first copy each page that it changes, so that it could be undone by itself.
    var bulkInsert: SQL { "INSERT OR ROLLBACK" }

    var lastEventNumber: SQL { "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'" }

    var numberingEventsAfterTheLast: [SQL] { [] }

    func locking(_ tables: SQL) -> [SQL] { [] }

    func leavingRoomForUpdates(in table: SQL) -> [SQL] { [] }

    func forUpdate(of table: SQL) -> SQL { "" }

    func trigger(_ name: SQL, after change: SQL, on table: SQL, if condition: SQL, run statement: SQL) -> [SQL] {
        ["CREATE TRIGGER \(name) AFTER \(change) ON \(table) WHEN \(condition) BEGIN \(statement); END"]
    }

    func member(_ name: SQL, of column: SQL) -> SQL { "json_extract(\(column), '$.\(name)')" }

    func beforeColon(_ column: SQL) -> SQL { "substr(\(column), 1, instr(\(column), ':') - 1)" }

    /// Every process on the file shares one machine's clock.
    func leaseClock(_ now: Timestamp) -> SQL { "\(now)" }

    func lock(_ names: [String], on connection: any Connection) {}

    func prepareNamespace(on connection: any Connection) {}

    /// The cursor is the last change's number. Numbers commit in order and leave no gaps.
    func changes(since cursor: String?, limit: Int, on connection: any Connection) throws -> SessionChanges {
        let last: Int = try connection.value(
            of: "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'changes'")
        guard let seen = cursor.map({ Int($0) }) ?? last, (last - limit...last).contains(seen) else {
            return SessionChanges(cursor: "\(last)", sessions: nil)
        }
        let rows = try connection.run("SELECT session_hash FROM changes WHERE number > \(seen) AND number <= \(last)")
        let isWhole = rows.count == last - seen
        return SessionChanges(cursor: "\(last)", sessions: isWhole ? try rows.map { try $0.next() } : nil)
    }
}
