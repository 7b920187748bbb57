extension Array {
    /// The elements in order, grouped so that one statement can serve many. A connection keeps a prepared statement
    /// for each length of a list, so there are only three.
    var statementChunks: [[Element]] {
        var chunks: [[Element]] = []
        var rest = self[...]
        for size in [50, 7, 1] {
            while rest.count >= size {
                chunks.append(Array(rest.prefix(size)))
                rest = rest.dropFirst(size)
            }
        }
        return chunks
    }
}

extension SQL {
    static func list(of values: [some SQLBindable]) -> SQL { list(values.map { "\($0)" }) }
}
