import KedgeCore

/// The hash of a session's secret. It names the session in the store, in logs and in the API, and opens nothing.
package struct SessionHash: Sendable, Hashable, CustomStringConvertible {
    private let key: HashedText

    package init(_ text: String) { key = HashedText(text) }

    package var description: String { key.text }

    var fingerprint: Int { key.fingerprint }
}

extension SessionHash: Packable {
    func pack(into packer: inout Packer) { packer.add(description) }
    init(from unpacker: inout Unpacker) { self.init(unpacker.next(String.self)) }
}

/// One sign-in on one device, made with one identity. A restore key or a passkey can give the sign-in further sessions.
package struct Session: Sendable, Equatable {
    /// What `app` holds for a browser's session.
    package static let browserApp: String = "browser"

    package internal(set) var hash: SessionHash
    /// Whom the identity belongs to. In a session that is yet to be stored, the ID that a new user would get.
    package var userID: UserID
    package let identityID: IdentityID
    package let provider: String
    package let app: String
    package var device: String
    /// The provider's own name for the sign-in (OIDC's `sid`), for back-channel logout.
    package let upstreamSession: String?
    /// When the sign-in was, also in a further session of it.
    package let createdAt: Timestamp
    /// When the person last proved who they are to the provider.
    package let authenticatedAt: Timestamp
    package var lastSeenAt: Timestamp
    package var expiresAt: Timestamp
    package var credentials: Credentials
    /// The sign-in's first session, which may have ended. Nil while there has been no other.
    package var signIn: SessionHash?

    package init(
        hash: SessionHash, userID: UserID, identityID: IdentityID, provider: String, app: String, device: String,
        upstreamSession: String?,
        createdAt: Timestamp, authenticatedAt: Timestamp, lastSeenAt: Timestamp, expiresAt: Timestamp,
        credentials: Credentials
    ) {
        self.hash = hash
        self.userID = userID
        self.identityID = identityID
        self.provider = provider
        self.app = app
        self.device = device
        self.upstreamSession = upstreamSession
        self.createdAt = createdAt
        self.authenticatedAt = authenticatedAt
        self.lastSeenAt = lastSeenAt
        self.expiresAt = expiresAt
        self.credentials = credentials
    }

    /// What its last recorded use bought it.
    var storedLifetime: Duration { expiresAt - lastSeenAt }

    package var firstSession: SessionHash { signIn ?? hash }

    /// All sessions of a sign-in share it.
    package var grantID: GrantID { GrantID(of: firstSession) }

    /// When the person was last seen to be there. Nil for a session that a restore key made, without them.
    package var provedAt: Timestamp? { firstSession == hash ? createdAt : credentials.confirmation?.at }

    /// How its first token was handed over: `browser`, `code` or `app`.
    var handoff: String {
        if app == Self.browserApp { return "browser" }
        return credentials.code == nil ? "app" : "code"
    }
}

extension Session: Packable {
    func pack(into packer: inout Packer) {
        packer.add(hash)
        packer.add(userID)
        packer.add(identityID)
        packer.add(provider)
        packer.add(app)
        packer.add(device)
        packer.add(upstreamSession)
        packer.add(createdAt)
        packer.add(authenticatedAt)
        packer.add(lastSeenAt)
        packer.add(expiresAt)
        packer.add(credentials)
        packer.add(signIn)
    }

    init(from unpacker: inout Unpacker) {
        hash = unpacker.next()
        userID = unpacker.next()
        identityID = unpacker.next()
        provider = unpacker.next()
        app = unpacker.next()
        device = unpacker.next()
        upstreamSession = unpacker.next()
        createdAt = unpacker.next()
        authenticatedAt = unpacker.next()
        lastSeenAt = unpacker.next()
        expiresAt = unpacker.next()
        credentials = unpacker.next()
        signIn = unpacker.next()
    }
}
