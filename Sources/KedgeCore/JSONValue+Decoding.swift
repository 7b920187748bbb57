extension JSONValue: Decodable {
    /// The document would take too long to read.
    package struct TooComplex: Error, CustomStringConvertible { package let description: String }

    /// Any member's name.
    package struct Name: CodingKey {
        package let stringValue: String
        package var intValue: Int? { nil }

        package init(stringValue: String) { self.stringValue = stringValue }
        package init?(intValue: Int) { nil }
    }

    /// Far above real documents, and shallow enough that decoding cannot exhaust a thread's stack.
    package static let maximumDepth: Int = 32

    package init(from decoder: any Decoder) throws { self = try Self.value(from: decoder, depth: 1) }

    /// A `Decoder` tells a value's type only by throwing, so the commonest types are tried first.
    private static func value(from decoder: any Decoder, depth: Int) throws -> JSONValue {
        let single = try decoder.singleValueContainer()
        if single.decodeNil() { return .null }
        if let text = try? single.decode(String.self) { return .string(text) }
        guard depth <= maximumDepth else {
            throw TooComplex(description: "It nests deeper than \(maximumDepth) levels.")
        }
        if let members = try? decoder.container(keyedBy: Name.self) { return try object(from: members, depth: depth) }
        if let items = try? decoder.unkeyedContainer() { return try array(from: items, depth: depth) }
        if let truth = try? single.decode(Bool.self) { return .bool(truth) }
        if let integer = try? single.decode(Int64.self) { return .integer(integer) }
        return .number(try single.decode(Double.self))
    }

    private static func object(from members: KeyedDecodingContainer<Name>, depth: Int) throws -> JSONValue {
        var object: [String: JSONValue] = [:]
        for name in members.allKeys {
            object[name.stringValue] = try value(from: members.superDecoder(forKey: name), depth: depth + 1)
        }
        return .object(object)
    }

    private static func array(from items: any UnkeyedDecodingContainer, depth: Int) throws -> JSONValue {
        var items = items
        var array: [JSONValue] = []
        while !items.isAtEnd { array.append(try value(from: items.superDecoder(), depth: depth + 1)) }
        return .array(array)
    }
}
