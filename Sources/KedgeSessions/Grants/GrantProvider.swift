import KedgeCore

/// A provider that gives tokens, which must be refreshed and revoked.
package protocol GrantProvider: IdentityProvider {
    /// Spends the grant's refresh token. `beforeSpending` runs last before each request that carries it, and
    /// nothing that can fail or wait may follow the provider's answer.
    /// Throws `GrantRefusal` only when the grant is certainly dead. `UnexplainedRefusal` may come to mean
    /// the same. Any other error is an outage.
    func refresh(_ grant: Grant, beforeSpending: @Sendable () async throws -> Void) async throws -> Renewal

    /// Returns once there is nothing more to try; throws to be asked again later.
    func revoke(_ grant: Grant) async throws
}

extension GrantProvider {
    /// Gives back a grant that no session will hold, unless that would take anything else from its user.
    package func discard(_ grant: Grant, in tasks: BackgroundTasks) {
        guard !policy.revokesAllDevices, !policy.revokesOnlyAtDeletion else { return }
        tasks.start { try? await self.revoke(grant) }
    }
}

package struct Renewal: Sendable {
    package let grant: Grant
    /// Brings the known profile up to date, as far as it can. It runs once the new tokens are safely stored.
    package let updateProfile: @Sendable (Profile) async -> Profile

    package init(grant: Grant, updateProfile: @escaping @Sendable (Profile) async -> Profile = { $0 }) {
        self.grant = grant
        self.updateProfile = updateProfile
    }
}

/// The provider says that the grant is dead.
package enum GrantRefusal: Error, Equatable {
    /// With the provider's error code.
    case refused(String)
    case issuerChanged
}

/// A 400 or 401 to a refresh, in words that Kedge does not know, and that blame neither the client nor a nonce.
package struct UnexplainedRefusal: Error, CustomStringConvertible {
    package let description: String

    package init(_ description: String) { self.description = description }
}
