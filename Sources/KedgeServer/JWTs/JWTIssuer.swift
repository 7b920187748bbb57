import KedgeCore
import KedgeCrypto
import KedgeHTTP
import KedgeSessions

/// Signs access tokens for data layers (RFC 9068).
///
/// A data layer may check neither `typ` nor `aud`, and takes any key that is published. So these tokens have an issuer
/// and keys of their own, and no ID token or assertion verifies there.
final class JWTIssuer: Sendable {
    struct Issued {
        let jwt: String
        let audience: String
        let issuedAt: Timestamp
        let life: Duration
    }

    static let path: String = "/jwt"
    /// JWT libraries refuse an `iat` that their own clock has not reached.
    private static let backdating: Duration = .seconds(5)

    let issuer: String
    let publicKeys: JWKSet
    private let signer: JWTSigner
    private let clock: any TimeSource
    private let recent: DerivedCache<Issued>

    init(publicURL: HTTPURL, keys: KeyRing, clock: any TimeSource, cacheBytes: Int) throws {
        recent = DerivedCache(bytes: cacheBytes)
        guard let keys = keys.jwt else {
            throw Application.Invalid(
                description: "jwts needs a jwt key, and the key file has none. Run `kedge keys add jwt`.")
        }
        issuer = publicURL.origin + Self.path
        publicKeys = JWKSet(
            keys: keys.all.sorted { $0.key < $1.key }.map { $1.publicJWK.published(as: $0, algorithm: .rs256) })
        signer = try JWTSigner(key: keys.active, type: "at+jwt", keyID: keys.activeID)
        self.clock = clock
    }

    /// The caller has passed the audience's gate.
    func issue(to live: LiveSession, for audience: JWTAudience) throws -> Issued {
        let now = clock.now
        // PowerSync measures the hour from `iat`.
        let life = min(audience.life, JWTAudience.longestLife - Self.backdating)
        let metadata = try live.user.metadata.members
        var claims = audience.claims.compactMapValues { $0.value(for: live, metadata: metadata) }
        claims["iss"] = .string(issuer)
        claims["sub"] = .string(live.user.id.description)
        claims["aud"] = .string(audience.name)
        claims["iat"] = .integer((now - Self.backdating).seconds)
        claims["exp"] = .integer((now + life).seconds)
        claims["jti"] = .string(Random.token(bytes: 16))
        claims["client_id"] = .string(live.session.app)
        claims["guest"] = live.user.isGuest ? .bool(true) : nil
        return Issued(jwt: try signer.sign(claims), audience: audience.name, issuedAt: now, life: life)
    }

    /// For a route, which cannot afford a signature for each call. The upstream gets one with most of its life left.
    func recentJWT(of live: LiveSession, for audience: JWTAudience) throws -> String {
        let (now, variant) = (clock.now, audience.name.hashValue)
        if let known = recent.value(for: live, variant: variant), known.audience == audience.name,
            known.issuedAt <= now, now < known.issuedAt + known.life / 5
        {
            return known.jwt
        }
        let issued = try issue(to: live, for: audience)
        recent.keep(issued, bytes: issued.jwt.utf8.count, for: live, variant: variant)
        return issued.jwt
    }
}
