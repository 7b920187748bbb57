import KedgeCore

/// The `reason` of an event that an import has written. It tells `kedge replay` what to make again.
package enum ImportReason: String, Sendable {
    case plain = "imported"
    case unverifiedAddress = "imported_unverified"
    case passkey = "imported_passkey"
    case guest = "imported_guest"
    case closed = "imported_closed"

    fileprivate init(_ identity: Identity) {
        self = identity.isPasskey ? .passkey : identity.isUnverifiedAddress ? .unverifiedAddress : .plain
    }
}

extension Event {
    package var importReason: ImportReason? { details.reason.flatMap(ImportReason.init) }
}

/// The events that importing a user writes. They get their IDs as a batch.
package struct ImportEvents {
    /// The data is the JSON of `Event.Details`.
    package private(set) var all: [(kind: Event.Kind, data: String)] = []
    package let user: User

    package init(creating incoming: PortableUser, with identities: [Identity]) throws {
        user = incoming.user
        // A replay cannot bring a passkey back, and must still bring back its user.
        let first = identities.first { !$0.isPasskey }
        try note(.userCreated, reason: user.isGuest ? .guest : first.map(ImportReason.init) ?? .plain, of: first)
        all += try ImportEvents(linking: identities.filter { $0.id != first?.id }, to: user).all
        if !user.roles.isEmpty || user.metadata != .empty { try note(.userUpdated, reason: .plain) }
        if user.isBanned { try note(.userBanned, reason: .plain) }
        // No event says who needs a second factor, so after a replay their old tokens are refused altogether.
        if incoming.isMigrationClosed || incoming.needsSecondFactor { try note(.userUpdated, reason: .closed) }
    }

    package init(linking identities: [Identity], to user: User) throws {
        self.user = user
        for identity in identities { try note(.identityLinked, reason: ImportReason(identity), of: identity) }
    }

    private mutating func note(_ kind: Event.Kind, reason: ImportReason, of identity: Identity? = nil) throws {
        var details = JSONObject()
        try details.add("user", user.id.description)
        details.add("userCreatedAt", user.createdAt.milliseconds)
        try details.add("identity", identity?.id.description)
        try details.add("provider", identity?.provider)
        try details.add("reason", reason.rawValue)
        if kind == .userUpdated {
            try details.add("roles", user.roles)
            details.add("metadata", json: user.metadata.json)
        }
        all.append((kind, details.encoded().text))
    }
}
