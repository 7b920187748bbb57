import KedgeCore
import KedgeSessions

/// The few services that every feature is built from, for one reading of the config. Routes keep only the parts that
/// they use.
package struct ServerContext {
    package let settings: ServerSettings
    package let providers: ProviderDirectory
    package let keys: KeyRing
    package let runtime: Runtime
    let pages: Pages
    let codeMail: CodeMail?
    let cookies: CookieJar
    let tokens: IdentityTokens
    /// Nil unless the config has `jwts`.
    let jwts: JWTIssuer?
    let proofs: DeviceProofs
    let authenticator: SessionAuthenticator
    let sessionCheck: SessionCheck

    init(settings: ServerSettings, providers: ProviderDirectory, keys: KeyRing, runtime: Runtime) throws {
        self.settings = settings
        self.providers = providers
        self.keys = keys
        self.runtime = runtime
        let services = runtime.services
        let clock = runtime.context.clock
        pages = try Pages(settings: settings)
        codeMail = providers.email == nil ? nil : try CodeMail(settings: settings)
        cookies = CookieJar(isSecure: settings.publicURL.isSecure)
        tokens = try IdentityTokens(
            issuer: settings.publicURL.origin, keys: keys, providers: providers, apps: settings.apps, clock: clock,
            cacheBytes: services.cacheSizes.assertions)
        jwts =
            settings.jwts.isEmpty
            ? nil
            : try JWTIssuer(
                publicURL: settings.publicURL, keys: keys, clock: clock, cacheBytes: services.cacheSizes.jwts)
        proofs = DeviceProofs(
            publicURL: settings.publicURL, keys: keys, sessions: services.sessions, seen: services.seen,
            recent: runtime.recentProofs, clock: clock)
        authenticator = SessionAuthenticator(
            publicURL: settings.publicURL, cookies: cookies, allowsBrowsers: settings.allowsBrowsers,
            sessionTokens: services.sessionTokens, sessions: services.sessions, proofs: proofs, clock: clock)
        sessionCheck = SessionCheck(authenticator: authenticator, sessions: services.sessions, providers: providers)
    }

    package var services: Services { runtime.services }
    package var clock: any TimeSource { runtime.context.clock }
}
