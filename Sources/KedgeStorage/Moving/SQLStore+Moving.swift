import KedgeCore
import KedgeSessions

extension SQLStore {
    var importLimits: ImportLimits {
        ImportLimits(stepSize: dialect.importStepSize, stepsAtOnce: dialect.bulkStepsAtOnce)
    }

    func prepareImport(of users: [PortableUser], at progress: Double, isDryRun: Bool, now: Timestamp) throws
        -> ImportStep
    {
        guard !isDryRun else { return { try await database.perform(.read) { try $0.importDecisions(on: users) } } }
        let shard = SearchShard.forImport(at: progress)
        let prepared = try users.map { try ImportedRows(creating: $0, with: $0.links, in: shard, now: now) }
        return { try await transaction(now: now) { try $0.importUsers(users, prepared: prepared, shard: shard) } }
    }

    func noteGrowth() async throws {
        try await database.perform(.scan) { _ = try $0.run(all: dialect.gatheringStatistics) }
    }

    func portableUsers(after last: UserID?, limit: Int) async throws -> [PortableUser] {
        let page: SQL = "(SELECT * FROM users WHERE id > \(last ?? "") ORDER BY id LIMIT \(limit)) u"
        return try await database.perform(.read) { connection in
            // One statement, so that each user is read as they were at one moment.
            let rows = try connection.run(
                """
                SELECT \(User.columns), u.is_migration_closed + u.needs_second_factor, \(Identity.columns), i.linked_at, c.record
                FROM \(page) LEFT JOIN identities i ON i.user_id = u.id
                    LEFT JOIN webauthn_credentials c ON c.identity_id = i.id
                ORDER BY u.id, \(Identity.linkOrder)
                """)
            var users: [PortableUser] = []
            for row in rows {
                let user = try User(row)
                if users.last?.user.id != user.id { users.append(PortableUser(user: user, links: [], mergedIDs: [])) }
                users[users.count - 1].isMigrationClosed = try row.next(Bool.self) && !user.isGuest
                guard !row.isAtNull, case let identity = try Identity(row), !identity.isOfOldSystem else { continue }
                try users[users.count - 1].links.append(
                    .init(identity: identity, linkedAt: row.next(), credential: row.nextJSONIfPresent()))
            }
            guard let newLast = users.last?.user.id else { return [] }
            let merged = try connection.run(
                "SELECT user_id, id FROM merged_users WHERE user_id > \(last ?? "") AND user_id <= \(newLast) ORDER BY user_id, id"
            )
            let bySurvivor = try Dictionary(grouping: merged) { try $0.next(UserID.self) }
            for index in users.indices {
                users[index].mergedIDs = try bySurvivor[users[index].user.id]?.map { try $0.next() } ?? []
            }
            return users
        }
    }
}
