import FoundationEssentials
import KedgeCore
import KedgeCrypto
import KedgeSessions
import KedgeStorage

/// Fills a store with sessions of the app `classic`, and prints their IDs. Even lines are AT Protocol sessions with a
/// DPoP key, and odd lines are sessions of the OIDC provider `corp`. Their tokens are random, and of a usual size.
@main
struct Seed {
    private struct AbsentProvider: GrantProvider {
        let id: String
        let name: String = "Absent"
        let policy: ProviderPolicy = ProviderPolicy()

        func couldHave(identityID: IdentityID) -> Bool { true }

        func refresh(_: Grant, beforeSpending: @Sendable () async throws -> Void) throws -> Renewal {
            throw SessionError.providerUnavailable
        }

        func revoke(_: Grant) throws { throw SessionError.providerUnavailable }
    }

    private static let batchSize: Int = 500

    static func main() async throws {
        let words = CommandLine.arguments
        guard words.count == 5, let count = Int(words[3]) else {
            return Console.remark("Usage: kedge-seed KEY_FILE SQLITE_FILE|POSTGRES_URL COUNT UPSTREAM_ORIGIN")
        }
        let keys = try KeyRing(KeyFile.parse(Secret(Data(contentsOf: URL(filePath: words[1])).text)))
        let store = try await Storage.open(
            words[2].hasPrefix("postgres:") ? .postgres(url: Secret(words[2])) : .sqlite(path: words[2]))
        let rules = SessionRules(
            keys: keys, policies: ["classic": SessionPolicy()],
            providers: [AbsentProvider(id: "atproto"), AbsentProvider(id: "corp")], sessionsPerUser: nil)
        let creator = Services(
            store: store, rules: rules, clock: SystemClock(), tasks: BackgroundTasks(), log: .silent, metrics: Metrics()
        ).creator
        for start in stride(from: 0, to: count, by: batchSize) {
            let batch = (start..<min(count, start + batchSize)).map { number in
                Task {
                    try await creator.begin(
                        signIn(number, upstream: words[4]), for: .tokenApp("classic"), device: "iPhone", by: nil)
                }
            }
            var lines: [String] = []
            for task in batch { lines.append(try await task.value.credential.reveal()) }
            Console.say(lines.joined(separator: "\n"))
        }
        await store.close()
    }

    private static func signIn(_ number: Int, upstream: String) throws -> Authentication {
        let (isATProto, now) = (number.isMultiple(of: 2), SystemClock().now)
        let user = (isATProto ? "did:plc:" : "corp:") + Random.token(bytes: 18)
        let tokens = Grant.Tokens(
            access: Secret(Random.token(bytes: 384)), refresh: .random(), scope: "atproto transition:generic",
            issuedAt: now, expiresAt: now + .days(7), keepAliveAt: nil)
        let grant = Grant(
            tokens: tokens, subject: user, issuer: upstream, clientID: "kedge", clientKeyID: nil,
            dpopKey: isATProto ? try SigningKey.generate().exported() : nil, pds: isATProto ? upstream : nil)
        let profile = Profile(
            handle: isATProto ? "user\(number).example.com" : user, displayName: "User \(number)", pds: grant.pds)
        let identity = VerifiedIdentity(
            provider: isATProto ? "atproto" : "corp", id: IdentityID(user), profile: profile)
        return Authentication(identity: identity, method: .redirect, grant: grant)
    }
}
