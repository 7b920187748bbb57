import KedgeCore

/// How a person's name is taken in, and how it is searched.
package enum DisplayName {
    /// In Unicode scalars, as for a name from a provider.
    package static let lengthLimit: Int = 256
    private static let searchedWords: Int = 4

    /// On one line, without what could reorder the text around it. Nil if nothing is left.
    package static func cleaned(_ typed: String) -> String? {
        guard !typed.isPrintableASCII else { return words(ofASCII: typed).joined(separator: " ").nonEmpty }
        let words = typed.split(whereSeparator: \.isWhitespace).joined(separator: " ")
        let shown = words.unicodeScalars.filter {
            $0.properties.generalCategory != .control && !$0.properties.isBidiControl
        }
        return String(String.UnicodeScalarView(shown)).trimmed.nonEmpty
    }

    /// The name from each of its first words on, so that a search finds a surname too.
    package static func searchTerms(of name: String) -> [String] {
        let words = foldedWords(of: name)
        return words.indices.prefix(searchedWords).map { words[$0...].joined(separator: " ") }
    }

    /// What a query is compared with those terms as.
    package static func searchPrefix(for query: String) -> String { foldedWords(of: query).joined(separator: " ") }

    /// By way of upper case, in which ß is SS and both sigmas are one. Part of the database format.
    private static func foldedWords(of text: String) -> [String] {
        if text.isPrintableASCII, text.utf8.count <= lengthLimit { return words(ofASCII: text.asciiLowercased) }
        let start = String(String.UnicodeScalarView(text.unicodeScalars.prefix(lengthLimit)))
        // A dotted capital I leaves its dot behind.
        let folded = start.uppercased().lowercased().unicodeScalars.filter { $0 != "\u{307}" }
        return folded.split(whereSeparator: \.properties.isWhitespace).map { String($0) }
    }

    /// Most names need none of Unicode's tables, which are slow.
    private static func words(ofASCII text: String) -> [String] { text.split(ascii: " ").filter { !$0.isEmpty } }
}
