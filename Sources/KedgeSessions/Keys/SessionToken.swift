import FoundationEssentials
import KedgeCore
import KedgeCrypto

/// What a session token holds. `docs/reference/session-tokens.md` specifies its sealed form.
package struct SessionToken: Sendable, CustomReflectable {
    package enum Purpose: UInt8, Sendable, CaseIterable {
        case app = 1
        case access = 2
        case refresh = 3
        case browser = 4
        /// The one-time code of the `code` hand-off.
        case code = 5
        /// An access token that is good only with a proof from the session's device key.
        case boundAccess = 6
    }

    package enum Unreadable: Error, Equatable {
        case malformed
        case unknownKey(String)
    }

    static let prefix: String = "k1."
    static let keyIDSize: Int = 12
    static let secretSize: Int = 32
    private static let plaintextSize: Int = secretSize + 1 + 4 + 8
    private static let sealedSize: Int = 114

    /// Inline, since every cached session has an opened token.
    private let secret: InlineArray<32, UInt8>
    package let hash: SessionHash
    package private(set) var purpose: Purpose
    package private(set) var generation: UInt32
    package private(set) var expiresAt: Timestamp?
    /// The key that it was sealed under.
    package let keyID: String

    package var customMirror: Mirror { Mirror(self, children: ["hash": hash]) }

    var secretBytes: Data { Data(secret.indices.map { secret[$0] }) }

    /// The first token of a new session.
    package init(newFor purpose: Purpose, expiresAt: Timestamp? = nil, keys: KeyRing) {
        let random = Random.bytes(Self.secretSize)
        secret = InlineArray { random[$0] }
        hash = SessionHash(sha256(random).base64URL)
        self.purpose = purpose
        generation = 1
        self.expiresAt = expiresAt
        keyID = keys.session.activeID
    }

    package init(opening sealed: Secret, keys: KeyRing) throws(Unreadable) {
        let text = sealed.reveal()
        guard text.utf8.count == Self.sealedSize, text.starts(withBytesOf: Self.prefix) else { throw .malformed }
        let headSize = Self.prefix.utf8.count + Self.keyIDSize + 1
        keyID = text.text(inBytes: Self.prefix.utf8.count..<headSize - 1)
        guard let sealingKey = keys.session.all[keyID] else { throw .unknownKey(keyID) }
        guard let box = Data(base64URL: text.text(inBytes: headSize..<Self.sealedSize)),
            let plaintext = sealingKey.open(box, context: text.text(inBytes: 0..<headSize)).map([UInt8].init),
            plaintext.count == Self.plaintextSize, let purpose = Purpose(rawValue: plaintext[Self.secretSize])
        else { throw .malformed }
        secret = InlineArray { plaintext[$0] }
        hash = SessionHash(sha256(Data(plaintext.prefix(Self.secretSize))).base64URL)
        self.purpose = purpose
        generation = UInt32(bigEndianBytes: plaintext.suffix(12).prefix(4))
        let expiry = Int64(bigEndianBytes: plaintext.suffix(8))
        expiresAt = expiry == 0 ? nil : Timestamp(milliseconds: expiry)
    }

    /// Another token of the same session.
    package func sibling(_ purpose: Purpose, generation: UInt32, expiresAt: Timestamp? = nil) -> SessionToken {
        var sibling = self
        sibling.purpose = purpose
        sibling.generation = generation
        sibling.expiresAt = expiresAt
        return sibling
    }

    package func sealed(with keys: KeyRing) throws -> Secret {
        let head = "\(Self.prefix)\(keys.session.activeID)."
        let expiry = expiresAt?.milliseconds ?? 0
        let secretAndPurpose = secretBytes + [purpose.rawValue]
        let plaintext = secretAndPurpose + generation.bigEndianBytes + expiry.bigEndianBytes
        return Secret(head + (try keys.session.active.seal(plaintext, context: head).base64URL))
    }

    package func hasExpired(at now: Timestamp) -> Bool { expiresAt.map { $0 <= now } ?? false }

    /// Whether the text may hold a sealed token, under any key.
    package static func isMentioned(in text: String) -> Bool {
        text.ranges(of: prefix).contains { text[$0.upperBound...].dropFirst(keyIDSize).first == "." }
    }
}

extension FixedWidthInteger {
    fileprivate init(bigEndianBytes bytes: ArraySlice<UInt8>) { self = bytes.reduce(0) { $0 << 8 | Self($1) } }

    fileprivate var bigEndianBytes: Data {
        Data(stride(from: Self.bitWidth - 8, through: 0, by: -8).map { UInt8(truncatingIfNeeded: self >> $0) })
    }
}
