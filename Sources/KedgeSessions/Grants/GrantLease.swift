import KedgeCore

/// A lease that this node holds.
struct GrantLease: Sendable {
    struct Lost: Error {}

    static let duration: Duration = .seconds(15)
    private static let renewalInterval: Duration = .seconds(1)

    /// The grant as it was read under the lease.
    let grant: StoredGrant
    /// The last holder vanished, perhaps after spending the refresh token.
    let isTakeover: Bool
    let holder: String
    let leases: GrantLeases

    /// Runs `work` and keeps the lease alive meanwhile, however busy the executor of `work` is.
    func holding<Value>(_ work: () async throws -> Value) async throws -> Value {
        // Not a child task, which would first have to be started by that executor's queue.
        let renewals = Task.detached(executorPreference: leases.renewalExecutor) {
            while (try? await leases.clock.sleep(for: Self.renewalInterval)) != nil { try? await confirm() }
        }
        defer { renewals.cancel() }
        return try await work()
    }

    /// Throws unless the lease is still ours, and will be for a while.
    func confirm() async throws {
        let isOurs = try await leases.store.renewLease(
            on: grant.id, holder: holder, for: Self.duration, now: leases.clock.now)
        guard isOurs else { throw Lost() }
    }

    func release() async throws { try await leases.store.releaseLease(on: grant.id, holder: holder) }

    func release(after failure: GrantFailure, issuer: String) async throws {
        try await leases.store.releaseLease(on: grant.id, holder: holder, after: failure, issuer: issuer)
    }
}
