import KedgeCore

/// The JSON object that operators keep with a user. It is held as text, since every cached session has one and few
/// requests look inside.
package struct UserMetadata: Sendable, Equatable {
    package static let byteLimit: Int = 2048
    /// With the size, this keeps every document that holds one light enough for `JSON.decode`.
    package static let depthLimit: Int = 8
    package static let empty: UserMetadata = UserMetadata(stored: "{}")

    /// Without spaces, and with its keys in order, so that equal objects have equal text.
    package let json: String

    /// Takes what `json` was.
    package init(stored json: String) { self.json = json }

    package init(_ members: [String: JSONValue]) throws { json = try JSON.encodeSorted(members).text }

    package var members: [String: JSONValue] {
        get throws { self == .empty ? [:] : try JSON.decode([String: JSONValue].self, from: json.data) }
    }
}

extension UserMetadata: Codable {
    package init(from decoder: any Decoder) throws { try self.init([String: JSONValue](from: decoder)) }

    package func encode(to encoder: any Encoder) throws { try members.encode(to: encoder) }
}

extension UserMetadata: Packable {
    func pack(into packer: inout Packer) { packer.add(json) }
    init(from unpacker: inout Unpacker) { json = unpacker.next() }
}
