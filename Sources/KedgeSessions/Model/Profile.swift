import KedgeCore

/// What is known of an identity, shared by its sessions. Its JSON is part of the database format.
package struct Profile: Sendable, Equatable, Codable {
    /// A verified AT Protocol handle, `handle.invalid`, or for other providers the identity's ID.
    package var handle: String
    package var displayName: String?
    package var avatar: String?
    /// An address that the provider vouches for. No session ever has one that is marked as unverified.
    package var email: String?
    /// An import has brought the address, and nobody has yet shown that it is theirs.
    package var emailIsUnverified: Bool?
    /// The provider checked the address once but does not run its domain, so it proves no membership of that domain.
    package var emailIsThirdParty: Bool?
    package var pds: String?
    package var groups: [String]?
    /// Userinfo was among its sources, so an ID token alone cannot show that a claim has gone.
    package var includesUserinfo: Bool?
    /// What the provider last left out without withdrawing it: an address that it does not repeat, or groups that are
    /// too many for a token.
    package var omittedClaims: [Claim]?
    /// Since when refreshes have said nothing of the groups, because only a sign-in's ID token lists them.
    package var groupsUnconfirmedSince: Timestamp?
    /// What its user calls it, if the identity is a passkey.
    package var passkeyName: String?
    /// The identity stands for the user's account in the system that they were imported from.
    package var isOfOldSystem: Bool?
    /// An import has made it, with its ID for a handle. That is not indexed until it signs in, which spares the import
    /// a write to a random page.
    package var isUnindexed: Bool?

    package init(
        handle: String, displayName: String? = nil, avatar: String? = nil, email: String? = nil, pds: String? = nil,
        groups: [String]? = nil
    ) {
        self.handle = handle
        self.displayName = displayName
        self.avatar = avatar
        self.email = email
        self.pds = pds
        self.groups = groups
    }

    /// What a gate or a backend may decide by.
    package enum Claim: String, Sendable, Codable, CaseIterable { case email, groups }

    package static let invalidHandle: String = "handle.invalid"

    /// Whether an app or a backend could tell the two apart.
    package func looksDifferent(from other: Profile) -> Bool {
        let texts = [handle, displayName, avatar, email, pds]
        let otherTexts = [other.handle, other.displayName, other.avatar, other.email, other.pds]
        return texts != otherTexts || Set(groups ?? []) != Set(other.groups ?? [])
    }

    package var verifiedEmail: String? { emailIsUnverified == true ? nil : email }

    package func isInAny(of wanted: Set<String>) -> Bool { groups?.contains { wanted.containsExactly($0) } ?? false }

    package func omits(_ claim: Claim) -> Bool { omittedClaims?.contains(claim) ?? false }

    package mutating func keepEmail(of known: Profile) {
        email = known.email
        emailIsThirdParty = known.emailIsThirdParty
    }

    func has(_ claim: Claim) -> Bool {
        switch claim {
        case .email: email != nil
        case .groups: groups != nil
        }
    }

    func without(_ claims: [Claim]) -> Profile {
        var profile = self
        if claims.contains(.email) { (profile.email, profile.emailIsThirdParty) = (nil, nil) }
        if claims.contains(.groups) { profile.groups = nil }
        return profile
    }

    /// What a search goes by.
    package var searchHandle: String { isUnindexed == true ? "" : handle.asciiLowercased }
    package var searchEmail: String? { isOfOldSystem == true ? nil : email?.asciiLowercased }

    /// People write a handle with an @ before it.
    package static func searchPrefix(for query: String) -> String {
        query.trimmingPrefix("@").nonEmpty?.asciiLowercased ?? query
    }
}

extension Profile: Packable {
    func pack(into packer: inout Packer) {
        packer.add(handle)
        packer.add(displayName)
        packer.add(avatar)
        packer.add(email)
        packer.add(emailIsUnverified)
        packer.add(emailIsThirdParty)
        packer.add(pds)
        packer.add(groups)
        packer.add(includesUserinfo)
        packer.add(omittedClaims)
        packer.add(groupsUnconfirmedSince)
        packer.add(passkeyName)
        packer.add(isOfOldSystem)
        packer.add(isUnindexed)
    }

    init(from unpacker: inout Unpacker) {
        handle = unpacker.next()
        displayName = unpacker.next()
        avatar = unpacker.next()
        email = unpacker.next()
        emailIsUnverified = unpacker.next()
        emailIsThirdParty = unpacker.next()
        pds = unpacker.next()
        groups = unpacker.next()
        includesUserinfo = unpacker.next()
        omittedClaims = unpacker.next()
        groupsUnconfirmedSince = unpacker.next()
        passkeyName = unpacker.next()
        isOfOldSystem = unpacker.next()
        isUnindexed = unpacker.next()
    }
}

extension Profile.Claim: Packable {
    func pack(into packer: inout Packer) { packer.add(Self.allCases.firstIndex(of: self) ?? 0) }
    init(from unpacker: inout Unpacker) { self = Self.allCases[unpacker.next(Int.self)] }
}
