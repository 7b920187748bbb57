import KedgeCore
import KedgeCrypto
import KedgeSessions

/// The JWTs that Kedge signs. Their `typ` keeps one kind from passing for the other.
final class IdentityTokens: Sendable {
    private struct OwnClaims: Decodable {
        let iss: String
        let aud: String
        let exp: Int64
        let sid: String
        let delegate: Bool?
    }

    private struct Assertion {
        let audience: String
        let delegates: Bool
        let issuedAt: Timestamp
        let jwt: String

        func serves(_ gate: Gate, at now: Timestamp) -> Bool {
            let isRecent = issuedAt <= now && now < issuedAt + IdentityTokens.assertionReuse
            return isRecent && audience == gate.audience && delegates == gate.delegates
        }
    }

    private static let idTokenType: String = "JWT"
    private static let idTokenLifetime: Duration = .hours(1)
    private static let assertionType: String = "kedge-identity+jwt"
    private static let assertionLifetime: Duration = .minutes(5)
    /// A backend always gets an assertion with most of its life left.
    private static let assertionReuse: Duration = .minutes(1)
    /// Assertions travel in headers and ID tokens in URLs, of which many servers take no more than 8 KB.
    private static let listBytes: Int = 4096

    let publicKeys: JWKSet
    private let issuer: String
    private let providers: ProviderDirectory
    private let clock: any TimeSource
    private let assertionSigner: JWTSigner
    /// By app ID.
    private let idTokenSigners: [String: JWTSigner]
    private let verifyingKeys: [String: VerifyingKey]
    private let assertions: DerivedCache<Assertion>

    init(
        issuer: String, keys: KeyRing, providers: ProviderDirectory, apps: [App], clock: any TimeSource, cacheBytes: Int
    ) throws {
        assertions = DerivedCache(bytes: cacheBytes)
        self.issuer = issuer
        self.providers = providers
        self.clock = clock
        let rsaKeys = keys.rsa.sorted { $0.key < $1.key }.map {
            $0.value.publicJWK.published(as: $0.key, algorithm: .rs256)
        }
        publicKeys = JWKSet(keys: keys.signing.published.keys + rsaKeys)
        assertionSigner = try JWTSigner(
            key: keys.signing.active, type: Self.assertionType, keyID: keys.signing.activeID)
        idTokenSigners = Dictionary(
            uniqueKeysWithValues: try apps.map { ($0.id, try Self.idTokenSigner(for: $0, keys: keys)) })
        verifyingKeys = try keys.signing.all.merging(keys.rsa) { $1 }.mapValues { try VerifyingKey($0.publicJWK) }
    }

    func userinfo(of live: LiveSession) -> IdentityClaims {
        IdentityClaims(live, groups: providers.sharedGroups(of: live, now: clock.now))
    }

    func idToken(for live: LiveSession, nonce: String?) throws -> String {
        guard let signer = idTokenSigners[live.session.app] else { throw SessionError.notConfigured }
        var claims = claims(of: live, audience: live.session.app, lifetime: Self.idTokenLifetime, now: clock.now)
        claims.nonce = nonce
        // It travels in URLs, and so into logs.
        claims.metadata = nil
        claims.limitGroups(toBytes: Self.listBytes)
        return try signer.sign(claims)
    }

    /// One that `assertion` made a moment ago, if it still serves.
    func recentAssertion(for live: LiveSession, at gate: Gate) -> String? {
        let known = assertions.value(for: live, variant: Self.variant(for: gate))
        return known?.serves(gate, at: clock.now) == true ? known?.jwt : nil
    }

    func assertion(for live: LiveSession, at gate: Gate, did: IdentityID?) throws -> String {
        let now = clock.now
        var claims = claims(of: live, audience: gate.audience, lifetime: Self.assertionLifetime, now: now)
        claims.delegate = gate.delegates ? true : nil
        claims.did = did
        claims.limitGroups(toBytes: Self.listBytes)
        let jwt = try assertionSigner.sign(claims)
        let assertion = Assertion(audience: gate.audience, delegates: gate.delegates, issuedAt: now, jwt: jwt)
        assertions.keep(assertion, bytes: jwt.utf8.count, for: live, variant: Self.variant(for: gate))
        return jwt
    }

    /// The session that a backend may act as, and the backend that the assertion was made for.
    func delegation(_ assertion: Secret) throws -> (session: SessionHash, audience: String) {
        guard let claims = ownClaims(in: assertion.reveal(), type: Self.assertionType), claims.delegate == true else {
            throw SessionError.invalid
        }
        guard clock.now.seconds < claims.exp else { throw SessionError.tokenExpired }
        return (SessionHash(claims.sid), claims.aud)
    }

    /// The session and the app of one of Kedge's ID tokens, expired or not.
    func session(hintedAtBy idToken: String) -> (session: SessionHash, app: String)? {
        ownClaims(in: idToken, type: Self.idTokenType).map { (SessionHash($0.sid), $0.aud) }
    }

    private func ownClaims(in text: String, type: String) -> OwnClaims? {
        guard let jwt = try? JWT(text), jwt.header.typ == type, let key = jwt.header.kid.flatMap({ verifyingKeys[$0] }),
            let claims = try? jwt.claims(OwnClaims.self, signedBy: key), claims.iss == issuer
        else { return nil }
        return claims
    }

    private func claims(of live: LiveSession, audience: String, lifetime: Duration, now: Timestamp) -> IdentityClaims {
        var claims = userinfo(of: live)
        // Backdated a little, since JWT libraries refuse an `iat` that their own clock has not reached.
        let issuedAt = now - .seconds(5)
        claims.iss = issuer
        claims.aud = audience
        claims.iat = issuedAt.seconds
        claims.exp = (issuedAt + lifetime).seconds
        return claims
    }

    private static func variant(for gate: Gate) -> Int { gate.audience.hashValue &+ (gate.delegates ? 1 : 0) }

    private static func idTokenSigner(for app: App, keys: KeyRing) throws -> JWTSigner {
        guard app.idTokenAlgorithm == .rs256 else {
            return try JWTSigner(key: keys.signing.active, type: idTokenType, keyID: keys.signing.activeID)
        }
        guard let keyID = keys.activeRSAKeyID, let key = keys.rsa[keyID] else {
            throw Application.Invalid(
                description: """
                    The app \(app.id) wants RS256, and the key file has no active rsa key. \
                    Run `kedge keys add rsa`, reload, and then `kedge keys promote`.
                    """)
        }
        return try JWTSigner(key: key, type: idTokenType, keyID: keyID)
    }
}
