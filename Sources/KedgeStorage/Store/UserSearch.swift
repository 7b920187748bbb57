import FoundationEssentials
import KedgeCore
import KedgeSessions

/// Walks the names, handles and addresses that start with the query, in the order of their indexes. A user with
/// several is listed at the first, so none is listed twice. The empty query walks the user IDs. Guests are in
/// none of these indexes.
struct UserSearch: Sendable {
    struct Position: Codable {
        static let start: Position = Position(term: "", userID: "")

        let term: String
        let userID: UserID

        func cursor() throws -> String { try JSON.encode(self).base64URL }
    }

    /// For handles and addresses.
    private let prefix: String
    private let namePrefix: String

    init(query: String) {
        prefix = Profile.searchPrefix(for: query)
        namePrefix = DisplayName.searchPrefix(for: query)
    }

    func position(in cursor: String) throws -> Position {
        guard let data = Data(base64URL: cursor), let position = try? JSON.decode(Position.self, from: data),
            position.term.isEmpty || [prefix, namePrefix].contains(where: position.term.starts(withBytesOf:))
        else { throw InvalidCursor() }
        return position
    }

    func matches(after position: Position, limit: Int) -> SQL {
        guard !prefix.isEmpty else {
            return "SELECT '', id FROM users WHERE is_guest = 0 AND id > \(position.userID) ORDER BY id LIMIT \(limit)"
        }
        // Repeats must not use up a limit: the page would then go on in another index, past rows that were never read.
        func matches(in column: SQL, of table: SQL, shard: SearchShard?, startingWith prefix: String) -> SQL {
            let isBehind = position.term.utf8.lexicographicallyPrecedes(prefix.utf8)
            let start = isBehind ? Position(term: prefix, userID: "") : position
            let inShard: SQL = shard.map { "search_shard = \($0.literal) AND" } ?? ""
            return """
                SELECT * FROM (
                    SELECT DISTINCT \(column), user_id FROM \(table)
                    WHERE \(inShard) (\(column), user_id) > (\(start.term), \(start.userID))
                        AND \(column) < \(prefix + "\u{10FFFF}")
                    ORDER BY \(column), user_id LIMIT \(limit)) AS matches
                """
        }
        var found = matches(in: "search_handle", of: "identities", shard: nil, startingWith: prefix)
        for shard in SearchShard.all {
            let addresses = matches(in: "search_email", of: "identities", shard: shard, startingWith: prefix)
            let names = matches(in: "term", of: "user_names", shard: shard, startingWith: namePrefix.nonEmpty ?? prefix)
            found = "\(found) UNION ALL \(addresses) UNION ALL \(names)"
        }
        return "SELECT DISTINCT * FROM (\(found)) AS found ORDER BY 1, 2 LIMIT \(limit)"
    }

    /// Whether the user is listed at this position, and not at an earlier one.
    func lists(_ account: UserAccount, at position: Position) -> Bool {
        let terms = account.identities.filter { !$0.isPasskey }.flatMap {
            [$0.profile.searchHandle, $0.profile.searchEmail]
        }.compactMap(\.self)
        let matching =
            terms.filter { $0.starts(withBytesOf: prefix) }
            + account.searchNames.filter { $0.starts(withBytesOf: namePrefix.nonEmpty ?? prefix) }
        return !matching.contains { $0.utf8.lexicographicallyPrecedes(position.term.utf8) }
    }
}
