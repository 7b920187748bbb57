import Foundation
import KedgeCore
import KedgeHarness
import KedgeSessions
import Testing

@testable import KedgeStorage

@Suite(.timeLimit(.minutes(10))) struct SQLiteTests {
    @Test func aBackupOfALiveStoreIsWholeAndHoldsWhatWasCommitted() async throws {
        try await withFolder { folder in
            let (path, file) = ("\(folder)/data/kedge.sqlite", "\(folder)/backup")
            try await DatabaseLocation.sqlite(path: path).withStore { store in
                try await store.add(.sample(a))
                let writer = Task {
                    for index in (0...).lazy.prefix(while: { _ in !Task.isCancelled }) {
                        try await store.add(.sample(SessionHash("\(index)")))
                    }
                }
                try await eventually { try await store.session(SessionHash("20")) != nil }
                try await run({ try await Storage.backUp(sqliteAt: path, to: file) }, finally: { writer.cancel() })
                try await writer.value
                #expect(try [path, "\(path)-wal", file].map(permissions) == [0o600, 0o600, 0o600])
                #expect(try FileManager.default.contentsOfDirectory(atPath: folder).sorted() == ["backup", "data"])

                let backup = DatabaseLocation.sqlite(path: file)
                #expect(try backup.connect().value(of: "PRAGMA integrity_check") == "ok")
                let sessions = try await backup.withStore { try await $0.sessions(ofUser: nil, limit: .max) }
                // The writes were made in order, so one moment's worth has no gaps.
                let numbers = sessions.compactMap { Int($0.hash.description) }.sorted()
                #expect(numbers.count > 20 && numbers == Array(numbers.indices))
                #expect(try backup.connect().value(of: "SELECT count(*) FROM grants") == sessions.count)
                #expect(try await sessions.first { $0.hash == a } == store.session(a)?.session)
            }
        }
    }

    @Test func aBackupOverwritesNothingAndInventsNothing() async throws {
        try await withFolder { folder in
            let (path, file) = ("\(folder)/kedge.sqlite", "\(folder)/backup")
            try await expectRefusal(saying: "no such file") { try await Storage.backUp(sqliteAt: path, to: file) }
            #expect(try FileManager.default.contentsOfDirectory(atPath: folder) == [])
            try await DatabaseLocation.sqlite(path: path).withStore { try await $0.add(.sample(a)) }
            try "precious".data.write(to: URL(filePath: file))
            try await expectRefusal(saying: "already exists") { try await Storage.backUp(sqliteAt: path, to: file) }
            #expect(FileManager.default.contents(atPath: file)?.text == "precious")
        }
    }

    @Test func anErasedProfileIsAtOnceInNeitherTheFileNorItsLog() async throws {
        try await Backend.sqlite.withLocation { location in
            // Another process reads the files, since closing one here would release SQLite's locks on it.
            func holds(_ text: String) async throws -> Bool {
                let folder = URL(filePath: location.description).deletingLastPathComponent().path
                let search = try Program("grep", ["-qF", text, "\(location)", "\(location)-wal"], in: folder)
                return try await search.outcome().status == 0
            }
            try await location.withStore { store in
                try await store.add(.sample(a))
                _ = try await store.link("corp:alice", email: "alice@corp.example", by: a)
                #expect(try await [holds("alice.test"), holds("alice@corp.example")] == [true, true])
                _ = try await store.unlink("corp:alice", fromUser: "alice", as: .admin, now: now)
                #expect(try await [holds("alice.test"), holds("alice@corp.example")] == [true, false])
                try await store.deleting("alice")
                #expect(try await !holds("alice.test"))
            }
        }
    }

    /// A commit beside another process's checkpoint is what SQLite's WAL-reset bug needs.
    @Test func noWriteRunsWhileAnotherProcessHasTheLog() async throws {
        try await Backend.sqlite.withLocation { location in
            try await location.withStore { store in
                let log = open("\(location)-wal", O_RDONLY | O_CLOEXEC)
                defer { close(log) }
                let database = try #require(store as? SQLStore).database
                #expect(try await database.perform(.write) { _ in flock(log, LOCK_EX | LOCK_NB) } == -1)

                try #require(flock(log, LOCK_EX | LOCK_NB) == 0)
                await #expect(throws: StoreUnavailable.self) { try await store.add(.sample(a)) }
                #expect(try await store.session(a) == nil)
                flock(log, LOCK_UN)
                try await store.add(.sample(a))
            }
        }
    }

    @Test func aLeaseFromAClockThatWasAheadHasLapsed() async throws {
        try await Backend.sqlite.withStore { store in
            try await store.add(.sample(a), grant: .sample(workAt: now))
            _ = try await store.takeLease(
                on: a.grant, holder: "dead", for: .seconds(15), replacing: nil, now: now + .minutes(3))
            #expect(try await store.lease(on: a)?.hasLapsed == true)
            #expect(try await store.due(for: .refresh) == [a])
        }
    }

    @Test func anotherKindOfFileIsRefused() async throws {
        try await withFolder { folder in
            try String(repeating: "text ", count: 100).data.write(to: URL(filePath: "\(folder)/notes"))
            try await expectRefusal(saying: "not a SQLite database") {
                _ = try await Storage.open(.sqlite(path: "\(folder)/notes"))
            }
        }
    }

    /// Root ignores a file's mode, so this asks for the connection that SQLite would fall back to.
    @Test func aStoreThatCannotBeWrittenIsRefused() async throws {
        try await Backend.sqlite.withLocation { location in
            try await location.withStore { try await $0.add(.sample(a)) }
            try await expectRefusal(saying: "cannot be written") {
                _ = try SQLiteConnection(path: location.description, isReadOnly: true).startWriting()
            }
        }
    }

    @Test func whileAnotherProcessHoldsTheLockReadsGoOnAndWritesAreAnOutage() async throws {
        try await Backend.sqlite.withLocation { location in
            try await location.withStore { store in
                try await store.add(.sample(a))
                let other = try location.connect()
                try other.run("BEGIN IMMEDIATE")
                await #expect(throws: StoreUnavailable.self) { try await store.ending(.one(a)) }
                #expect(try await store.session(a) != nil)
                try other.run("ROLLBACK")
                try await store.add(.sample(b))
            }
        }
    }

    private func permissions(of path: String) throws -> Int? {
        try FileManager.default.attributesOfItem(atPath: path)[.posixPermissions] as? Int
    }
}
