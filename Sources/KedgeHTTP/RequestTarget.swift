import KedgeCore

/// A request's path and query, parsed once. The path that is matched is the path that is forwarded.
package struct RequestTarget: Sendable {
    package struct Malformed: Error { package let reason: String }

    /// Escapes of unreserved characters are decoded (RFC 3986, section 6.2.2.2). All others, `%2F` among them, stay.
    package let path: String
    /// Exactly as it was sent.
    package let query: String?

    package init(_ target: String) throws(Malformed) {
        guard target.utf8.first == UInt8(ascii: "/") else { throw Malformed(reason: "It must start with a slash.") }
        guard !target.containsByte(where: { $0 <= 0x20 || $0 == 0x7f || $0 == UInt8(ascii: "#") }) else {
            throw Malformed(reason: "It holds a space, a # or a control character.")
        }
        guard !target.hasLongRunOfMarks else {
            throw Malformed(reason: "It holds a run of over \(String.longestRunOfMarks) combining marks.")
        }
        let mark = target.contains(ascii: "?") ? target.utf8.firstIndex(of: UInt8(ascii: "?")) : nil
        query = mark.map { String(decoding: target.utf8[$0...].dropFirst(), as: UTF8.self) }
        let raw = mark.map { String(decoding: target.utf8[..<$0], as: UTF8.self) } ?? target
        path = Self.isPlain(raw) ? raw : try Self.checked(raw)
    }

    package var form: Form { Form(parsing: query ?? "") }

    /// The path as the most forgiving backend might read it: decoded twice, in lowercase, without `;parameters`,
    /// trailing dots and spaces or empty segments, and ending in a slash. Access rules must hold for this reading too.
    package var normalizedPath: String {
        var normalized = "/"
        for segment in Self.normalizedSegments(of: path) {
            let folded = segment.uppercased().lowercased()
            guard let last = folded.lastIndex(where: { $0 != "." && !$0.isWhitespace }) else { continue }
            normalized += folded[...last] + "/"
        }
        return normalized
    }

    /// True for nearly every real path, which then needs no closer look.
    private static func isPlain(_ path: String) -> Bool {
        var previous: UInt8 = 0
        let bytes = path.utf8.span
        for index in bytes.indices {
            let byte = bytes[index]
            let isSlash = byte == UInt8(ascii: "/")
            guard isSlash || byte.isUnreserved else { return false }
            if previous == UInt8(ascii: "/"), isSlash || byte == UInt8(ascii: ".") { return false }
            previous = byte
        }
        return true
    }

    private static func checked(_ raw: String) throws(Malformed) -> String {
        guard raw.hasOnlyWholeEscapes else { throw Malformed(reason: "A % in its path starts no escape.") }
        guard !raw.split(ascii: "/").dropFirst().dropLast().contains("") else {
            throw Malformed(reason: "Its path holds //.")
        }
        // A servlet container drops a segment's `;parameters` before it decodes, and the slash would go with them.
        let parameters = raw.split(ascii: "/").flatMap {
            $0.percentDecoded().percentDecoded().split(ascii: ";").dropFirst()
        }
        guard !parameters.contains(where: { $0.utf8.contains(UInt8(ascii: "/")) }) else {
            throw Malformed(reason: "Its path holds an encoded slash after a semicolon.")
        }
        let segments = normalizedSegments(of: raw)
        guard !segments.contains(where: { $0 == "." || $0 == ".." }) else {
            throw Malformed(reason: "Its path holds a . or .. segment.")
        }
        let decoded = raw.percentDecoded().percentDecoded()
        guard !decoded.utf8.contains(where: { $0.isASCIIControl || $0 == UInt8(ascii: "\\") }) else {
            throw Malformed(reason: "Its path holds a backslash or a control character.")
        }
        return raw.percentDecoded(only: \.isUnreserved).percentEncoded(keeping: \.isASCIIVisible)
    }

    private static func normalizedSegments(of path: String) -> [String] {
        path.percentDecoded().percentDecoded().split(ascii: "/").map { $0.split(ascii: ";")[0].trimmed }
    }
}
