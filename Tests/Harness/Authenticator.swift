import Foundation
import KedgeCore
import KedgeCrypto

/// A WebAuthn client and authenticator with one credential, written from the specification.
package struct Authenticator: Sendable {
    package static let present: UInt8 = 0x01
    package static let verified: UInt8 = 0x04

    package var origin: String
    package var id: Data = Random.bytes(16)
    package var flags: UInt8 = present | verified
    package var signCount: UInt32 = 0
    /// Nil is the one that the options name.
    package var relyingPartyID: String?
    package var userHandle: String?
    /// Members that replace those of `clientDataJSON`.
    package var clientData: [String: JSONValue] = [:]
    /// What follows the rest of the authenticator data.
    package var trailer: Data = Data()
    private let key: SigningKey

    package init(origin: String, algorithm: SignatureAlgorithm = .es256) throws {
        self.init(origin: origin, key: try .generate(algorithm))
    }

    package init(origin: String, key: SigningKey) {
        self.origin = origin
        self.key = key
    }

    package func changed(_ change: (inout Authenticator) -> Void) -> Authenticator {
        var copy = self
        change(&copy)
        return copy
    }

    package mutating func create(_ options: JSONValue?) throws -> JSONValue {
        userHandle = options?["user"]?["id"]?.string
        let attested = Data(count: 16) + [UInt8(id.count >> 8), UInt8(id.count & 0xff)] + id + coseKey
        let authData = head(options?["rp"]?["id"], flags: flags | 0x40) + attested + trailer
        let object = CBORWriter.map([
            (CBORWriter.text("fmt"), CBORWriter.text("none")), (CBORWriter.text("attStmt"), CBORWriter.map([])),
            (CBORWriter.text("authData"), CBORWriter.bytes(authData)),
        ])
        return credential([
            "clientDataJSON": try client("webauthn.create", options).base64URL, "attestationObject": object.base64URL,
        ])
    }

    package func get(_ options: JSONValue?) throws -> JSONValue {
        let (client, authData) = (try client("webauthn.get", options), head(options?["rpId"], flags: flags) + trailer)
        let signature = try key.sign(authData + sha256(client))
        return credential([
            "clientDataJSON": client.base64URL, "authenticatorData": authData.base64URL, "userHandle": userHandle,
            "signature": (key.algorithm == .es256 ? Self.der(signature) : signature).base64URL,
        ])
    }

    private func credential(_ response: [String: String?]) -> JSONValue {
        .object([
            "id": .string(id.base64URL), "rawId": .string(id.base64URL), "type": .string("public-key"),
            "response": .object(response.compactMapValues { $0.map(JSONValue.string) }),
        ])
    }

    private func client(_ type: String, _ options: JSONValue?) throws -> Data {
        let own: [String: JSONValue] = [
            "type": .string(type), "challenge": options?["challenge"] ?? .null, "origin": .string(origin),
        ]
        return try JSON.encode(own.merging(clientData) { $1 })
    }

    private func head(_ named: JSONValue?, flags: UInt8) -> Data {
        sha256((relyingPartyID ?? named?.string ?? "").data) + [flags]
            + [24, 16, 8, 0].map { UInt8(signCount >> $0 & 0xff) }
    }

    private var coseKey: Data {
        let jwk = key.publicJWK
        func bytes(_ member: String?) -> Data { CBORWriter.bytes(member.flatMap { Data(base64URL: $0) } ?? Data()) }
        let number = CBORWriter.integer
        let members: [(Int, Data)] =
            switch key.algorithm {
            case .edDSA: [(1, number(1)), (3, number(-8)), (-1, number(6)), (-2, bytes(jwk.x))]
            case .rs256: [(1, number(3)), (3, number(-257)), (-1, bytes(jwk.n)), (-2, bytes(jwk.e))]
            case .es384: [(1, number(2)), (3, number(-35)), (-1, number(2)), (-2, bytes(jwk.x)), (-3, bytes(jwk.y))]
            default: [(1, number(2)), (3, number(-7)), (-1, number(1)), (-2, bytes(jwk.x)), (-3, bytes(jwk.y))]
            }
        return CBORWriter.map(members.map { (number($0), $1) })
    }

    private static func der(_ raw: Data) -> Data {
        let integers = [raw.prefix(32), raw.suffix(32)].flatMap { half -> [UInt8] in
            let digits = Array(half.drop { $0 == 0 })
            let positive = digits.first ?? 0x80 >= 0x80 ? [0] + digits : digits
            return [0x02, UInt8(positive.count)] + positive
        }
        return Data([0x30, UInt8(integers.count)] + integers)
    }
}

private enum CBORWriter {
    static func integer(_ number: Int) -> Data { number < 0 ? head(1, -1 - number) : head(0, number) }
    static func bytes(_ data: Data) -> Data { head(2, data.count) + data }
    static func text(_ text: String) -> Data { head(3, text.utf8.count) + text.data }
    static func map(_ members: [(Data, Data)]) -> Data { members.reduce(head(5, members.count)) { $0 + $1.0 + $1.1 } }

    private static func head(_ major: UInt8, _ value: Int) -> Data {
        if value < 24 { return Data([major << 5 | UInt8(value)]) }
        return value < 256
            ? Data([major << 5 | 24, UInt8(value)]) : Data([major << 5 | 25, UInt8(value >> 8), UInt8(value & 0xff)])
    }
}
