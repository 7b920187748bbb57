import Foundation
import KedgeCore
import KedgeHTTP
import KedgeHarness
import KedgeSandbox
import Testing

@Suite(.timeLimit(.minutes(10))) struct ConfigTests {
    private static let oidc: String =
        #"type: "oidc", issuer: "https://id.example", clientId: "a", clientSecret: "hunter2""#
    private static let identityRoute: String = #"prefix: "/a/", to: "http://127.0.0.1:1/", send: "identity""#

    private static func app(_ uri: String, id: String = "a") -> String {
        #"{id: "\#(id)", handoff: "token", redirectUris: ["\#(uri)"]}"#
    }

    @Test func aMistakeStopsTheStartAndIsNamed() async throws {
        let (oidc, app) = (Self.oidc, { Self.app($0) })
        let mistakes: [String: String] = [
            #"publicURL: "x""#: #"publicURL is not a key here. The nearest is "publicUrl"."#,
            #"sessions: {idelTtl: 5}"#: #"sessions.idelTtl is not a key here. The nearest is "idleTtl"."#,
            #"sessions: {idleTtl: "5 weeks"}"#: "sessions.idleTtl must be",
            #"sessions: {maxTtl: 1e300}"#: "sessions.maxTtl must be",
            #"publicUrl: "http://auth.example.com""#: "publicUrl must be https",
            #"publicUrl: "https://auth.example.com/kedge""#: "publicUrl must have no path",
            #"publicUrl: "https://a.example", providers: [{type: "email"}]"#: "providers[0] needs smtp or deliverTo",
            #"providers: [{type: "email", smtp: "smtp://a:hunter2@127.0.0.1:1"}]"#: "providers[0].from is missing",
            #"providers: [{type: "email", from: "Harbor"}]"#: "providers[0].from is not an address",
            #"providers: [{type: "email", smtp: "hunter2@127.0.0.1:1"}]"#: "providers[0].smtp must be a URL",
            #"providers: [{type: "email", fixedCodes: [{email: "a@b.example", code: "12345678", until: "2099-01-01"}]}]"#:
                "fixedCodes[0].code must be 8 digits",
            #"providers: [{type: "email", fixedCodes: [{email: "a@b.example", code: "40719352", until: "soon"}]}]"#:
                "fixedCodes[0].until must be a date",
            #"providers: [{type: "guest"}, {id: "b", type: "guest"}]"#: "providers[1] is a second guest provider",
            #"threads: 0"#: "threads must be",
            #"cacheBytes: 64"#: "cacheBytes must be",
            #"admin: {token: "env:UNSET"}"#: "admin.token needs UNSET",
            #"admin: {token: "file:absent"}"#: "admin.token names a file",
            "admin: {token: '\(World.adminToken)', actToken: '\(World.adminToken)'}": "admin.actToken must differ",
            #"admin: {token: "hunter2"}"#: "admin.token must be 32 characters or more",
            #"admin: {actToken: "hunter2"}"#: "admin.actToken must be 32 characters or more",
            "sessions: {maxTtl: 3}": #"sessions.maxTtl needs a unit. Write "3d" for days"#,
            "sessions: {idleTtl: '30'}": "sessions.idleTtl needs a unit",
            "events: {keep: 3}": "events.keep needs a unit",
            #"providers: [{id: "a", \#(oidc), giveUpAfter: 7}]"#: "providers[0].giveUpAfter needs a unit",
            #"providers: [{type: "atproto"}, {id: "a", \#(oidc), connect: {}}]"#:
                "providers[1] has connect, so it needs signIn",
            "providers: [],\nlog: {},\nproviders: []":
                #"repeats the key "providers" at line 3. Merge it into the first, at line 1"#,
            "log: {level: 'info', /* level: */\n'level': 'debug'}": #"repeats the key "level" at line 2"#,
            #"apps: [{id: "a"}, {id: "b", "\u0069d": "c"}]"#: #"repeats the key "id""#,
            "browser: {providers: ['nobody']}": "browser.providers[0]",
            "apps: [\(app("javascript:alert(1)"))]": "apps[0].redirectUris[0] must not",
            "apps: [\(app("data:text/html,x"))]": "apps[0].redirectUris[0] must not",
            "apps: [\(app("file:///etc/passwd"))]": "apps[0].redirectUris[0] must not",
            "apps: [\(app("http://app.example.com/back"))]": "apps[0].redirectUris[0] must be https",
            "apps: [\(app("x://y")), \(Self.app("x://y", id: "b"))]": "apps[1].redirectUris[0] also belongs",
            #"publicUrl: "https://k.example", apps: [\#(app("https://k.example/login"))]"#: "one of Kedge's own routes",
            #"providers: [{id: "Corp", \#(oidc)}]"#: "providers[0].id must",
            #"providers: [{id: "did", \#(oidc)}]"#: "providers[0].id must",
            #"providers: [{id: "refresh", \#(oidc)}]"#: "providers[0].id must",
            #"providers: [{id: "a", \#(oidc), allow: {}}]"#: "providers[0].allow",
            #"providers: [{id: "a", \#(oidc), allow: {users: ["x"]}}], routes: [{\#(Self.identityRoute)}]"#:
                "routes[0].providers is missing",
            #"routes: [{\#(Self.identityRoute), providers: ["nobody"]}]"#: "routes[0].providers[0]",
            "routes: [{\(Self.identityRoute)}, {\(Self.identityRoute)}]": "routes[1] takes the same requests",
            "outbound: {proxy: 'socks5://me:hunter2@proxy.test'}": "outbound.proxy must be an http URL",
            "outbound: {noProxy: ['a.test', 'b.test,c.test:80']}": "outbound.noProxy[1] must be a domain",
            "// [\na: '\\'[{', /* {\n*/ b: \"//\", c: [[[[[[[{\nd:\n1 2}]]]]]]],\n": "at line 5",
            "\n\nlisten 8080": "at line 3", "/* a\nb */ apps: [\n{id:\n'a'}\n{id: 'b'},\n],\nthreads: 1\n": "at line 5",
            "\nbranding: {name: “Pasted”},\n": "at line 2", "log: {\n": "ends before its last }",
        ]
        try await World.run { world in
            for (members, message) in mistakes {
                let environment = ["KEDGE_CONFIG_JSON": "{\(members)}", "KEDGE_LISTEN": "127.0.0.1:0"]
                let outcome = try await world.launch(["serve"], environment: environment).outcome()
                #expect(outcome.status == 2 && outcome.errors.contains(message), "\(members): \(outcome.errors)")
                #expect(!outcome.errors.contains("hunter2"))
            }
        }
    }

    @Test func theAnchorExampleStarts() async throws {
        try await World.run { world in
            let example = project.appending(path: "Config/anchor.json5").path
            let environment = ["KEDGE_LISTEN": "127.0.0.1:0", "KEDGE_DATA_DIR": "data"]
            let server = try world.launch(["serve", "--config", example], environment: environment)
            #expect(try await lastWord(of: server).hasPrefix("127.0.0.1:"))
        }
    }

    @Test func filesWorkAsEditorsSaveThem() async throws {
        try await World.run { world in
            try world.write("\u{FEFF}\(World.adminToken)\r\n", to: "etc/token.txt")
            let lines = [
                "\u{FEFF}// Saved on Windows.", "{", #"  listen: "127.0.0.1:0", // any port"#,
                #"  admin: { listen: '127.0.0.1:0', token: "file:token.txt", },"#, "}", "",
            ]
            try world.write(lines.joined(separator: "\r\n"), to: "etc/kedge.json5")
            let admin = try await lastWord(of: world.launch(["serve", "--config", "etc/kedge.json5"]))
            let url = try #require(HTTPURL("http://\(admin)/admin/users"))
            let request = OutboundRequest(
                .get, url, headers: ["authorization": "Bearer \(World.adminToken)"], trust: .configured)
            #expect(try await world.client.fetch(request).status == 200)
            let keys = try FileManager.default.attributesOfItem(atPath: "\(world.folder)/etc/data/keys.json")
            #expect(keys[.posixPermissions] as? Int == 0o600)
        }
    }

    @Test func aKeyFileThatAnyoneCanReadStopsTheStart() async throws {
        try await World.run { world in
            let script = "umask 022; \(Program.kedge) keys generate > keys.json"
            #expect(try await Program("sh", ["-c", script], in: world.folder).outcome().status == 0)
            try await world.start(["keysFile": "keys.json"]).stop()
            #expect(try JSON.decode(JSONValue.self, from: world.read("keys.json").data)["version"] == 3)

            try FileManager.default.setAttributes([.posixPermissions: 0o644], ofItemAtPath: "\(world.folder)/keys.json")
            let outcome = try await world.kedge("serve", config: ["keysFile": "keys.json"])
            #expect(outcome.status == 2 && outcome.errors.contains("chmod o-rw"))
        }
    }

    @Test func withNoConfigItIsADevelopmentClient() async throws {
        try await World.run { world in
            let address = try await lastWord(of: world.launch(["serve"], environment: ["KEDGE_LISTEN": "127.0.0.1:0"]))
            func get(_ path: String) async throws -> Reply {
                try await world.client.fetch(
                    OutboundRequest(.get, #require(HTTPURL("http://\(address)\(path)")), trust: .configured))
            }
            #expect(try await get("/oauth-client-metadata.json")["token_endpoint_auth_method"] == "none")
            #expect(try await get("/mobile-auth?client_id=default&redirect_uri=myapp://auth-callback").status == 200)
        }
    }

    @Test func theEnvironmentOverridesTheFile() async throws {
        try await World.run { world in
            let node = try await world.start(environment: [
                "KEDGE_PUBLIC_URL": "https://env.example.com/", "KEDGE_APP_REDIRECT": "other://back",
                "KEDGE_SESSION_TTL": "10m", "KEDGE_DATA_DIR": "elsewhere",
            ])
            #expect(node.publicURL == "https://env.example.com")
            #expect(try world.read("elsewhere/keys.json").contains("session"))
            let page = try await node.walk("/mobile-auth?handle=alice.test")
            #expect(page.appLink?.hasPrefix("other://back?") == true)
            try world.clock.advance(by: .seconds(601))
            #expect(try await node.check(#require(page.appParameters["session_token"])).status == 401)
        }
    }

    @Test(.enabled(if: Database.available.contains(.postgres)))
    func withPostgresItWritesNoFileAndMakesNoKeys() async throws {
        try await World.run(on: .postgres) { world in
            let unwritable: World.Config = ["dataDir": "/proc/kedge"]
            let keyless = try await world.kedge("serve", config: unwritable)
            #expect(keyless.status == 2 && keyless.errors.contains("kedge keys generate"))
            let node = try await world.start(unwritable, environment: ["KEDGE_KEYS": world.read("data/keys.json")])
            #expect(try await node.check(node.signIn()).status == 200)
        }
    }

    @Test func aStartNeverStrandsSessionsSilently() async throws {
        try await World.run { world in
            let node = try await world.start()
            let id = try await node.signIn("alice", at: "corp")
            try await node.stop()
            try await world.write(world.kedge("keys", "generate").output, to: "other.json")
            let moved = world.corp(["issuer": "https://other.example"])
            let mistakes: [(World.Config, String)] = [
                (["keysFile": "other.json"], "is wrong"), (["keysFile": "absent.json"], "is missing"),
                (["providers": [moved]], "new issuer"),
            ]
            for (config, message) in mistakes {
                let outcome = try await world.kedge("serve", config: config)
                #expect(outcome.status == 2 && outcome.errors.contains(message), "\(outcome.errors)")
            }
            #expect(try await node.restarted().check(id).status == 200)
        }
    }

    private func lastWord(of program: Program) async throws -> String {
        try await eventually { program.output.hasSuffix("\n") || !program.isRunning }
        return try program.output.trimmed.split(separator: " ").last.map(String.init).orFail(program.errors)
    }
}
