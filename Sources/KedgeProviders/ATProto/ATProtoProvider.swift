import KedgeCore
import KedgeCrypto
import KedgeHTTP
import KedgeSessions

/// The AT Protocol OAuth client. Any server may vouch for the accounts whose DID documents lead to it, and no others.
package struct ATProtoProvider: RedirectProvider, AccountServers {
    package static let callbackPath: String = "/oauth/callback"
    /// Half of the shortest refresh token lifetime that the specification names.
    private static let keepAlive: Duration = .days(7)

    package let settings: ATProtoSettings
    package private(set) var context: ProviderContext
    private let publicURL: HTTPURL
    private let clientKeys: KeyRing.Keys<SigningKey>

    package init(settings: ATProtoSettings, publicURL: HTTPURL, keys: KeyRing, context: ProviderContext) {
        self.settings = settings
        self.publicURL = publicURL
        self.context = context
        clientKeys = keys.client
    }

    package var id: String { settings.id }
    package var name: String { settings.name }
    package var scope: String { settings.scope }
    package var policy: ProviderPolicy { settings.policy }
    /// The development client must come back to an IP address, and may not name `localhost`.
    package var redirectURI: HTTPURL {
        let byAddress =
            publicURL.origin.hasPrefix("http://localhost") ? HTTPURL("http://127.0.0.1:\(publicURL.port)") : nil
        return (byAddress ?? publicURL).at(Self.callbackPath)
    }

    package var usesFormPost: Bool { false }
    package var canForceConsent: Bool { true }
    package var registration: String { "nothing to register; its client ID is \(clientID)" }
    package var accountServers: (any AccountServers)? { self }
    package var backChannelLogout: (any BackChannelLogout)? { nil }
    package var allowedMethods: Set<String> { settings.allowedMethods }
    package var offersSignUp: Bool { settings.signUpServer != nil }

    private var identities: IdentityResolver { IdentityResolver(settings: settings, context: context) }
    private var discovery: ServerDiscovery { ServerDiscovery(fetcher: context.fetcher) }
    private var isConfidential: Bool { publicURL.isSecure }

    /// Without https, Kedge is the specification's development client, whose ID is its whole metadata.
    package var clientID: String {
        let development: Form = ["redirect_uri": redirectURI.description, "scope": settings.declaredScope]
        return isConfidential
            ? publicURL.at(ClientMetadata.path).description : "http://localhost?\(development.encoded)"
    }

    package func metadata(servedAt path: String, branding: Branding) -> ClientMetadata {
        ClientMetadata(
            url: publicURL.at(path), redirectURI: redirectURI, scope: settings.declaredScope, branding: branding,
            keys: isConfidential ? clientKeys.published : nil)
    }

    package func requireAccount(_ typed: String) async throws { _ = try await locate(typed) }

    /// Where the typed account signs in, and which account that is.
    package func locate(_ typed: String) async throws -> (server: AuthorizationServer, did: DID?, hint: String?) {
        let charged = charging(context.startBudget)
        let identities = charged.identities
        let discovery = charged.discovery
        switch try AccountInput(typed: typed) {
        case .server(let url):
            return (try await discovery.server(typedAs: url), nil, nil)
        case .handle(let handle):
            let document = try await identities.document(for: handle)
            return (try await discovery.server(for: document.pds), document.did, handle.description)
        case .did(let did):
            return (try await discovery.server(for: identities.document(for: did).pds), did, did.description)
        }
    }

    package func authorize(_ request: AuthorizationRequest) async throws -> (
        url: HTTPURL, pending: PendingAuthorization
    ) {
        try await charging(context.startBudget).push(request)
    }

    package func complete(_ pending: PendingAuthorization, callback: Form) async throws -> Authentication {
        try await charging(context.callbackBudget).redeem(callback, for: pending)
    }

    private func charging(_ budget: OriginBudget) -> ATProtoProvider {
        var provider = self
        provider.context = context.charging(budget)
        return provider
    }

    private func push(_ request: AuthorizationRequest) async throws -> (url: HTTPURL, pending: PendingAuthorization) {
        let (server, did, hint) = try await destination(of: request)
        var pending = PendingAuthorization(
            issuer: server.issuer, clientID: clientID, redirectURI: redirectURI.description)
        pending.clientKeyID = isConfidential ? clientKeys.activeID : nil
        pending.dpopKey = try SigningKey.generate().exported()
        pending.subject = did?.description
        pending.scope = settings.scope(for: request)
        var parameters = request.parameters(for: pending)
        parameters["login_hint"] = hint
        parameters["prompt"] = try prompt(for: request, at: server)
        // A sign-up that names no account leaves the server none to continue with by itself.
        let asking = hint == nil ? ["consent", "create"] : ["consent"]
        let willAsk = asking.contains { $0 == parameters["prompt"] && server.promptValues.contains($0) }
        guard willAsk || !request.needsConsent else { throw ConsentNotAssured() }
        let client = try client(for: pending.issuer, pending.clientID, pending.clientKeyID, pending.dpopKey)
        return (
            try await client.push(parameters, to: server.pushedAuthorization, authorizingAt: server.authorization),
            pending
        )
    }

    private func destination(of request: AuthorizationRequest) async throws -> (
        server: AuthorizationServer, did: DID?, hint: String?
    ) {
        let wantsAccount = request.loginHint == nil && request.prompt?.split(ascii: " ").contains("create") == true
        guard wantsAccount, let url = settings.signUpServer else { return try await locate(request.loginHint ?? "") }
        return (try await discovery.server(typedAs: url), nil, nil)
    }

    private func redeem(_ callback: Form, for pending: PendingAuthorization) async throws -> Authentication {
        let client = try client(for: pending.issuer, pending.clientID, pending.clientKeyID, pending.dpopKey)
        let code = try AuthorizationCode(from: callback, for: client, requiresIssuer: true) { $0 == pending.issuer }
        let server = try await discovery.server(named: pending.issuer)
        let response = try await client.redeem(code, for: pending, at: server.token)
        let tokens = response.tokens(
            scope: PermissionSets.naming(in: response.scope() ?? "", from: pending.scope ?? ""), refreshToken: nil,
            keepAlive: Self.keepAlive, now: context.clock.now)
        var grant = pending.grant(tokens, subject: response.subject ?? "", under: policy.scopeRules)
        do {
            guard response.isDPoPBound else { throw ProviderError.invalid("The tokens are not bound with DPoP.") }
            guard tokens.scope.split(ascii: " ").contains("atproto") else {
                throw ProviderError.invalid("The server did not grant the atproto scope.")
            }
            guard let did = DID(grant.subject) else { throw ProviderError.invalid("The tokens name no account.") }
            guard pending.subject == nil || pending.subject == did.description else {
                throw ProviderError.invalid("You signed in to another account than the one you asked for.")
            }
            let document = try await identities.document(for: did)
            guard try await discovery.issuer(of: document.pds).origin == server.issuer else {
                throw ProviderError.invalid("That server does not speak for this account.")
            }
            try server.requireServing(document.pds)
            grant.pds = document.pds.origin
            let profile = await profile(of: document, known: nil)
            let identity = VerifiedIdentity(provider: id, id: IdentityID(did.description), profile: profile)
            return Authentication(identity: identity, method: .redirect, grant: grant)
        } catch {
            discard(grant)
            throw error
        }
    }

    package func refresh(_ grant: Grant, beforeSpending: @Sendable () async throws -> Void) async throws -> Renewal {
        guard let did = DID(grant.subject) else { throw ProviderError.invalid("The grant names no account.") }
        // The account may have moved. A new PDS is followed; a new issuer must never see these tokens.
        let document = try await identities.document(forGrantOf: did)
        guard try await discovery.issuer(of: document.pds).origin == grant.issuer else {
            throw GrantRefusal.issuerChanged
        }
        let server = try await discovery.server(named: grant.issuer)
        try server.requireServing(document.pds)
        let response = try await client(for: grant.issuer, grant.clientID, grant.clientKeyID, grant.dpopKey)
            .refresh(grant, scope: grant.tokens.scope, at: server.token, beforeSpending: beforeSpending)
        guard response.subject == nil || response.subject == grant.subject else {
            throw GrantRefusal.refused("another_subject")
        }
        var renewed = grant
        renewed.pds = document.pds.origin
        // The server wrote the earlier scope. Only the config's sets are carried over, or it could add more each time.
        let asked = Scope.words(of: grant.tokens.scope).filter(offeredScopes.contains).joined(separator: " ")
        let scope = PermissionSets.naming(in: response.scope() ?? grant.tokens.scope, from: asked)
        renewed.tokens = response.tokens(
            scope: scope, refreshToken: grant.tokens.refresh, keepAlive: Self.keepAlive, now: context.clock.now)
        return Renewal(grant: renewed) { await profile(of: document, known: $0) }
    }

    package func revoke(_ grant: Grant) async throws {
        guard let endpoint = try await discovery.server(named: grant.issuer).revocation else { return }
        try await client(for: grant.issuer, grant.clientID, grant.clientKeyID, grant.dpopKey)
            .revoke(grant.tokens, at: endpoint)
    }

    /// Each account has a server of its own, so what can be checked is the services that lead to them.
    package func check() async throws {
        if isConfidential, let fault = ClientMetadata.fault(ofOrigin: publicURL) {
            throw ProviderError.misconfigured(
                """
                AT Protocol servers refuse this publicUrl, since it \(fault). \
                Use https on a public domain name without a port, or http://127.0.0.1 for development.
                """)
        }
        if let url = settings.signUpServer { _ = try await discovery.server(typedAs: url) }
        for service in [settings.plcURL, settings.handleResolver].compactMap({ $0 }) {
            let reply = try await context.fetcher.ask(OutboundRequest(.get, service, trust: .configured))
            if reply.isOutage { throw reply.failure(service.host) }
        }
    }

    /// The reference server takes one value, and ignores `max_age`, which a new login always meets. It is not sent
    /// `select_account`, which it refuses in a browser where nobody has signed in yet.
    private func prompt(for request: AuthorizationRequest, at server: AuthorizationServer) throws -> String? {
        var values = Set((request.prompt?.split(ascii: " ") ?? []) + (request.maxAge == nil ? [] : ["login"]))
        // An older server refuses `create`, and offers a new account on its first page all the same.
        if !server.promptValues.contains("create") { values.remove("create") }
        if request.needsConsent { values.insert("consent") }
        guard values.contains("none") else { return ["create", "login", "consent"].first(where: values.contains) }
        guard isConfidential, !values.contains("login") else { throw ProviderError.denied(code: "login_required") }
        return "none"
    }

    private func client(for issuer: String, _ clientID: String, _ keyID: String?, _ dpopKey: Secret?) throws
        -> OAuthClient
    {
        let authentication: ClientAuthentication? = try keyID.map { keyID in
            // Signing with any other key would make the server destroy the grant.
            guard let key = clientKeys.all[keyID] else { throw KeyRing.MissingKey(id: keyID) }
            return .privateKeyJWT(key, keyID: keyID, audience: .issuer)
        }
        return OAuthClient(
            context: context, trust: .stranger, issuer: issuer, clientID: clientID, redirectURI: redirectURI,
            authentication: authentication ?? .none, dpopKey: dpopKey)
    }

    private func profile(of document: DIDDocument, known: Profile?) async -> Profile {
        async let handle = identities.verifiedHandle(of: document, known: known?.handle)
        let record = try? await ProfileRecord(of: document, using: context.fetcher)
        return Profile(
            handle: await handle?.description ?? Profile.invalidHandle,
            displayName: record == nil ? known?.displayName : record?.displayName,
            avatar: record == nil ? known?.avatar : record?.avatar, pds: document.pds.origin)
    }
}
