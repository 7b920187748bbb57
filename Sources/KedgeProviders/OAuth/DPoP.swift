import KedgeCore
import KedgeCrypto
import KedgeHTTP
import Synchronization

/// The claims of a DPoP proof (RFC 9449, section 4.2).
package struct DPoPClaims: Sendable, Decodable {
    package static let type: String = "dpop+jwt"

    package let jti: String
    package let htm: String
    package let htu: String
    package let iat: Double
    package let nonce: String?
    package let ath: String?
}

/// The newest nonce from each origin.
package final class DPoPNonces: Sendable {
    private let nonces: Mutex<BoundedCache<String, String>> = Mutex(BoundedCache(capacity: 4096))

    package func remember(from headers: Headers, origin: String) {
        guard let nonce = headers["dpop-nonce"], nonce.utf8.count <= 1024 else { return }
        nonces.withLock { $0[origin] = nonce }
    }

    func latest(from origin: String) -> String? { nonces.withLock { $0[origin] } }
}

final class DPoPSigner: Sendable {
    private let signer: JWTSigner
    private let clock: any TimeSource
    private let nonces: DPoPNonces

    init(key: Secret, context: ProviderContext) throws {
        signer = try JWTSigner(key: SigningKey(exported: key), type: DPoPClaims.type, embeddingKey: true)
        clock = context.clock
        nonces = context.nonces
    }

    /// `tokenDigest` is for resource servers only; authorization servers refuse it.
    func proof(_ method: Method, _ url: HTTPURL, tokenDigest: String? = nil) throws -> String {
        var claims = JSONObject()
        try claims.add("jti", Random.token(bytes: 15))
        try claims.add("htm", method.description)
        try claims.add("htu", url.withoutQuery)
        claims.add("iat", clock.now.seconds)
        try claims.add("nonce", nonces.latest(from: url.origin))
        try claims.add("ath", tokenDigest)
        return try signer.sign(json: claims.encoded())
    }
}
