import KedgeCore
import KedgeSessions

/// Says which configured provider takes the identities of each of the old system's providers.
struct ProviderMap {
    /// Their subjects differ for each client, team or app that is registered with them.
    private static let pairwiseTypes: Set<String> = ["apple", "facebook", "linkedin", "microsoft"]

    private let format: any ExportedUser.Type
    private let providers: [ProviderConfig]
    /// A nil provider is one whose identities are skipped.
    private var chosen: [String: ProviderConfig?] = [:]

    /// - Parameter mappings: Each is `name=id`, or `name=` to skip.
    init(for format: any ExportedUser.Type, providers: [ProviderConfig], mappings: [String]) throws {
        self.format = format
        self.providers = providers.filter { $0.policy.signsIn && $0.binding.issuer != IssuerBinding.migration }
        for mapping in mappings {
            let parts = mapping.split(ascii: "=", maxSplits: 1).map(\.trimmed.asciiLowercased)
            guard parts.count == 2, !parts[0].isEmpty else {
                throw Misuse("--map \(mapping) must be NAME=ID, or NAME= to skip.")
            }
            let provider = self.providers.first { $0.id == parts[1] }
            guard provider != nil || parts[1].isEmpty else {
                throw Misuse(
                    "--map \(mapping) must name a provider that signs people in: \(self.providers.map(\.id).joined(separator: ", "))."
                )
            }
            if let foreign = format.foreignSubjects[parts[0]], provider?.type == foreign.type {
                throw Misuse("--map \(mapping) would match nobody. \(Self.advice(on: parts[0], foreign.reason))")
            }
            guard chosen.updateValue(provider, forKey: parts[0]) == nil else {
                throw Misuse("--map names \(parts[0]) twice.")
            }
        }
    }

    /// Nil for one that is skipped. Throws `Misuse` for one that nothing maps.
    func provider(for typed: String) throws -> ProviderConfig? {
        let name = typed.trimmed.asciiLowercased
        if let provider = chosen[name] { return provider }
        if format == KedgeUser.self, let namesake = providers.first(where: { $0.id == name }) { return namesake }
        if let foreign = format.foreignSubjects[name] { throw Misuse(Self.advice(on: name, foreign.reason)) }
        let choice = "Add --map \(name)=ID to choose a provider, or --map \(name)= to skip them."
        guard let type = format == KedgeUser.self ? name : format.providerTypes[name] else { throw Misuse(choice) }
        let candidates = providers.filter { $0.type == type }
        guard candidates.count == 1 else {
            throw Misuse("The config has \(candidates.count) providers of the type \(type). \(choice)")
        }
        return candidates[0]
    }

    /// Throws unless every name is mapped or skipped.
    ///
    /// - Parameter counts: How many identities the file has of each.
    func plan(for counts: [String: Int]) throws -> [String] {
        var steps: [String] = []
        var problems: [String] = []
        let spellings = Dictionary(grouping: counts.keys, by: \.trimmed.asciiLowercased)
        for (name, count) in counts.sorted(by: { $0.key < $1.key }) {
            let subject = "\(name) (\(count.grouped))"
            do {
                let provider = try provider(for: name)
                if provider != nil { try requireOneService(spelled: spellings[name.trimmed.asciiLowercased] ?? []) }
                let isPairwise = provider?.type.map(Self.pairwiseTypes.contains) == true
                let condition = isPairwise ? ". They match only if it has the old system's client ID" : ""
                steps.append(
                    "\(subject): \(provider.map { "to the provider \($0.id)" } ?? "skipped")\(condition)".printable)
            } catch {
                problems.append("\(subject): \(error)".printable)
            }
        }
        guard problems.isEmpty else {
            throw Misuse(
                (["Nothing has been imported, since no provider takes these identities. Is this the server's --config?"]
                    + problems).joined(
                        separator: "\n  "))
        }
        return steps
    }

    /// `--map` ignores case. But an operator names Auth0's connections, and two of those may each have a subject 1.
    private func requireOneService(spelled names: [String]) throws {
        guard format == Auth0User.self, names.count > 1 else { return }
        throw Misuse("--map cannot tell \(names.sorted().joined(separator: " from ")). Rename one in the file.")
    }

    private static func advice(on name: String, _ reason: String) -> String {
        "\(reason) Add --map \(name)=email to take their addresses instead, or --map \(name)= to skip them."
    }
}

extension ProviderConfig {
    /// Nil for `oidc` and `oauth2`, which say nothing of whose accounts they have.
    fileprivate var type: String? {
        switch self {
        case .oauth(let settings): settings.preset
        case .atproto: "atproto"
        case .email: "email"
        case .guest: "guest"
        case .passkey: "passkey"
        case .migration: nil
        }
    }
}
