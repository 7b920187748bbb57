import KedgeCore

/// Who may use a provider. Matching any one entry is enough.
package struct AllowRules: Sendable, Equatable {
    private let identityIDs: Set<String>
    private let foldedUsers: Set<String>
    private let emailDomains: Set<String>
    private let groups: Set<String>

    /// `users` holds identity IDs, verified email addresses or verified AT Protocol handles.
    package init(users: [String], emailDomains: [String], groups: [String]) {
        func folded(_ names: [String]) -> Set<String> { Set(names.map { $0.trimmingPrefix("@").asciiLowercased }) }
        identityIDs = Set(users)
        foldedUsers = folded(users)
        self.emailDomains = folded(emailDomains)
        self.groups = Set(groups)
    }

    var usesGroups: Bool { !groups.isEmpty }

    /// Whether any entry is more than an identity's ID, which alone has a colon.
    package var usesClaims: Bool { usesGroups || !emailDomains.isEmpty || identityIDs.contains { !$0.contains(":") } }

    func names(_ identityID: IdentityID) -> Bool { identityIDs.containsExactly(identityID.description) }

    package func admits(_ identityID: IdentityID, _ profile: Profile) -> Bool {
        if names(identityID) || profile.isInAny(of: groups) { return true }

        let hasVerifiedHandle = profile.handle != identityID.description && profile.handle != Profile.invalidHandle
        if hasVerifiedHandle, foldedUsers.containsExactly(profile.handle) { return true }

        guard let email = profile.email?.asciiLowercased, let at = email.utf8.lastIndex(of: UInt8(ascii: "@")) else {
            return false
        }
        if foldedUsers.containsExactly(email) { return true }
        let domain = String(decoding: email.utf8[at...].dropFirst(), as: UTF8.self)
        return profile.emailIsThirdParty != true && emailDomains.containsExactly(domain)
    }
}

extension Set<String> {
    /// Swift takes canonically equivalent strings for equal, a Kelvin sign for a K among them. Bytes decide here.
    func containsExactly(_ name: String) -> Bool {
        firstIndex(of: name).map { self[$0].utf8.elementsEqual(name.utf8) } ?? false
    }
}
