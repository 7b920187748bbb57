/// A value whose stored JSON is read for every session that is not cached.
package protocol PlainlyReadable: Decodable {
    init(plain json: inout PlainJSON) throws
}

/// Reads JSON as Kedge writes it for nearly every session, in a fraction of `JSONDecoder`'s time.
///
/// It gives up at a space, an escape, a null or a member that its reader does not know. It never judges a document:
/// what it gives up on is `JSONDecoder`'s to read or to refuse.
package struct PlainJSON {
    struct NotPlain: Error {}

    private let bytes: [UInt8]
    private var offset: Int = 0

    package static func read<Value: PlainlyReadable>(_ type: Value.Type, from text: String) -> Value? {
        var json = PlainJSON(bytes: Array(text.utf8))
        guard let value = try? Value(plain: &json), json.offset == json.bytes.count else { return nil }
        return value
    }

    /// - Parameter readMember: Reads the value of the member with this name.
    mutating func object(
        _ readMember: (_ name: String, _ json: inout PlainJSON) throws -> Void
    ) throws {
        try expect("{")
        repeat {
            let name = try text()
            try expect(":")
            try readMember(name, &self)
        } while take(",")
        try expect("}")
    }

    mutating func text() throws -> String {
        try expect("\"")
        let start = offset
        while offset < bytes.count, Self.needsNoEscape(bytes[offset]) { offset += 1 }
        try expect("\"")
        return String(decoding: bytes[start..<offset - 1], as: UTF8.self)
    }

    mutating func texts() throws -> [String] {
        try expect("[")
        var texts: [String] = []
        if take("]") { return texts }
        repeat { texts.append(try text()) } while take(",")
        try expect("]")
        return texts
    }

    mutating func bool() throws -> Bool {
        let value = offset < bytes.count && bytes[offset] == UInt8(ascii: "t")
        for letter in (value ? "true" : "false").unicodeScalars { try expect(letter) }
        return value
    }

    mutating func number<Number: FixedWidthInteger>() throws -> Number {
        let start = offset
        while offset < bytes.count, bytes[offset].isASCIIDigit { offset += 1 }
        let digits = String(decoding: bytes[start..<offset], as: UTF8.self)
        guard let number = Number(digits), bytes[start] != UInt8(ascii: "0") else { throw NotPlain() }
        return number
    }

    private mutating func take(_ character: Unicode.Scalar) -> Bool {
        guard offset < bytes.count, bytes[offset] == UInt8(ascii: character) else { return false }
        offset += 1
        return true
    }

    private mutating func expect(_ character: Unicode.Scalar) throws {
        guard take(character) else { throw NotPlain() }
    }

    private static func needsNoEscape(_ byte: UInt8) -> Bool {
        byte >= 0x20 && byte != UInt8(ascii: "\"") && byte != UInt8(ascii: "\\")
    }
}
