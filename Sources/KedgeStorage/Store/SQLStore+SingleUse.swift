import FoundationEssentials
import KedgeCore
import KedgeSessions

extension SQLStore {
    func insertSingleUse(_ name: String, box: SealedBox?, expiresAt: Timestamp, now: Timestamp) async throws -> Bool {
        try await finds(
            .write, for: name,
            """
            INSERT INTO single_use (name, key_id, box, expires_at)
            VALUES (\(name), \(box?.keyID), \(box?.bytes), \(expiresAt))
            ON CONFLICT (name) DO UPDATE
                SET key_id = excluded.key_id, box = excluded.box, expires_at = excluded.expires_at, is_claimed = 0
                WHERE single_use.expires_at <= \(now)
            RETURNING 1
            """)
    }

    func spendProof(_ proof: String, madeAt time: Timestamp, in row: String, expiresAt: Timestamp, now: Timestamp)
        async throws -> SpentProofs.Verdict
    {
        try await database.perform(.write, for: row) { connection in
            try dialect.lock("proofs \(row)", on: connection)
            let stored = try connection.run("SELECT box FROM single_use WHERE name = \(row) AND expires_at > \(now)")
                .first
            var spent = try stored.map { try JSON.decode(SpentProofs.self, from: $0.next(Data.self)) } ?? SpentProofs()
            let verdict = spent.insert(proof, madeAt: time)
            guard verdict == .new else { return verdict }
            try connection.run(
                """
                INSERT INTO single_use (name, box, expires_at) VALUES (\(row), \(JSON.encode(spent)), \(expiresAt))
                ON CONFLICT (name) DO UPDATE SET box = excluded.box, expires_at = excluded.expires_at
                """)
            return verdict
        }
    }

    func singleUse(_ name: String, now: Timestamp) async throws -> SingleUseRow? {
        let statement: SQL =
            "SELECT key_id, box, is_claimed FROM single_use WHERE name = \(name) AND expires_at > \(now)"
        return try await query(.lookUp, for: name, statement) { row -> SingleUseRow in
            guard !row.isAtNull else { return .spent }
            let box = try SealedBox(keyID: row.next(), bytes: row.next())
            return try row.next(Int.self) == 0 ? .unclaimed(box) : .claimed(box)
        }.first
    }

    func claimSingleUse(_ name: String, leaving replacement: SealedBox, expiresAt: Timestamp, now: Timestamp)
        async throws
        -> Bool
    {
        try await finds(
            .write, for: name,
            """
            UPDATE single_use
            SET is_claimed = 1, key_id = \(replacement.keyID), box = \(replacement.bytes), expires_at = \(expiresAt)
            WHERE name = \(name) AND \(filter: "expires_at > \(now) AND key_id IS NOT NULL AND is_claimed = 0")
            RETURNING 1
            """)
    }

    func replaceClaimed(_ name: String, with replacement: SealedBox) async throws {
        try await write([
            "UPDATE single_use SET key_id = \(replacement.keyID), box = \(replacement.bytes) WHERE name = \(name) AND is_claimed = 1"
        ])
    }

    func spendSingleUse(_ name: String, now: Timestamp) async throws -> Bool {
        try await finds(
            .write, for: name, "DELETE FROM single_use WHERE name = \(name) AND expires_at > \(now) RETURNING 1")
    }

    func pendingSignIns(now: Timestamp) async throws -> Int {
        try await database.perform(.read) {
            try $0.value(
                of:
                    "SELECT count(*) FROM single_use WHERE key_id IS NOT NULL AND is_claimed = 0 AND expires_at > \(now)"
            )
        }
    }
}
