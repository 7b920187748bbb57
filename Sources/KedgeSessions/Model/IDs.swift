import FoundationEssentials
import KedgeCore

/// A name that is stored and sent as plain text. Each kind is a type of its own, so one cannot pass for another.
package protocol TextID: Sendable, Hashable, Comparable, Codable, CustomStringConvertible, ExpressibleByStringLiteral
where StringLiteralType == String {
    init(_ text: String)
}

extension TextID {
    package init(stringLiteral text: String) { self.init(text) }

    package init(from decoder: any Decoder) throws { self.init(try decoder.singleValueContainer().decode(String.self)) }

    package func encode(to encoder: any Encoder) throws {
        var container = encoder.singleValueContainer()
        try container.encode(description)
    }

    /// Byte by byte, as the databases sort.
    package static func < (left: Self, right: Self) -> Bool {
        left.description.utf8.lexicographicallyPrecedes(right.description.utf8)
    }

    /// No provider may have the `id` "did", so nothing else starts this way.
    package var isDID: Bool { description.starts(withBytesOf: "did:") }
}

/// Names a person. Backends keep their data under it, so only a DID is ever used twice.
package struct UserID: TextID {
    private static let lengthLimit: Int = 128

    package let description: String

    package init(_ text: String) { description = text }

    /// For a new user. Anchor backends expect an AT Protocol user to be named by their DID.
    package init(beginningWith identity: IdentityID) {
        description = identity.isDID ? identity.description : UUID().uuidString.asciiLowercased
    }

    /// One that an operator or an old system has chosen.
    package init(chosen typed: String, inField field: String) throws {
        let text = typed.trimmed
        // A segment of dots alone could never be named in a URL.
        guard text.utf8.count <= Self.lengthLimit, text.utf8.allSatisfy(\.isASCIIVisible),
            text.utf8.contains(where: { $0 != UInt8(ascii: ".") })
        else {
            throw InvalidField(field, "must be 1 to \(Self.lengthLimit) printable ASCII characters, without spaces.")
        }
        description = text
    }

    /// A user ID that is a DID must always lead to someone who has that identity.
    package func isDID(of identity: IdentityID) -> Bool { isDID && description == identity.description }
}

/// Names one account at one provider: a DID, or `<provider id>:<subject>`.
package struct IdentityID: TextID {
    package let description: String

    package init(_ text: String) { description = text }
}

extension Packable where Self: TextID {
    func pack(into packer: inout Packer) { packer.add(description) }
    init(from unpacker: inout Unpacker) { self.init(unpacker.next(String.self)) }
}

extension UserID: Packable {}
extension IdentityID: Packable {}
