import KedgeCore

/// A store that several machines share times leases by its own clock and ignores `now` for them.
package protocol GrantStore: Sendable {
    func grant(_ id: GrantID, now: Timestamp) async throws -> (grant: StoredGrant, lease: Lease?)?

    /// Takes the lease if there is none, or if it is still exactly `lapsed`. Returns the grant as it is under the
    /// lease, or nil.
    func takeLease(
        on id: GrantID, holder: String, for duration: Duration, replacing lapsed: Lease?, now: Timestamp
    ) async throws -> StoredGrant?

    /// True while the lease is still `holder`'s, even if it has lapsed.
    func renewLease(on id: GrantID, holder: String, for duration: Duration, now: Timestamp) async throws -> Bool

    /// Gives up `holder`'s lease.
    func releaseLease(on id: GrantID, holder: String) async throws

    /// Gives up `holder`'s lease, and records the failure, with `workAt` at its `retryAt`. It is a change to the
    /// session. The issuer is set too, since a grant from format 1 has none on record until it is first opened.
    func releaseLease(on id: GrantID, holder: String, after failure: GrantFailure, issuer: String) async throws

    /// Stores new tokens if the grant is still at `version`, whoever holds the lease: they are the only ones that
    /// work now. Clears the lease and the failure. An orphan keeps its `workAt`. It is a change to the session.
    func commit(_ sealed: SealedGrant, to id: GrantID, replacing version: Int) async throws -> Bool

    /// Ends the sessions or the connection that hold the grant, unless the grant has moved past `version`.
    func endOwner(of id: GrantID, version: Int, reason: EndReason, now: Timestamp) async throws -> [Event]

    /// Whether any user's session, connection or unfinished link holds a grant of this identity.
    func hasLiveGrant(identityID: IdentityID, now: Timestamp) async throws -> Bool

    /// Hands an orphan to its identity, and clears the lease. An identity keeps one grant: if it has one that
    /// `isBetter`, the orphan is deleted, and otherwise that one is. False if there is no such identity any more.
    func keepForIdentity(
        _ id: GrantID, unlessKeptGrant isBetter: @escaping @Sendable (StoredGrant) -> Bool, now: Timestamp
    )
        async throws -> Bool

    /// Deletes an orphan, or the grant of an unfinished link.
    func deleteGrant(_ id: GrantID) async throws

    /// Deletes the orphans and unfinished links that were due by then, but for these providers'. Returns how many.
    func deleteOrphans(dueBy moment: Timestamp, exceptProviders providers: [String]) async throws -> Int

    /// A provider's grants whose `workAt` has come and that have no lease or a lapsed one, longest overdue first.
    /// If issuers are left out, the rest take turns: each one's first grant comes before any one's second. That costs a
    /// look-up for each of the provider's issuers, however many grants they have.
    func grantsDue(
        for work: GrantWork, provider: String, exceptIssuers issuers: [String], now: Timestamp, limit: Int
    ) async throws -> [(id: GrantID, issuer: String)]

    /// Makes due now some of these providers' grants whose `scheduledAt` is after that moment. Returns whether it
    /// found any.
    ///
    /// Their failures then count as one. Nodes whose clocks differ cut each other's backoff short, and would otherwise
    /// use up a week's attempts at a revocation in hours.
    func bringForwardGrants(
        of providers: [String], scheduledAfter moment: Timestamp, now: Timestamp
    ) async throws -> Bool

    /// Quick when there are none.
    func grants(sealedUnder keyID: String, limit: Int) async throws -> [StoredGrant]

    /// Replaces the box of each grant that still has `old`, and leaves version and lease alone. It is a change to
    /// each session.
    func replaceBoxes(_ replacements: [BoxReplacement]) async throws
}

/// What happens to a grant at its `workAt`. Each kind has its own queue, since a late refresh can sign someone out, and
/// must not wait for any number of revocations.
package enum GrantWork: Sendable, CaseIterable {
    /// A keep-alive or a retry, of a grant that is in use.
    case refresh
    case revocation
}

package struct BoxReplacement: Sendable {
    package let grant: GrantID
    package let old: SealedBox
    package let new: SealedBox

    package init(grant: GrantID, old: SealedBox, new: SealedBox) {
        self.grant = grant
        self.old = old
        self.new = new
    }
}
