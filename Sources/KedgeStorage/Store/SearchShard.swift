/// One of the parts of the indexes of names and addresses. A search reads all of them.
///
/// A commit writes each page that it has touched, and in one large index nearly every new name is on another page. So
/// an import fills the shards in turn, and touches few pages at a time. Everything else goes to the first.
struct SearchShard: SQLBindable {
    static let first: SearchShard = SearchShard(number: 0)
    /// Their number is part of the database format.
    static let all: [SearchShard] = (0..<16).map(SearchShard.init(number:))
    /// For a look-up by `IN`. The shard is those indexes' first column, so a query without it would read every row.
    static let numbers: SQL = SQL.list(all.map(\.literal)).joined

    private let number: Int

    var sqlValue: SQLValue { number.sqlValue }
    var literal: SQL { SQL(stringLiteral: String(number)) }

    /// - Parameter progress: From 0 to 1.
    static func forImport(at progress: Double) -> SearchShard {
        all[min(Int(progress * Double(all.count)), all.count - 1)]
    }
}
