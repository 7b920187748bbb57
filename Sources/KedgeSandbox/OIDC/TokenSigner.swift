import FoundationEssentials
import KedgeCore
import KedgeCrypto
import Synchronization

/// The OIDC provider's keys, and its honest and dishonest ways to sign.
final class TokenSigner: Sendable {
    private struct Key {
        let id: String = Random.token(bytes: 6)
        let key: SigningKey

        var jwk: JWK { key.publicJWK.published(as: id, algorithm: key.algorithm) }
    }

    /// Making one takes longer than most tests do, so it is made on demand, and a process's sandboxes share it.
    private static let firstKey: Result<SigningKey, any Error> = Result { try .generate(.rs256) }

    /// Newest first.
    private let keys: Mutex<[Key]> = Mutex([])

    func published() throws -> JWKSet { JWKSet(keys: try ring().map(\.jwk)) }

    func rotate(to algorithm: SignatureAlgorithm, keepingPrevious: Bool) throws {
        let key = Key(key: try .generate(algorithm))
        keys.withLock { $0 = [key] + $0.prefix(keepingPrevious ? 1 : 0) }
    }

    func sign(_ claims: JSONValue, type: String, forgery: Settings.Forgery) throws -> String {
        let current = try ring()[0]
        func token(_ algorithm: String, signature: (Data) throws -> Data) throws -> String {
            let header = ["alg": algorithm, "typ": type, "kid": current.id]
            let signed = "\(try JSON.encode(header).base64URL).\(try JSON.encode(claims).base64URL)"
            return "\(signed).\(try signature(signed.data).base64URL)"
        }
        let algorithm = current.key.algorithm.rawValue
        return switch forgery {
        case .honest: try token(algorithm, signature: current.key.sign)
        case .wrongSignature: try token(algorithm) { try current.key.sign($0 + [0]) }
        case .algNone: try token("none") { _ in Data() }
        case .hmacWithPublicKey: try token("HS256") { Self.hmac($0, key: try JSON.encode(current.jwk)) }
        }
    }

    private func ring() throws -> [Key] {
        try keys.withLock { keys in
            if keys.isEmpty { keys = [Key(key: try Self.firstKey.get())] }
            return keys
        }
    }

    /// RFC 2104, for forgeries alone: KedgeCrypto leaves HMAC out on purpose.
    private static func hmac(_ message: Data, key: Data) -> Data {
        let block = ((key.count > 64 ? sha256(key) : key) + Data(count: 64)).prefix(64)
        return sha256(Data(block.map { $0 ^ 0x5c }) + sha256(Data(block.map { $0 ^ 0x36 }) + message))
    }
}
