import FoundationEssentials
import KedgeCore
import Testing

@testable import KedgeSessions
@testable import KedgeSimulation

@Suite(.timeLimit(.minutes(10))) struct PlainJSONTests {
    private static let profile: String = """
        {"handle":"zoe.test","displayName":"Zoë 🙂","avatar":"https://a.test/z","email":"z@a.test",\
        "pds":"https://p.test","groups":["a","b"],"emailIsThirdParty":true,"includesUserinfo":false,"passkeyName":"Phone"}
        """
    private static let credentials: String = """
        {"rotation":{"generation":12,"currentKeys":["a","b"],"previousKeys":[],"previousRefreshedAt":1700000000000},\
        "code":{"challenge":"c","redirectURI":"app:/r","nonce":"n","wantsIDToken":false,"scope":"openid",\
        "isRedeemed":true,"redeemedCode":"d"},"deviceKey":"k"}
        """

    @Test func itReadsWhatKedgeUsuallyWrites() throws {
        try expectRead(Profile.self, Self.profile)
        try expectRead(Credentials.self, Self.credentials)
        try expectRead(Profile.self, #"{"handle": "a\u0062 \"}\\", "groups": ["\ud83d\ude42", "b"]}"#)
    }

    @Test func whateverItReadsIsWhatTheDecoderReads() throws {
        let dice = Dice(seed: 4)
        var counts: (read: Int, passedOn: Int) = (0, 0)
        func compare<Value: PlainlyReadable & Equatable>(_ type: Value.Type, _ text: String) {
            guard let plain = PlainJSON.read(type, from: text) else {
                counts.passedOn += 1
                return
            }
            counts.read += 1
            #expect(plain == (try? JSON.decode(type, from: text.data)), "\(text)")
        }
        for _ in 0..<3000 {
            compare(Profile.self, damaged(Self.profile, dice))
            compare(Credentials.self, damaged(Self.credentials, dice))
        }
        for _ in 0..<100 {
            let record = SessionRecord.full(dice)
            compare(Profile.self, try JSON.encode(record.profile).text)
            compare(Profile.self, try JSON.encode(Profile(handle: dice.text(upTo: 8))).text)
            compare(Credentials.self, try JSON.encode(record.session.credentials).text)
        }
        #expect(counts.read > 500 && counts.passedOn > 500)
    }

    @Test(arguments: [
        #"{"email":"a"}"#, #"{"handle":"a"}x"#, #"{"handle":"a\ud800"}"#, #"{"handle":"a\"#, "{}", "",
    ])
    func itPassesOnWhatIsUnusual(text: String) { #expect(PlainJSON.read(Profile.self, from: text) == nil) }

    private func expectRead<Value: PlainlyReadable & Encodable & Equatable>(_ type: Value.Type, _ text: String) throws {
        let decoded = try JSON.decode(type, from: text.data)
        #expect(PlainJSON.read(type, from: text) == decoded)
        #expect(PlainJSON.read(type, from: try JSON.encode(decoded).text) == decoded)
    }

    private func damaged(_ text: String, _ dice: Dice) -> String {
        var bytes = Array(text.utf8)
        let start = dice.roll(0...bytes.count - 1)
        let end = min(bytes.count, start + (dice.pick([0, 1, dice.roll(0...30)]) ?? 0))
        let replacements = ["", "0", "9999999999", "\"", "\\", ",", "}", " ", "x", "-", "\n", "null"]
        bytes.replaceSubrange(start..<end, with: (dice.pick(replacements) ?? "").utf8)
        return String(decoding: bytes, as: UTF8.self)
    }
}
