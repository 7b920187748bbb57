import KedgeCore
import KedgeCrypto
import KedgeHTTP
import KedgeSessions

/// A configured OIDC or OAuth 2 provider. It contacts nobody until it is used, so one that is down stops nothing else.
package struct OAuthProvider: RedirectProvider, BackChannelLogout {
    package private(set) var settings: OAuthSettings
    package let redirectURI: HTTPURL
    package let context: ProviderContext

    package init(settings: OAuthSettings, publicURL: HTTPURL, context: ProviderContext) {
        self.settings = settings
        self.context = context
        redirectURI = publicURL.at("/v1/auth/\(settings.id)/callback")
    }

    package var id: String { settings.id }
    package var name: String { settings.name }
    package var scope: String { settings.scope }
    package var policy: ProviderPolicy { settings.policy }
    package var usesFormPost: Bool { settings.usesFormPost }
    package var canForceConsent: Bool { settings.obeysConsentPrompt }
    package var appSecret: Secret? { settings.provesAppSecret ? settings.authentication.secret : nil }
    package var registration: String { "register the redirect URI \(redirectURI)" }
    package var accountServers: (any AccountServers)? { nil }
    package var backChannelLogout: (any BackChannelLogout)? { self }
    package var nativeSheets: (any NativeSheets)? { settings.isOIDC ? self : nil }
    package var serverNotifications: (any ServerNotifications)? { settings.sendsNotifications ? self : nil }

    package func authorize(_ request: AuthorizationRequest) async throws -> (
        url: HTTPURL, pending: PendingAuthorization
    ) {
        let metadata = try await metadata()
        var pending = try newAuthorization()
        pending.scope = settings.scope(for: request, supported: metadata.scopes)
        pending.authenticatedSince = settings.maxAge(for: request).map { context.clock.now - .seconds($0) }
        let parameters = settings.parameters(for: request, pending: pending)
        let willAsk = parameters["prompt"]?.split(ascii: " ").contains("consent") == true
        guard willAsk || !request.needsConsent else { throw ConsentNotAssured() }
        guard let endpoint = metadata.pushedAuthorization else {
            return (metadata.authorization.adding(parameters), pending)
        }
        let url = try await client(dpopKey: pending.dpopKey)
            .push(parameters, to: endpoint, authorizingAt: metadata.authorization)
        return (url, pending)
    }

    package func complete(_ pending: PendingAuthorization, callback: Form) async throws -> Authentication {
        let metadata = try await metadata()
        guard pending.issuer == settings.authority else {
            throw ProviderError.invalid("The provider has been replaced.")
        }
        let client = client(dpopKey: pending.dpopKey)
        let code = try AuthorizationCode(from: callback, for: client, requiresIssuer: metadata.sendsIssuerParameter) {
            // Without a known issuer, the provider's own callback path is what tells it from the others.
            settings.issuer == nil || settings.issuerRules.acceptsInCallback($0, issuer: metadata.issuer)
        }
        let response = try await client.redeem(code, for: pending, at: metadata.token)
        let tokens = tokens(from: response, scope: pending.scope ?? settings.scope, refreshToken: nil)
        let unverified = pending.grant(tokens, subject: "", under: policy.scopeRules)
        do {
            try requireAgreedBinding(of: response, with: pending)
            let idToken = try await verifier(for: metadata)?.idTokenClaims(response.idToken, ending: pending)
            let claims = try await claims(idToken: idToken, grant: unverified, metadata: metadata)
            var identity = VerifiedIdentity(provider: id, id: claims.identityID, profile: claims.profile(known: nil))
            identity.upstreamSession = idToken?.upstreamSession
            identity.authenticatedAt = idToken?.time("auth_time")
            identity.profile.displayName = displayName(in: callback) ?? identity.profile.displayName
            let grant = pending.grant(tokens, subject: claims.subject, under: policy.scopeRules)
            return Authentication(identity: identity, method: .redirect, grant: grant)
        } catch {
            discard(unverified)
            throw error
        }
    }

    package func refresh(_ grant: Grant, beforeSpending: @Sendable () async throws -> Void) async throws -> Renewal {
        guard settings.isOwn(issuer: grant.issuer) else {
            // The store lets no issuer change under a grant that is in use, so this node's config is behind the others'.
            throw ProviderError.unavailable("The grant is from another issuer than the one now configured.")
        }
        guard grant.clientID == settings.clientID else {
            // Another client would be told invalid_grant, and a slip in the config must sign nobody out.
            guard let owner = acting(as: grant.clientID) else {
                throw ProviderError.unavailable("The grant belongs to another clientId than the one now configured.")
            }
            return try await owner.refresh(grant, beforeSpending: beforeSpending)
        }
        let metadata = try await metadata()
        let response = try await client(dpopKey: grant.dpopKey)
            .refresh(grant, scope: settings.scope(toRefresh: grant), at: metadata.token, beforeSpending: beforeSpending)
        let identityID = settings.identityID(of: grant.subject)
        // OIDC Core, section 12.2.
        if settings.isOIDC, let subject = response.unverifiedClaims.flatMap(settings.issuerRules.subject) {
            guard settings.identityID(of: subject) == identityID else { throw GrantRefusal.refused("another_subject") }
        }
        var renewed = grant
        renewed.tokens = tokens(from: response, scope: grant.tokens.scope, refreshToken: grant.tokens.refresh)
        return Renewal(grant: renewed) { [renewed] known in
            var idToken: JSONValue?
            if let text = response.idToken { idToken = try? await verifier(for: metadata)?.idTokenClaims(text) }
            guard let claims = try? await claims(idToken: idToken, grant: renewed, metadata: metadata),
                claims.identityID == identityID
            else { return known }
            var profile = claims.profile(known: known)
            if profile.groups?.isEmpty == false, !claims.statesGroups {
                // A token that could not be verified, or userinfo that failed, is an outage and starts no clock.
                let isByDesign = response.idToken == nil && !claims.lacksUserinfo
                profile.groupsUnconfirmedSince = known.groupsUnconfirmedSince ?? (isByDesign ? context.clock.now : nil)
            }
            return profile
        }
    }

    package func revoke(_ grant: Grant) async throws {
        guard settings.isOwn(issuer: grant.issuer) else { return }
        let metadata = try await metadata()
        if let endpoint = metadata.revocation {
            let owner = acting(as: grant.clientID) ?? self
            try await owner.client(dpopKey: grant.dpopKey).revoke(grant.tokens, at: endpoint)
        } else if settings.usesGitHubAPI, let user = metadata.userinfo, let secret = settings.authentication.secret {
            try await GitHubAPI(user: user, fetcher: context.fetcher)
                .revoke(grant.tokens.access, clientID: grant.clientID, secret: secret)
        }
    }

    package func check() async throws {
        let metadata = try await metadata()
        if let verifier = verifier(for: metadata) {
            try await verifier.keys.requireAny()
        } else {
            let reply = try await context.fetcher.ask(OutboundRequest(.get, metadata.authorization, trust: .configured))
            if reply.isOutage { throw reply.failure("The authorization endpoint") }
        }
        let pending = try newAuthorization()
        try await client(dpopKey: pending.dpopKey).requireAcceptance(of: pending, at: metadata.token)
    }

    package func logoutNotice(_ token: String) async throws -> LogoutNotice {
        guard let verifier = verifier(for: try await metadata()) else {
            throw ProviderError.invalid("A plain OAuth 2 provider signs no logout tokens.")
        }
        return try await verifier.logoutNotice(token)
    }

    /// This provider as another of the operator's clients, such as an app's own. Nil unless its credentials serve all.
    func acting(as clientID: String) -> OAuthProvider? {
        guard settings.authentication.servesEveryClient else { return nil }
        var other = self
        other.settings.clientID = clientID
        return other
    }

    func requireAgreedBinding(of response: TokenResponse, with pending: PendingAuthorization) throws {
        guard response.isDPoPBound == (pending.dpopKey != nil) else {
            throw ProviderError.invalid("The provider's tokens do not agree with the dpop setting.")
        }
    }

    func metadata() async throws -> ProviderMetadata { try await ProviderMetadata(settings, context: context) }

    func verifier(for metadata: ProviderMetadata) -> TokenVerifier? {
        TokenVerifier(settings: settings, metadata: metadata, context: context)
    }

    func client(dpopKey: Secret?) -> OAuthClient {
        OAuthClient(
            context: context, trust: .configured, issuer: settings.authority, clientID: settings.clientID,
            redirectURI: redirectURI, authentication: settings.authentication, dpopKey: dpopKey,
            dialect: settings.dialect,
            takesIDTokenAlone: settings.isOIDC)
    }

    func newAuthorization() throws -> PendingAuthorization {
        var pending = PendingAuthorization(
            issuer: settings.authority, clientID: settings.clientID, redirectURI: redirectURI.description)
        if !settings.usesPKCE { pending.verifier = nil }
        if settings.isOIDC, settings.usesNonce { pending.nonce = Random.token() }
        if settings.usesDPoP { pending.dpopKey = try SigningKey.generate().exported() }
        return pending
    }

    func tokens(from response: TokenResponse, scope: String, refreshToken: Secret?) -> Grant.Tokens {
        let now = context.clock.now
        let granted = response.scope(hasCommas: settings.dialect.hasCommaScopes) ?? scope
        var tokens = response.tokens(
            scope: granted, refreshToken: refreshToken, keepAlive: settings.keepAlive, now: now)
        // The margin covers the minute by which a refresh comes early.
        if let interval = settings.shortestRefreshInterval { tokens.expiresAt = now + interval + .minutes(2) }
        return tokens
    }

    func claims(idToken: JSONValue?, grant: Grant, metadata: ProviderMetadata) async throws -> UserClaims {
        let endpoint = metadata.userinfo.map {
            UserinfoEndpoint(url: $0, verifier: verifier(for: metadata), appSecret: appSecret, fetcher: context.fetcher)
        }
        return try await UserClaims(
            idToken: idToken, grant: grant, endpoint: endpoint, settings: settings, context: context)
    }

    /// A name that came unsigned through the browser, as Apple's does. It is only ever shown.
    private func displayName(in callback: Form) -> String? {
        guard let field = settings.callbackUserField, let text = callback[field],
            let name = (try? JSON.decode(JSONValue.self, from: text.data))?["name"]
        else { return nil }
        return ["firstName", "lastName"].compactMap { name[$0]?.string }.joined(separator: " ").clipped(to: 256)
    }
}
