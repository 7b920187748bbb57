import FoundationEssentials

/// A value whose JSON is read very often: for every session that is not cached, or every row of an import.
package protocol PlainlyReadable: Decodable {
    init(plain json: inout PlainJSON) throws
}

/// Reads the usual form of a value's JSON, in a fraction of `JSONDecoder`'s time.
///
/// It gives up at a line break, a null or a member that its reader does not know. It never judges a
/// document: what it gives up on is `JSONDecoder`'s to read or to refuse.
package struct PlainJSON {
    package struct NotPlain: Error { package init() {} }

    private let bytes: [UInt8]
    private var offset: Int = 0

    package static func read<Value: PlainlyReadable>(_ type: Value.Type, from text: String) -> Value? {
        var json = PlainJSON(bytes: Array(text.utf8))
        guard let value = try? Value(plain: &json), json.offset == json.bytes.count else { return nil }
        return value
    }

    /// - Parameter readMember: Reads the value of the member with this name.
    package mutating func object(_ readMember: (_ name: String, _ json: inout PlainJSON) throws -> Void) throws {
        try expect("{")
        repeat {
            let name = try text()
            try expect(":")
            _ = take(" ")
            try readMember(name, &self)
        } while takeComma()
        try expect("}")
    }

    package mutating func array<Element>(of readElement: (_ json: inout PlainJSON) throws -> Element) throws
        -> [Element]
    {
        try expect("[")
        var elements: [Element] = []
        if take("]") { return elements }
        repeat { elements.append(try readElement(&self)) } while takeComma()
        try expect("]")
        return elements
    }

    package mutating func text() throws -> String {
        let start = offset
        try expect("\"")
        while offset < bytes.count, Self.needsNoEscape(bytes[offset]) { offset += 1 }
        if take("\"") { return String(decoding: bytes[start + 1..<offset - 1], as: UTF8.self) }
        offset = start
        return try decoded()
    }

    package mutating func texts() throws -> [String] { try array { try $0.text() } }

    package mutating func bool() throws -> Bool {
        let value = offset < bytes.count && bytes[offset] == UInt8(ascii: "t")
        for letter in (value ? "true" : "false").unicodeScalars { try expect(letter) }
        return value
    }

    package mutating func number<Number: FixedWidthInteger>() throws -> Number {
        let start = offset
        while offset < bytes.count, bytes[offset].isASCIIDigit { offset += 1 }
        let digits = String(decoding: bytes[start..<offset], as: UTF8.self)
        guard let number = Number(digits), bytes[start] != UInt8(ascii: "0") else { throw NotPlain() }
        return number
    }

    /// Finds the end of a string or an object, and has `JSONDecoder` read that much.
    package mutating func decoded<Value: Decodable>() throws -> Value {
        let start = offset
        var (depth, isInString) = (0, false)
        repeat {
            guard offset < bytes.count else { throw NotPlain() }
            switch Unicode.Scalar(bytes[offset]) {
            case "\\" where isInString: offset += 1
            case "\"": isInString.toggle()
            case "{" where !isInString: depth += 1
            case "}" where !isInString: depth -= 1
            default: if offset == start { throw NotPlain() }
            }
            offset += 1
        } while isInString || depth > 0
        return try JSON.decode(Value.self, from: Data(bytes[start..<offset]))
    }

    private mutating func takeComma() -> Bool {
        guard take(",") else { return false }
        _ = take(" ")
        return true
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

/// A member of an object that `PlainJSON` is reading.
extension Optional {
    /// For a document that Kedge did not write. Which of two members of one name counts is `JSONDecoder`'s to say.
    package mutating func setOnce(to value: Wrapped) throws {
        guard self == nil else { throw PlainJSON.NotPlain() }
        self = value
    }

    package func required() throws -> Wrapped {
        guard let self else { throw PlainJSON.NotPlain() }
        return self
    }
}
