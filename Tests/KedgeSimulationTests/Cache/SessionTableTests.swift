import KedgeCore
import Testing

@testable import KedgeSessions
@testable import KedgeSimulation

@Suite(.timeLimit(.minutes(10))) struct SessionTableTests {
    private let dice: Dice = Dice(seed: 3)

    /// A field that is added to a model fails here until the sample has it, and then below until it is packed.
    @Test func theSampleHasAValueInEveryField() {
        let record = SessionRecord.full(dice)
        let models: [Any] = [record.session, record.user, record.profile, record.grant.map(GrantSummary.init) as Any]
        #expect(models.flatMap(Self.emptyFields) == [])
    }

    @Test func packingLosesNothing() {
        for _ in 0..<200 {
            let record = SessionRecord.full(dice)
            #expect(Self.repacked(record.profile) == record.profile)
            let live = LiveSession(record)
            live.noteUse(at: record.session.lastSeenAt + .hours(2))
            _ = live.isFirstRefusal()
            let copy = LiveSession(unpacking: live.packed)
            #expect(copy.session == live.session && copy.user == live.user && copy.profile == live.profile)
            #expect(copy.grant == live.grant && copy.nameOfPasskeysOwner == live.nameOfPasskeysOwner)
            #expect(copy.revision == 7 && copy.serial == live.serial)
            #expect(copy.lastUsedAt == live.lastUsedAt && !copy.isFirstRefusal())
        }
    }

    @Test func aFullTableStaysWithinItsBudgetAndNeverMixesSessionsUp() {
        let budget = 1 << 19
        var table = SessionTable(budget: budget)
        let sessions = (0..<1000).map { _ in LiveSession(.full(dice)) }
        for live in sessions {
            table.insert(live)
            #expect(table.bytes <= budget && table.session(live.hash) != nil)
        }
        #expect(table.bytes > budget / 10 * 9)
        let kept = sessions.filter { table.session($0.hash)?.session == $0.session }
        #expect(kept.count == table.count && kept.count < sessions.count)
        #expect(sessions.prefix(100).count { table.session($0.hash) != nil } < 10)
        for live in sessions { table.remove(live.hash) }
        #expect(table.bytes == 0 && sessions.allSatisfy { table.session($0.hash) == nil })
    }

    @Test func aNoteIsKeptButBringsBackNoSessionThatHasChanged() {
        var table = SessionTable(budget: 1 << 20)
        let record = SessionRecord.full(dice)
        let (old, new) = (LiveSession(record), LiveSession(record))
        table.insert(old)
        let use = old.lastUsedAt + .hours(2)
        table.amend(old) { $0.noteUse(at: use) }
        table.amend(old) { #expect($0.isFirstRefusal()) }
        #expect(table.session(old.hash)?.lastUsedAt == use && table.session(old.hash)?.isFirstRefusal() == false)

        table.insert(new)
        table.amend(old) { $0.noteUse(at: use) }
        #expect(table.session(old.hash)?.serial == new.serial && table.session(old.hash)?.lastUsedAt != use)
        table.remove(old.hash)
        table.amend(new) { $0.noteUse(at: use) }
        #expect(table.session(old.hash) == nil)
    }

    private static func repacked<Value: Packable>(_ value: Value) -> Value {
        var packer = Packer()
        packer.add(value)
        var unpacker = Unpacker(packer.packed)
        return unpacker.next()
    }

    /// Those that are nil, empty or false, at any depth.
    private static func emptyFields(of value: Any) -> [String] {
        Mirror(reflecting: value).children.flatMap { label, child in
            let isEmpty = ["nil", "[]", "false", ""].contains(String(describing: child))
            return isEmpty ? [label ?? "?"] : emptyFields(of: child)
        }
    }
}

extension SessionTable {
    fileprivate func session(_ hash: SessionHash) -> LiveSession? { entry(for: hash)?.session }
}
