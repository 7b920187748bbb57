import KedgeCore
import KedgeHTTP

/// The many ways in which providers write the same thing.
extension JSONValue {
    /// Providers write numbers as integers, as fractions and as strings.
    var wholeNumber: Int64? {
        switch self {
        case .integer(let value): value
        case .number(let value): Int64(exactly: value.rounded(.down))
        case .string(let value): Int64(value)
        default: nil
        }
    }

    /// Apple and Cognito write booleans as strings, and Microsoft at times as "1".
    var isTrue: Bool { [.bool(true), .string("true"), .string("1")].contains(self) }

    /// A claim that is one string or a list of them.
    var strings: [String] { array?.compactMap(\.string) ?? string.map { [$0] } ?? [] }

    /// An ID that is a string or a whole number.
    var identifier: String? { string ?? integer.map(String.init) }

    /// One name, a list of names, a list of objects with a `name` or else an `id`, or the keys of an object.
    var groupNames: [String] {
        switch self {
        case .array(let items):
            items.compactMap { $0.string ?? $0["name"]?.string ?? $0["id"]?.identifier }
        case .object(let members):
            // In `{"admin": false}`, the key says the opposite.
            members.filter { $0.value.isTrue || $0.value.object != nil || $0.value.array != nil }.keys
                .sorted { $0.utf8.lexicographicallyPrecedes($1.utf8) }
        default:
            strings
        }
    }

    /// The provider's own session, read alike from an ID token and from the logout token that ends it.
    var upstreamSession: String? { self["sid"]?.string?.clipped(to: 512) }

    func time(_ claim: String) -> Timestamp? { self[claim]?.wholeNumber.map { Timestamp(seconds: $0) } }

    /// A name with dots that is no claim itself is a path, in which a number picks from a list. Null is absent.
    func claim(_ name: String) -> JSONValue? {
        let nested: JSONValue? = name.split(ascii: ".").reduce(self) { $0?.child($1) }
        let value = self[name] ?? nested
        return value == .null ? nil : value
    }

    private func child(_ step: String) -> JSONValue? {
        guard let array, let index = Int(step) else { return self[step] }
        return array.indices.contains(index) ? array[index] : nil
    }
}

extension String {
    /// A provider's text, cut to a size that is safe to store and to put in a token.
    package func clipped(to limit: Int) -> String? {
        (utf8.count <= limit ? self : String(String.UnicodeScalarView(unicodeScalars.prefix(limit)))).trimmed.nonEmpty
    }
}
