import FoundationEssentials
import KedgeCore

enum SQLValue: Sendable, Equatable {
    case null
    case integer(Int64)
    case text(String)
    case bytes(Data)
}

/// A statement. An interpolated value becomes a bound parameter, so no value is ever read as SQL.
struct SQL: Sendable, ExpressibleByStringInterpolation, StringInterpolationProtocol {
    private enum Part {
        case text(String)
        case value(SQLValue)
        case list([SQLValue])
        /// Values whose placeholders the text has already.
        case numbered([SQLValue])
    }

    private var parts: [Part] = []

    init(stringLiteral text: String) { parts = [.text(text)] }
    init(stringInterpolation: SQL) { self = stringInterpolation }
    init(literalCapacity: Int, interpolationCount: Int) { parts.reserveCapacity(interpolationCount * 2 + 1) }

    mutating func appendLiteral(_ text: String) { parts.append(.text(text)) }
    mutating func appendInterpolation(_ value: some SQLBindable) { parts.append(.value(value.sqlValue)) }
    mutating func appendInterpolation(_ value: (some SQLBindable)?) { parts.append(.value(value.sqlValue)) }
    /// In brackets, with commas between them.
    mutating func appendInterpolation(row values: [SQLValue]) { parts.append(.list(values)) }
    mutating func appendInterpolation(_ fragment: SQL) { parts += fragment.parts }

    /// A condition on rows that the statement finds by a key, spelled so that no index can serve it. If a partial index
    /// fits the condition and was empty when PostgreSQL last counted, the server reads all of that index instead.
    mutating func appendInterpolation(filter condition: SQL) {
        appendInterpolation("coalesce(\(condition), false)" as SQL)
    }

    /// The text with `$1`, `$2` and so on, which both databases understand, and the values for them.
    var compiled: (text: String, values: [SQLValue]) {
        var text = ""
        var values: [SQLValue] = []
        func bind(_ value: SQLValue, after separator: String) {
            values.append(value)
            text += separator
            text += String(values.count)
        }
        for part in parts {
            switch part {
            case .text(let piece): text += piece
            case .value(let value): bind(value, after: "$")
            case .list(let row):
                for index in row.indices { bind(row[index], after: index == 0 ? "($" : ", $") }
                text += ")"
            case .numbered(let known): values += known
            }
        }
        return (text, values)
    }

    /// The same, with its text joined once and for all. It is for a long fragment that many requests use.
    var joined: SQL {
        let (text, values) = compiled
        return values.isEmpty ? SQL(stringLiteral: text) : self
    }

    /// Whole statements, which cannot be part of another. Spelling out their placeholders would take as long as running
    /// them, so those of one length share their text.
    ///
    /// - Parameter table: With its list of columns.
    static func inserting(_ rows: [[SQLValue]], into table: SQL, in dialect: any Dialect) -> [SQL] {
        var texts: [Int: String] = [:]
        return rows.statementChunks.map { chunk in
            var spelled: SQL { "\(dialect.bulkInsert) INTO \(table) VALUES \(list(chunk.map { "\(row: $0)" }))" }
            let text = texts[chunk.count] ?? spelled.compiled.text
            texts[chunk.count] = text
            var statement = SQL(stringLiteral: text)
            statement.parts += chunk.map(Part.numbered)
            return statement
        }
    }

    static func list(_ items: [SQL]) -> SQL {
        var list = items.first ?? ""
        for item in items.dropFirst() {
            list.appendLiteral(", ")
            list.appendInterpolation(item)
        }
        return list
    }
}

/// The values of one row.
func sqlRow(_ values: any SQLBindable...) -> [SQLValue] { values.map(\.sqlValue) }

protocol SQLBindable {
    var sqlValue: SQLValue { get }
}

/// A type that a column can be read as.
protocol SQLColumn: SQLBindable {
    init?(column: SQLValue)
}

extension SQLValue: SQLColumn {
    var sqlValue: SQLValue { self }
    init?(column: SQLValue) { self = column }
}

extension Optional: SQLBindable where Wrapped: SQLBindable {
    var sqlValue: SQLValue { self?.sqlValue ?? .null }
}

extension Optional: SQLColumn where Wrapped: SQLColumn {
    init?(column: SQLValue) {
        let value = Wrapped(column: column)
        guard value != nil || column == .null else { return nil }
        self = value
    }
}

extension Int: SQLColumn {
    var sqlValue: SQLValue { .integer(Int64(self)) }
    init?(column: SQLValue) { if case .integer(let value) = column { self.init(exactly: value) } else { return nil } }
}

extension Bool: SQLColumn {
    var sqlValue: SQLValue { .integer(self ? 1 : 0) }
    init?(column: SQLValue) { if case .integer(let value) = column { self = value != 0 } else { return nil } }
}

extension Timestamp: SQLColumn {
    var sqlValue: SQLValue { .integer(milliseconds) }
    init?(column: SQLValue) {
        if case .integer(let value) = column { self.init(milliseconds: value) } else { return nil }
    }
}

extension String: SQLColumn {
    var sqlValue: SQLValue { .text(self) }
    init?(column: SQLValue) { if case .text(let value) = column { self = value } else { return nil } }
}

extension Data: SQLColumn {
    var sqlValue: SQLValue { .bytes(self) }
    init?(column: SQLValue) { if case .bytes(let value) = column { self = value } else { return nil } }
}
