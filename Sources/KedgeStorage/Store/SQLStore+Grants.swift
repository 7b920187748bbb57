import KedgeCore
import KedgeSessions

extension SQLStore {
    func endOwner(of id: GrantID, version: Int, reason: EndReason, now: Timestamp) async throws -> [Event] {
        try await transaction(for: id.description, now: now) { transaction in
            func isStillHeld(by owner: StoredGrant.Owner) throws -> Bool {
                try transaction.connection.finds(
                    """
                    SELECT 1 FROM grants WHERE key = \(id) AND owner = \(owner) AND version <= \(version)
                    \(dialect.forUpdate(of: "grants"))
                    """)
            }
            let connection: SQL = "SELECT user_id, provider FROM connections WHERE grant_key = \(id)"
            if let row = try transaction.connection.run(connection).first {
                guard let user = try transaction.lockUser(row.next()), try isStillHeld(by: .connection) else {
                    return []
                }
                try transaction.disconnect(user, from: row.next(String.self), reason: reason)
            } else if let row = try transaction.connection.run("SELECT identity_id FROM grants WHERE key = \(id)").first
            {
                let signIn = SessionSelection.signIn(id.session, identity: try row.next())
                try transaction.lockUsers(of: signIn)
                let sessions = try transaction.lockSessions(signIn)
                if try isStillHeld(by: .session) { try transaction.end(sessions, reason: reason) }
            }
            return transaction.events
        }
    }

    func hasLiveGrant(identityID: IdentityID, now: Timestamp) async throws -> Bool {
        try await finds(
            .read,
            """
            SELECT 1 FROM grants
            WHERE identity_id = \(identityID) AND (
                owner IN ('session', 'connection') OR (owner = 'link' AND work_at > \(now) AND failure_count IS NULL))
            LIMIT 1
            """)
    }

    func keepForIdentity(
        _ id: GrantID, unlessKeptGrant isBetter: @escaping @Sendable (StoredGrant) -> Bool, now: Timestamp
    )
        async throws -> Bool
    {
        try await transaction(for: id.description, now: now) { transaction in
            let isOrphan: SQL = "key = \(id) AND \(filter: StoredGrant.isUnused)"
            let orphan: SQL = "SELECT identity_id FROM grants WHERE \(isOrphan)"
            guard let identityID = try transaction.connection.run(orphan).first?.next(IdentityID.self),
                try transaction.lockOwner(ofIdentity: identityID) != nil
            else { return false }
            let isKept: SQL = "identity_id = \(identityID) AND \(filter: "owner = 'identity'") AND key <> \(id)"
            let kept = try transaction.connection.run("SELECT \(StoredGrant.columns) FROM grants WHERE \(isKept)")
            if try kept.map(StoredGrant.init).contains(where: isBetter) {
                try transaction.connection.run("DELETE FROM grants WHERE \(isOrphan)")
                return true
            }
            try transaction.connection.run(all: [
                "DELETE FROM grants WHERE \(isKept)",
                """
                UPDATE grants
                SET owner = 'identity', work_at = NULL, scheduled_at = NULL, failure_count = NULL, failed_at = NULL,
                    leased_by = NULL, lease_until = NULL
                WHERE key = \(id)
                """,
            ])
            return true
        }
    }

    func deleteGrant(_ id: GrantID) async throws {
        try await write(["DELETE FROM grants WHERE key = \(id) AND \(filter: "owner IN ('nobody', 'link')")"])
    }

    func grants(sealedUnder keyID: String, limit: Int) async throws -> [StoredGrant] {
        // With `=`, PostgreSQL reads the whole table for a key that was common when it last counted.
        let statement: SQL = """
            SELECT \(StoredGrant.columns) FROM grants
            WHERE key_id BETWEEN \(keyID) AND \(keyID) ORDER BY key_id LIMIT \(max(limit, 0))
            """
        return try await query(.read, statement, StoredGrant.init)
    }

    func replaceBoxes(_ replacements: [BoxReplacement]) async throws {
        try await write(
            replacements.inLockOrder(by: \.grant.description).flatMap { replacement -> [SQL] in
                [
                    """
                    UPDATE grants SET key_id = \(replacement.new.keyID), box = \(replacement.new.bytes)
                    WHERE key = \(replacement.grant) AND box = \(replacement.old.bytes)
                    """,
                    dialect.noteChange(toGrant: replacement.grant),
                ]
            })
    }
}
