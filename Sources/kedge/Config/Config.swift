import FoundationEssentials
import KedgeCore
import KedgeHTTP
import KedgeProviders
import KedgeServer
import KedgeSessions
import KedgeStorage
import KedgeTransport
import KedgeWebhooks

/// One checked reading of the config file and the environment.
struct Config: Sendable {
    let startup: Startup
    let keys: KeySource
    let providers: [ProviderConfig]
    let listsApps: Bool
    let server: ServerSettings
    let events: EventSettings
    /// How long a shutdown serves on with `/ready` at 503.
    let drain: Duration

    /// - Parameter bound: Where the process already listens, which the default `publicUrl` follows.
    init(file: String?, bound: ListenAddress? = nil) throws {
        let root = try Section(
            Self.document(file: file),
            keys: [
                "publicUrl", "listen", "dataDir", "database", "keysFile", "threads", "trustedProxies", "clientIpHeader",
                "admin", "branding", "sessions", "apps", "providers", "routes", "forwardAuth", "outbound", "limits",
                "log", "accounts", "events", "webhooks", "shutdown", "browser", "jwts", "cacheBytes",
            ])
        let admin = try root.section("admin", keys: ["listen", "token", "actToken", "consoleHosts"])
        let log = try root.section("log", keys: ["level", "format", "requests"])
        let limits = try Limits(in: root)
        startup = try Startup(root, admin: admin, log: log, connections: limits.connections)
        keys = try KeySource(file: root["keysFile"]?.filePath() ?? "\(startup.dataFolder)/keys.json")

        var policy = try SessionPolicy().overridden(in: root)
        if let idle = Setting.environment("KEDGE_SESSION_TTL") { policy.idleTTL = try idle.lifetime() }
        events = try EventSettings(in: root)
        drain = try root.section("shutdown", keys: ["drain"])["drain"]?.duration(from: .zero) ?? .zero

        var server = ServerSettings(publicURL: try Self.publicURL(in: root, listen: bound ?? startup.listen))
        providers = try ProviderConfig.list(in: root, publicURL: server.publicURL)
        server.limits = limits
        server.browserPolicy = policy
        server.accounts = try AccountPolicy(in: root)
        server.apps = try App.list(in: root, policy: policy, providers: providers, publicURL: server.publicURL)
        listsApps = root["apps"] != nil
        try server.readBrowser(in: root, providers: providers)
        server.jwts = try JWTAudience.list(in: root, providers: providers, apps: server.apps)
        server.routes = try ProxyRoute.list(in: root, providers: providers, apps: server.apps, jwts: server.jwts)
        for case .atproto(let settings) in providers { server.xrpcLimitedTokenLife = settings.limitedTokenLife }
        server.forwardAuth = try Gate.forwardAuth(in: root, providers: providers, apps: server.apps)
        try server.readForwarding(in: root)
        try server.readBranding(in: root, providers: providers)
        try server.readAdmin(in: admin)
        try log.read("requests", into: &server.logsRequests) { try $0.bool() }
        self.server = server
    }

    private static func document(file: String?) throws -> Setting {
        let environment = ProcessInfo.processInfo.environment
        let (named, inline) = (environment["KEDGE_CONFIG"]?.nonEmpty, environment["KEDGE_CONFIG_JSON"]?.nonEmpty)
        guard file != nil || named == nil || inline == nil else {
            throw Misuse("KEDGE_CONFIG and KEDGE_CONFIG_JSON are both set. Unset one.")
        }
        let path = file ?? named
        let text: String
        do { text = try path.map(Files.text) ?? inline ?? "{}" } catch { throw Misuse("\(error)") }
        return Setting(
            value: try JSON5.parse(text, from: path ?? "KEDGE_CONFIG_JSON"), path: "",
            folder: path.map(Files.folder) ?? FileManager.default.currentDirectoryPath)
    }

    private static func publicURL(in root: Section, listen: ListenAddress) throws -> HTTPURL {
        if let setting = Setting.environment("KEDGE_PUBLIC_URL") ?? root["publicUrl"] {
            let url = try setting.url()
            guard url.isBareOrigin else { throw setting.wrong("must have no path, as in https://auth.example.com.") }
            guard url.isSecure || url.isLoopback else {
                throw setting.wrong("must be https, or http on localhost or a loopback address such as 127.0.0.1.")
            }
            return url.at("")
        }
        // Port 0 has yet to be bound, and stands for any other until then.
        guard case .tcp(let address, let port) = listen,
            let url = HTTPURL(
                "http://\(ListenAddress.tcp(address.isLoopback ? address : .localhost, port: max(port, 1)))")
        else { throw Misuse("publicUrl is missing. It has no default when listen is a Unix socket.") }
        // A browser makes no passkey at an IP address.
        let hasPasskeys = root["providers"]?.value.array?.contains { $0["type"]?.string == "passkey" } ?? false
        return hasPasskeys && url.address == .localhost ? HTTPURL("http://localhost:\(url.port)") ?? url : url
    }
}

extension IPAddress {
    static let localhost: IPAddress = IPAddress(v4: 0x7f00_0001)
}
