import KedgeCore

/// A person. Their identities come and go, and they stay the same user.
package struct User: Sendable, Equatable {
    /// Far above what a person has. Each identity adds to the cost of reading, searching and banning the user.
    package static let identityLimit: Int = 50
    package static let roleLimit: Int = 32

    package let id: UserID
    /// Someone who returns with their DID after a deletion has the same ID, and a later date.
    package let createdAt: Timestamp
    /// The name that they or an operator have set. It wins over any provider's.
    package var displayName: String?
    /// Sorted, and each once.
    package var roles: [String] = []
    package var metadata: UserMetadata = .empty
    package var isBanned: Bool = false
    package var isGuest: Bool = false
    /// When they last merged another account into theirs.
    package var mergedAt: Timestamp?

    package init(id: UserID, createdAt: Timestamp) {
        self.id = id
        self.createdAt = createdAt
    }

    package func hasAnyRole(of wanted: Set<String>) -> Bool { roles.contains(where: wanted.contains) }
}

extension User: Packable {
    func pack(into packer: inout Packer) {
        packer.add(id)
        packer.add(createdAt)
        packer.add(displayName)
        packer.add(roles)
        packer.add(metadata)
        packer.add(isBanned)
        packer.add(isGuest)
        packer.add(mergedAt)
    }

    init(from unpacker: inout Unpacker) {
        id = unpacker.next()
        createdAt = unpacker.next()
        displayName = unpacker.next()
        roles = unpacker.next()
        metadata = unpacker.next()
        isBanned = unpacker.next()
        isGuest = unpacker.next()
        mergedAt = unpacker.next()
    }
}

/// One account at one provider.
package struct Identity: Sendable, Equatable {
    package let id: IdentityID
    package let provider: String
    package var profile: Profile

    package init(id: IdentityID, provider: String, profile: Profile) {
        self.id = id
        self.provider = provider
        self.profile = profile
    }

    package var isPasskey: Bool { profile.passkeyName != nil }
    package var isOfOldSystem: Bool { profile.isOfOldSystem == true }
    package var isUnverifiedAddress: Bool { profile.emailIsUnverified == true }

    /// One of which only the ID is known. Its first sign-in brings the profile.
    package init(unseen id: IdentityID, provider: String) {
        self.init(id: id, provider: provider, profile: Profile(handle: id.isDID ? Profile.invalidHandle : "\(id)"))
    }
}

/// A grant that belongs to a user and to no session. It calls APIs, and signs nobody in.
package struct APIConnection: Sendable, Equatable {
    package let provider: String
    package let identityID: IdentityID
    package let scope: String

    package init(provider: String, identityID: IdentityID, scope: String) {
        self.provider = provider
        self.identityID = identityID
        self.scope = scope
    }
}
