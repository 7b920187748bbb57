/// How a node shares out the memory that its caches may take, in bytes. No cache takes any until it is used.
///
/// Sessions get whatever is left. The other caches only spare the busiest sessions some work, and so stop growing.
package struct CacheSizes: Sendable, Equatable {
    /// For a program that serves no requests.
    package static let small: CacheSizes = CacheSizes(total: 64 << 20)

    package let total: Int

    package init(total: Int) { self.total = total }

    var openedTokens: Int { min(total / 16, 16 << 20) }
    var openedLimitedTokens: Int { min(total / 64, 4 << 20) }
    package var openedGrants: Int { min(total / 4, 128 << 20) }
    package var assertions: Int { min(total / 16, 24 << 20) }
    package var jwts: Int { min(total / 32, 24 << 20) }

    var sessions: Int { total - openedTokens - openedLimitedTokens - openedGrants - assertions - jwts }
}
