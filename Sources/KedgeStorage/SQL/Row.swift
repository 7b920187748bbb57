import KedgeCore
import KedgeSessions

/// One row of a result, read from left to right.
final class Row {
    private(set) var remaining: ArraySlice<SQLValue>

    init(_ values: [SQLValue]) { remaining = values[...] }

    func next<Value: SQLColumn>(_ type: Value.Type = Value.self) throws -> Value {
        guard let column = remaining.popFirst(), let value = Value(column: column) else { throw Self.damaged }
        return value
    }

    func nextJSON<Value: Decodable>(_ type: Value.Type = Value.self) throws -> Value {
        guard let value = try? JSON.decode(type, from: next(String.self).data) else { throw Self.damaged }
        return value
    }

    /// The same, and quicker.
    func nextJSON<Value: PlainlyReadable>(_ type: Value.Type = Value.self) throws -> Value {
        let text = try next(String.self)
        guard let value = PlainJSON.read(type, from: text) ?? (try? JSON.decode(type, from: text.data)) else {
            throw Self.damaged
        }
        return value
    }

    func nextJSONIfPresent<Value: Decodable>() throws -> Value? {
        guard isAtNull else { return try nextJSON(Value.self) }
        remaining.removeFirst()
        return nil
    }

    /// Whether the next column is null, as a `LEFT JOIN` without a match leaves it.
    var isAtNull: Bool { remaining.first == .null }

    private static let damaged: StoreUnavailable = StoreUnavailable("A row in the database is damaged.")
}
