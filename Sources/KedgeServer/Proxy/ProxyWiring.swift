/// Routes, `/xrpc/`, forward authentication and jobs, around the one gatekeeper that they all ask.
struct Proxy {
    let gatekeeper: Gatekeeper
    let routes: ProxyRoutes
    let forwardAuth: ForwardAuthRoutes
    let limitedTokens: LimitedTokenRoutes
    let jobs: JobCalls

    init(_ context: ServerContext) {
        let (settings, providers, runtime) = (context.settings, context.providers, context.runtime)
        let services = context.services
        let openGrants = OpenGrants(
            grants: services.grants, context: runtime.context, cacheBytes: services.cacheSizes.openedGrants)
        let grantSelector = GrantSelector(
            providers: providers, sessions: services.sessions, users: services.users, openGrants: openGrants)
        let upstreams = Upstreams(
            http: runtime.context.http, grants: services.grants, openGrants: openGrants, budget: runtime.callBudget,
            webSocketBudget: runtime.webSocketBudget, spools: runtime.spools, limits: settings.limits)
        let identities = IdentityHeaders(tokens: context.tokens, grantSelector: grantSelector)
        gatekeeper = Gatekeeper(
            settings: settings, providers: providers, authenticator: context.authenticator, sessions: services.sessions,
            users: services.users, tokens: context.tokens, grantSelector: grantSelector)
        routes = ProxyRoutes(
            settings: settings, providers: providers, gatekeeper: gatekeeper, identities: identities,
            jwts: context.jwts, upstreams: upstreams, streams: runtime.streams, log: runtime.log)
        limitedTokens = LimitedTokenRoutes(
            authenticator: context.authenticator, gatekeeper: gatekeeper, keys: context.keys)
        forwardAuth = ForwardAuthRoutes(gates: settings.forwardAuth, gatekeeper: gatekeeper, identities: identities)
        jobs = JobCalls(gatekeeper: gatekeeper, proxy: routes, audit: services.audit)
    }
}
