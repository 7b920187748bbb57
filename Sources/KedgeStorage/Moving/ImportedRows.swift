import KedgeCore
import KedgeSessions

/// The rows that importing one user adds.
struct ImportedRows: Sendable {
    enum Table: CaseIterable {
        case users, identities, names, credentials, bans, merges, spentIDs, events

        var withColumns: SQL {
            switch self {
            case .users:
                """
                users (
                    id, created_at, display_name, roles, metadata, is_imported, is_banned, was_banned_there, is_guest,
                    is_migration_closed, needs_second_factor, has_linked)
                """
            case .identities: Identity.tableWithColumns
            case .names: "user_names (term, user_id, search_shard)"
            case .credentials: "webauthn_credentials (key, identity_id, record)"
            case .bans: "bans (identity_id, user_id)"
            case .merges: "merged_users (id, user_id)"
            case .spentIDs: "spent_user_ids (digest)"
            // A row here lacks its last value, the ID, until it is inserted.
            case .events: "events (type, happened_at, data, user_id, id)"
            }
        }
    }

    private let shard: SearchShard
    private(set) var rows: [(table: Table, values: [SQLValue])] = []

    init(creating incoming: PortableUser, with links: [PortableUser.Link], in shard: SearchShard, now: Timestamp) throws
    {
        self.shard = shard
        let user = incoming.user
        // A guest's sessions cannot move, and no old token stands for one.
        let isClosed = user.isGuest || incoming.isMigrationClosed
        let row = try sqlRow(
            user.id, user.createdAt, user.displayName, user.storedRoles, user.storedMetadata, true, user.isBanned,
            user.isBanned, user.isGuest, isClosed, incoming.needsSecondFactor, links.count > 1)
        rows.append((.users, row))
        for id in incoming.mergedIDs { rows += [(.merges, sqlRow(id, user.id)), (.spentIDs, sqlRow(id.digest))] }
        try add(links, to: user, named: user.displayName)
        add(try ImportEvents(creating: incoming, with: links.map(\.identity)), at: now)
    }

    init(linking links: [PortableUser.Link], to user: User, now: Timestamp) throws {
        shard = .first
        try add(links, to: user, named: nil)
        add(try ImportEvents(linking: links.map(\.identity), to: user), at: now)
    }

    private mutating func add(_ links: [PortableUser.Link], to user: User, named name: String?) throws {
        for link in links {
            let identity = link.identity
            rows.append(
                (
                    .identities,
                    try identity.row(of: user.id, linkedAt: link.linkedAt, isSearchable: true, importedInto: shard)
                ))
            if user.isBanned { rows.append((.bans, sqlRow(identity.id, user.id))) }
            guard let record = link.credential else { continue }
            rows.append(
                (.credentials, sqlRow(CredentialKey(record.id), identity.id, try JSON.encodeSorted(record).text)))
        }
        guard !user.isGuest else { return }
        // A user and their identities mostly have one name.
        var indexed: [String] = []
        for name in ([name] + links.map(\.identity.profile.displayName)).compactMap(\.self)
        where !indexed.contains(where: { $0.utf8.elementsEqual(name.utf8) }) {
            indexed.append(name)
            rows += DisplayName.searchTerms(of: name).map { (.names, sqlRow($0, user.id, shard)) }
        }
    }

    private mutating func add(_ events: ImportEvents, at now: Timestamp) {
        rows += events.all.map { (.events, sqlRow($0.kind, now, $0.data, events.user.id)) }
    }
}
