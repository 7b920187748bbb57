import KedgeCore
import KedgeHTTP
import KedgeSessions

/// Tells an app whether its session is live, and whose it is.
final class SessionCheck: Sendable {
    private let authenticator: SessionAuthenticator
    private let sessions: SessionService
    private let providers: ProviderDirectory

    init(authenticator: SessionAuthenticator, sessions: SessionService, providers: ProviderDirectory) {
        self.authenticator = authenticator
        self.sessions = sessions
        self.providers = providers
    }

    func answer(_ call: Call) async throws -> Response {
        let live = try await authenticator.session(of: call)
        var answer = JSONObject()
        answer.add("valid", true)
        try answer.add("userId", live.user.id.description)
        // Anchor's name for the same.
        try answer.add("did", live.user.id.description)
        answer.add("guest", live.user.isGuest)
        try answer.add("identity", live.session.identityID.description)
        try answer.add("handle", live.profile.handle)
        try answer.add("userHandle", live.profile.handle)
        try answer.add("provider", live.session.provider)
        try answer.add("scope", live.grant?.scope ?? "")
        try answer.add("groups", providers.sharedGroups(of: live, now: authenticator.clock.now))
        try answer.add("roles", live.user.roles)
        answer.add("metadata", json: live.user.metadata.json)
        answer.add("expiresAt", sessions.expiry(of: live).milliseconds)
        try answer.add("displayName", live.profile.displayName)
        try answer.add("avatar", live.profile.avatar)
        try answer.add("email", live.profile.email)
        return .json(encoded: answer.encoded())
    }
}
