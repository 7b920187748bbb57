import FoundationEssentials
import KedgeCore
import KedgeHTTP
import KedgeSessions
import KedgeStorage
import KedgeTransport

/// The part of the config that only a restart can change.
struct Startup: Sendable {
    private(set) var listen: ListenAddress = .tcp(.localhost, port: 8080)
    private(set) var adminListen: ListenAddress?
    let dataFolder: String
    let database: DatabaseLocation
    private(set) var threads: Int = ProcessInfo.processInfo.activeProcessorCount
    /// The rest is for connections, requests and the database's pages.
    private(set) var cacheSizes: CacheSizes = CacheSizes(total: memoryLimit() / 3)
    let connections: Int?
    let outbound: OutboundPolicy
    private(set) var logLevel: Logger.Level = .info
    private(set) var logFormat: Logger.Format = .text
    private let outboundSource: JSONValue

    init(_ root: Section, admin: Section, log: Section, connections: Int?) throws {
        if let setting = Setting.environment("KEDGE_LISTEN") ?? root["listen"] { listen = try setting.publicAddress() }
        if root["admin"] != nil { adminListen = try admin["listen"]?.address() ?? .tcp(.localhost, port: 8081) }
        dataFolder =
            try (Setting.environment("KEDGE_DATA_DIR") ?? root["dataDir"])?.filePath() ?? "\(root.setting.folder)/data"
        let url = try (Setting.environment("KEDGE_DATABASE") ?? root["database"])?.postgresURL()
        database = url.map(DatabaseLocation.postgres) ?? .sqlite(path: "\(dataFolder)/kedge.sqlite")
        self.connections = connections
        outbound = try OutboundPolicy(in: root)
        outboundSource = root["outbound"]?.value ?? .object([:])
        try root.read("threads", into: &threads) { try $0.integer(in: 1...256) }
        try root.read("cacheBytes", into: &cacheSizes) { CacheSizes(total: try $0.integer(in: (1 << 20)...(1 << 40))) }
        try log.read("level", into: &logLevel) { try $0.choice() }
        try log.read("format", into: &logFormat) { try $0.choice() }
    }

    func keysThatDiffer(from other: Startup) -> [String] {
        let differences: KeyValuePairs<String, Bool> = [
            "listen": listen != other.listen, "admin.listen": adminListen != other.adminListen,
            "dataDir": dataFolder != other.dataFolder, "database": database != other.database,
            "threads": threads != other.threads, "limits.connections": connections != other.connections,
            "outbound": outboundSource != other.outboundSource, "log.level": logLevel != other.logLevel,
            "log.format": logFormat != other.logFormat, "cacheBytes": cacheSizes != other.cacheSizes,
        ]
        return differences.filter(\.value).map(\.key)
    }
}

extension Setting {
    func postgresURL() throws -> Secret {
        try parsed(as: "a postgres:// URL") { text in
            text.hasPrefix("postgres://") || text.hasPrefix("postgresql://") ? Secret(text) : nil
        }
    }

    /// A hosting platform gives a bare port, and connects from outside. The admin listener must never be opened so easily.
    fileprivate func publicAddress() throws -> ListenAddress {
        let text = try parsed(as: #"a port, or an address such as "127.0.0.1:8080""#, \.nonEmpty)
        return try UInt16(text).map { .tcp(IPAddress(v4: 0), port: $0) } ?? address()
    }

    fileprivate func address() throws -> ListenAddress {
        try parsed(as: #"an IP address and port, such as "127.0.0.1:8080", or "unix:" and a path"#) { text in
            guard case .unix(let path)? = ListenAddress(text), !path.hasPrefix("/") else { return ListenAddress(text) }
            return .unix(path: "\(folder)/\(path)")
        }
    }
}
