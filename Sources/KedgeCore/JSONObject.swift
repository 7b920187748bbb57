import FoundationEssentials

/// Writes a flat JSON object, for the few that every request needs. `JSONEncoder` takes several times as long, and gets
/// only the texts that need an escape.
package struct JSONObject {
    private var bytes: [UInt8] = []

    package init() {
        bytes.reserveCapacity(480)
        append("{")
    }

    package consuming func encoded() -> Data {
        append("}")
        return Data(bytes)
    }

    /// Nil is left out.
    package mutating func add(_ name: String, _ value: String?) throws {
        guard let value else { return }
        begin(name)
        try append(text: value)
    }

    package mutating func add(_ name: String, _ values: [String]) throws {
        begin(name)
        append("[")
        for (index, value) in values.enumerated() {
            if index > 0 { append(",") }
            try append(text: value)
        }
        append("]")
    }

    package mutating func add(_ name: String, _ value: Bool) { add(name, json: value.description) }

    package mutating func add(_ name: String, _ value: Int64) { add(name, json: value.description) }

    package mutating func add(_ name: String, json: String) {
        begin(name)
        bytes += json.utf8
    }

    /// A name comes from the code, and needs no escape.
    private mutating func begin(_ name: String) {
        if bytes.count > 1 { append(",") }
        append(quoted: name)
        append(":")
    }

    /// RFC 8259, section 7.
    private mutating func append(text: String) throws {
        let needsEscape = text.containsByte { $0 < 0x20 || $0 == UInt8(ascii: "\"") || $0 == UInt8(ascii: "\\") }
        if needsEscape { bytes += try JSON.encode(text) } else { append(quoted: text) }
    }

    private mutating func append(quoted text: String) {
        append("\"")
        bytes += text.utf8
        append("\"")
    }

    private mutating func append(_ character: Unicode.Scalar) { bytes.append(UInt8(ascii: character)) }
}
