import KedgeCore
import KedgeProviders
import KedgeSessions

/// The configured providers, in the config's order.
///
/// It is a class because nearly every route holds it, and a struct would be copied into each, field by field.
package final class ProviderDirectory: Sendable {
    package let all: [any IdentityProvider]
    /// Those of them that the browser is sent to.
    package let redirecting: [any RedirectProvider]
    /// The one whose sign-in starts with a handle, if there is one.
    let accountProvider: (any RedirectProvider)?
    package let email: EmailProvider?
    package let guests: GuestProvider?
    package let passkeys: PasskeyProvider?
    package let migration: MigrationProvider?
    private let byID: [String: any IdentityProvider]
    private let redirectingByID: [String: any RedirectProvider]

    init(_ providers: [any IdentityProvider]) {
        all = providers
        redirecting = providers.compactMap { $0 as? any RedirectProvider }
        accountProvider = redirecting.first(where: \.asksForHandle)
        email = providers.lazy.compactMap { $0 as? EmailProvider }.first
        guests = providers.lazy.compactMap { $0 as? GuestProvider }.first
        passkeys = providers.lazy.compactMap { $0 as? PasskeyProvider }.first
        migration = providers.lazy.compactMap { $0 as? MigrationProvider }.first
        byID = Dictionary(providers.map { ($0.id, $0) }) { first, _ in first }
        redirectingByID = Dictionary(redirecting.map { ($0.id, $0) }) { first, _ in first }
    }

    package subscript(id: String) -> (any IdentityProvider)? { byID[id] }
    package subscript(redirecting id: String) -> (any RedirectProvider)? { redirectingByID[id] }

    /// Whether this config would let the identity in, by what is known of it. Old tokens stop working, so they do not count.
    func canSignIn(_ identity: Identity) -> Bool {
        guard !identity.isOfOldSystem, let policy = self[identity.provider]?.policy else { return false }
        return policy.signsIn && policy.admits(identity.id, identity.profile)
    }

    /// Those that sign people in through the browser, of these IDs. Nil is every ID.
    func signingIn(among ids: Set<String>?) -> [any IdentityProvider] {
        all.filter {
            $0.policy.signsIn && !($0 is GuestProvider || $0 is MigrationProvider) && ids?.contains($0.id) ?? true
        }
    }

    /// Those of the groups of the identity that signed in which backends and apps may see.
    func sharedGroups(of live: LiveSession, now: Timestamp) -> [String] {
        self[live.session.provider]?.policy.shared(groupsOf: live, now: now) ?? []
    }

    func claims(of live: LiveSession, now: Timestamp) throws -> Claims {
        guard let provider = self[live.session.provider] else { throw SessionError.notConfigured }
        return provider.policy.claims(of: live, now: now)
    }
}
