import KedgeCore
import KedgeHTTP
import KedgeHarness
import KedgeSandbox
import Testing

@Suite(.timeLimit(.minutes(10))) struct ImportFormatTests {
    private let tenant: String = "11111111-2222-3333-4444-555555555555"

    private let firebase: String = """
        {"users": [
        {
          "localId": "g",
          "email": "g@example.com",
          "emailVerified": true,
          "displayName": "Gwen {\\"}",
          "createdAt": "1600000000000",
          "customAttributes": "{\\"admin\\":true}",
          "providerUserInfo": [
            {"providerId": "google.com", "rawId": "101", "email": "g@example.com"},
            {"providerId": "github.com", "rawId": "7", "email": "other@example.com"}
          ]
        },
        {"localId": "p", "email": "P@example.com", "emailVerified": false, "passwordHash": "SECRET", "salt": "SECRET", "providerUserInfo": []},
        {"localId": "both", "email": "b@example.com", "passwordHash": "SECRET", "providerUserInfo": [{"providerId": "apple.com", "rawId": "0.a.1"}]},
        {"localId": "ms", "email": "ms@example.com", "emailVerified": false, "disabled": true,
         "providerUserInfo": [{"providerId": "microsoft.com", "rawId": "92ab", "email": "ms@example.com"}]},
        {"localId": "caller", "phoneNumber": "+15550100", "providerUserInfo": []}]}
        """

    /// Each user's ID, with each identity's provider, subject or address, and whether an address is vouched for.
    private func outline(of app: MovingApp) async throws -> [String: [String]] {
        let users = try await app.export().split(separator: "\n").map {
            try JSON.decode(JSONValue.self, from: String($0).data)
        }
        return Dictionary(
            uniqueKeysWithValues: users.map { user in
                let identities = (user["identities"]?.array ?? []).map { identity in
                    let subject = identity["provider"] == "email" ? nil : identity["subject"]
                    let parts = [
                        identity["provider"], subject, identity["email"],
                        identity["emailVerified"] == false ? "unverified" : nil,
                    ]
                    return parts.compactMap { $0?.string }.joined(separator: " ")
                }
                return (user["id"]?.string ?? "", identities.sorted())
            })
    }

    @Test func firebaseUsersKeepWhatIsKnownOfThem() async throws {
        try await World.run { world in
            let app = try await MovingApp(in: world)
            let unmapped = try await app.importing(firebase, from: "firebase")
            #expect(unmapped.status == 2)
            #expect(unmapped.errors.contains("microsoft.com (1): Firebase knows a Microsoft account by its object ID"))
            #expect(unmapped.errors.contains("phone (1): Add --map phone=ID"))
            #expect(
                try await app.importing(firebase, from: "firebase", "--map", "microsoft.com=microsoft").errors.contains(
                    "would match nobody"))
            #expect(
                try await app.importing(firebase, from: "firebase", "--map", "phone=cal").errors.contains(
                    "signs people in"))
            #expect(try await app.export() == "")

            let outcome = try await app.importing(
                firebase, from: "firebase", "--map", "microsoft.com=email", "--map=phone=")
            #expect(outcome.status == 0, "\(outcome.errors)")
            #expect(
                try await outline(of: app) == [
                    "g": ["github 7", "google 101 g@example.com"], "p": ["email p@example.com unverified"],
                    "both": ["apple 0.a.1"],
                    "ms": ["email ms@example.com unverified"], "caller": [],
                ])
            let gwen = try await app.user("g")
            #expect(
                [gwen["displayName"], gwen["createdAt"], gwen["metadata"]] == [
                    "Gwen {\"}", 1_600_000_000_000, ["admin": true],
                ])
            #expect(try await app.user("ms")["banned"] == true)
            #expect(try await app.user("p")["email"] == nil)
            #expect(try await !(app.export() + outcome.output + app.node.log).contains("SECRET"))
        }
    }

    @Test func supabaseAddressesCountOnlyIfSomeoneProvedThem() async throws {
        try await World.run { world in
            let app = try await MovingApp(in: world)
            let time: JSONValue = "2023-05-06T07:08:09.123456+02:00"
            func row(_ id: String, _ identities: JSONValue..., with changes: World.Config = [:]) -> JSONValue {
                changes.over([
                    "id": .string(id), "email": .string("\(id)@example.com"), "created_at": time,
                    "email_confirmed_at": time,
                    "identities": .array(identities),
                ])
            }
            func identity(_ provider: JSONValue, of id: String, _ claims: World.Config = [:]) -> JSONValue {
                [
                    "provider": provider, "provider_id": .string(id),
                    "identity_data": claims.over(["email": .string("\(id)@example.com"), "email_verified": true]),
                ]
            }
            let metadata: World.Config = [
                "raw_app_meta_data": ["provider": "email", "providers": ["email"], "plan": "pro"],
                "raw_user_meta_data": ["admin": true],
            ]
            let outcome = try await app.importing(
                lines(
                    row(
                        "mailed", identity("email", of: "mailed"),
                        with: metadata.merging(["confirmation_sent_at": time, "banned_until": time]) { $1 }),
                    row("auto", identity("email", of: "auto"), with: ["banned_until": "2999-01-01T00:00:00+00:00"]),
                    row("both", identity("email", of: "both"), identity("google", of: "both")),
                    row("ms", identity("azure", of: "ms", ["custom_claims": ["tid": .string(tenant)]])),
                    row("tenantless", identity("azure", of: "tenantless"))), from: "supabase")
            #expect(outcome.report("Line").count == 1 && outcome.status == 1)
            #expect(
                outcome.report("azure") == [
                    "azure (2): to the provider microsoft. They match only if it has the old system's client ID"
                ])
            #expect(
                try await outline(of: app) == [
                    "mailed": ["email mailed@example.com"], "auto": ["email auto@example.com unverified"],
                    "both": ["email both@example.com", "google both both@example.com"],
                    "ms": ["microsoft \(tenant):ms"], "tenantless": [],
                ])
            let mailed = try await app.user("mailed")
            #expect(
                [mailed["metadata"], mailed["createdAt"], mailed["banned"]] == [
                    ["plan": "pro"], 1_683_349_689_123, false,
                ])
            #expect(try await app.user("auto")["banned"] == true)
        }
    }

    @Test func auth0UsersKeepTheirLinkedIdentities() async throws {
        try await World.run { world in
            let app = try await MovingApp(in: world)
            let file = """
                {"user_id":"auth0|squatter","email":"ada@example.com","email_verified":false,"identities":[{"provider":"auth0","user_id":"squatter","connection":"Other"}]}
                {"user_id":"auth0|5f","email":"ada@example.com","email_verified":true,"name":"ada@example.com","created_at":"2020-01-01T00:00:00.000Z","app_metadata":{"plan":"pro"},"user_metadata":{"admin":true},"identities":[{"provider":"auth0","user_id":"5f","connection":"Username-Password-Authentication","isSocial":false},{"provider":"github","user_id":42,"isSocial":true,"access_token":"SECRET","profileData":{"email":"gh@example.com"}}]}
                {"user_id":"google-oauth2|101","email":"g@example.com","email_verified":true,"blocked":true,"identities":[{"provider":"google-oauth2","user_id":"101","connection":"google-oauth2"}]}
                {"user_id":"oauth2|fruit|0.a","identities":[{"provider":"oauth2","user_id":"fruit|0.a","connection":"fruit"}]}
                """
            #expect(try await app.importing(file, from: "auth0", "--map", "fruit=apple").status == 0)
            #expect(
                try await outline(of: app) == [
                    "auth0|squatter": [], "auth0|5f": ["email ada@example.com", "github 42"],
                    "google-oauth2|101": ["google 101 g@example.com"], "oauth2|fruit|0.a": ["apple 0.a"],
                ])
            let ada = try await app.user("auth0|5f")
            #expect([ada["metadata"], ada["displayName"]] == [["plan": "pro"], nil])
            #expect(try await app.user("google-oauth2|101")["banned"] == true)
            #expect(try await !app.export().contains("SECRET"))
        }
    }

    @Test func connectionsThatDifferOnlyInCaseAreNotMappedAsOne() async throws {
        try await World.run { world in
            let app = try await MovingApp(in: world)
            let file = """
                {"user_id":"a","identities":[{"provider":"oauth2","user_id":"fruit|1","connection":"fruit"}]}
                {"user_id":"b","identities":[{"provider":"oauth2","user_id":"Fruit|2","connection":"Fruit"}]}
                """
            let outcome = try await app.importing(file, from: "auth0", "--map", "fruit=apple")
            #expect(outcome.status == 2 && outcome.errors.contains("cannot tell Fruit from fruit"), "\(outcome.errors)")
            #expect(try await app.export().isEmpty)
            #expect(try await app.importing(file, from: "auth0", "--map", "fruit=").status == 0)
        }
    }

    @Test func aFileAsPeopleSaveItGivesTheSameUsers() async throws {
        try await World.run { world in
            let app = try await MovingApp(in: world)
            let rows = [
                #"{"id":"a","displayName":"Zoë \\\" }","identities":[]}"#,
                #"{"id":"b","identities":[{"provider":"google","subject":"1"}]}"#,
            ]
            let clean = try await app.importing(rows.joined(separator: "\n"), "--dry-run")
            #expect(clean.report("Users:") == ["Users: 2 added, 0 unchanged, 0 skipped, 0 updated"])
            for text in [
                "\u{feff}" + rows.joined(separator: "\r\n") + "\r\n", "\n\n" + rows.joined(separator: "\n \n") + "\n\n",
                "\u{feff} [\n" + rows.joined(separator: ",\n") + "\n]\n", "[" + rows.joined(separator: ",") + "]",
                rows.joined(separator: "\n").replacing(",\"", with: ",\n  \""),
            ] {
                #expect(try await app.importing(text, "--dry-run").output == clean.output, "\(text)")
            }
        }
    }

    /// A row in its usual form has a reader of its own. A space before a colon sends it to the general one.
    @Test func aRowMeansTheSameToBothReaders() async throws {
        let rows = [
            #"{"id": "a", "createdAt": 1600000000, "displayName": " Zo\u00eb  \"Z\" ", "roles": ["b", "a"], "#
                + #""metadata": {"k": {"}": ["\\"]}}, "identities": [{"provider": "google", "subject": "1", "#
                + #""email": "z@example.com", "displayName": "Z", "avatar": "https://a.test/z", "linkedAt": 1700000000000}]}"#,
            #"{"id":"b","id":"c","createdAt":1,"identities":[{"provider":"google","subject":"2","subject":"3"}]}"#,
            #"{"id":"d","createdAt":1,"identities":[],"identities":[{"provider":"google","subject":"4"}]}"#,
            #"{"id":"e","createdAt":999999999999999,"identities":[]}"#,
            #"{"id":"f","createdAt":1,"metadata":"text","identities":[]}"#,
            #"{"id":"g","createdAt":1,"identities":[{"provider":"google","subject":"5","verified":"no"}]}"#,
            #"{"id":"h","createdAt":1,"displayName":"\ud800","identities":[]}"#,
            #"{"id":"i","createdAt":1}"#,
            #"{"id":"j","identities":[{"provider":"a\#(String(repeating: "\u{301}\u{316}", count: 2000))"}]}"#,
        ]
        var results: [[String]] = []
        for opening in [#"{"id":"#, #"{"id" :"#] {
            try await World.run { world in
                let app = try await MovingApp(in: world)
                let outcome = try await app.importing(rows.joined(separator: "\n").replacing(#"{"id":"#, with: opening))
                #expect(outcome.report("Users:") == ["Users: 3 added, 0 unchanged, 6 skipped, 0 updated"])
                results.append([outcome.output, try await app.export()])
            }
        }
        #expect(results[0] == results[1])
    }

    @Test func timesAndProvidersAsPeopleTypeThemMeanTheSame() async throws {
        try await World.run { world in
            let app = try await MovingApp(in: world)
            let times: [JSONValue] = [
                1_600_000_000_000, 1_600_000_000, "2020-09-13T14:26:40+02:00", "2020-09-13 12:26:40.000+00",
            ]
            let rows = try times.indices.map { index in
                try lines(
                    person(
                        "u\(index)", ["provider": " Google", "subject": .string("\(index)")],
                        with: ["createdAt": times[index]]))
            }
            #expect(try await app.importing(rows.joined()).status == 0)
            for index in times.indices {
                #expect(try await app.user("google:\(index)")["createdAt"] == 1_600_000_000_000)
            }
        }
    }

    @Test func aFileOfAnotherKindSaysHowToMakeTheRightOne() async throws {
        try await World.run { world in
            let app = try await MovingApp(in: world)
            let cases: [(text: String, format: String, advice: String)] = [
                (
                    "uid1,a@example.com,true,SECRET,,Ada,,\n", "firebase",
                    "is not JSON. Make it with: firebase auth:export"
                ),
                (String(firebase.dropLast(60)), "firebase", "breaks off at line"),
                (firebase, "auth0", "is missing. Export it as JSON"),
                (#"{"user_id":"auth0|1","email":"a@example.com"}"#, "auth0", "identities is missing"),
                (
                    #"{"id":"a","created_at":"2020-01-01T00:00:00Z","identities":[]}"#, "kedge",
                    "created_at is not a key here"
                ),
                (#"{"id":"a","identities":[]}"#, "supabase", "created_at is missing"),
                ("{\0\"\0", "kedge", "must be UTF-8"), ("", "kedge", "holds no user"),
                (
                    #"{"id":"a","identities":[],"displayName":""# + String(repeating: "a", count: 300_000) + #""}"#,
                    "kedge", "256 KB"
                ),
            ]
            for (text, format, advice) in cases {
                let outcome = try await app.importing(text, from: format)
                #expect(
                    outcome.status == 1 && outcome.errors.contains(advice) && !outcome.errors.contains("SECRET"),
                    "\(outcome.errors)")
            }
            #expect(try await app.export() == "")
        }
    }
}
