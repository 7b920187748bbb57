import KedgeMail

/// A source of identities. It is all that a session check, a gate or a ban needs of a provider. One that also has
/// grants is a `GrantProvider`.
package protocol IdentityProvider: Sendable {
    var id: String { get }
    /// What its button says.
    var name: String { get }
    var policy: ProviderPolicy { get }

    /// Whether this is spelled as the provider's identities are.
    func couldHave(identityID: IdentityID) -> Bool
}

extension Sequence<any IdentityProvider> {
    /// The identity that an operator has typed, for someone who may never have signed in. Throws `InvalidField`.
    package func identity(typedAs text: String, inField field: String) throws -> Identity {
        let signingIn = filter(\.policy.signsIn)
        guard let identity = possibleIdentity(typedAs: text, among: signingIn) else {
            throw InvalidField(
                field,
                """
                must be a DID, provider:subject or provider:address, of a configured provider that signs people in. \
                The config in use has: \(signingIn.map(\.id).sorted().joined(separator: ", ")).
                """)
        }
        return identity
    }

    /// Nil unless someone could ever sign in or connect under the ID that an operator has typed.
    package func possibleIdentityID(typedAs text: String) -> IdentityID? {
        possibleIdentity(typedAs: text, among: Array(self))?.id
    }

    private func possibleIdentity(typedAs text: String, among providers: [any IdentityProvider]) -> Identity? {
        for (id, address) in IdentityID.readings(of: text) {
            guard let provider = providers.first(where: { $0.couldHave(identityID: id) }) else { continue }
            var identity = Identity(unseen: id, provider: provider.id)
            identity.profile.email = address?.description
            return identity
        }
        return nil
    }
}
