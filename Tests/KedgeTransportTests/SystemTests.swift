import Foundation
import KedgeCore
import KedgeHTTP
import KedgeHarness
import Synchronization
import Testing

@testable import KedgeTransport

@Suite(.timeLimit(.minutes(10))) struct SystemTests {
    @Test func aSpoolFileHasNoNameAndCanBeReadTwice() async throws {
        try await withFolder { folder throws in
            let file = try await SpoolFile(directory: folder)
            let parts = ["first".data, Data((0..<300_000).map { UInt8($0 % 251) })]
            for part in parts { try await file.append(part) }
            #expect(try FileManager.default.contentsOfDirectory(atPath: folder).isEmpty)
            for _ in 1...2 {
                #expect(
                    try await Body.stream(file.reader(), length: nil).collect(limit: 1 << 20) == parts[0] + parts[1])
            }
            await #expect(throws: TransportError.self) { try await SpoolFile(directory: folder + "/missing") }
        }
    }

    @Test(arguments: [
        ("0::/", ["memory.max": "1000\n"], 1000),
        ("0::/a.slice/b", ["a.slice/memory.max": "2000", "a.slice/b/memory.max": "max"], 2000),
        ("0::/a", ["a/memory.max": "4000", "a/memory.high": "3000"], 3000),
        ("5:cpu:/other\n4:memory:/docker/1f\n0::/", ["memory/memory.limit_in_bytes": "5000"], 5000),
        ("4:memory:/", ["memory/memory.limit_in_bytes": "9223372036854771712"], nil),
        ("0::/a", ["b/memory.max": "1000"], nil),
    ])
    func theMemoryLimitIsTheLowestOfTheMachineAndTheControlGroups(
        groups: String, files: [String: String], limit: Int?
    ) async throws {
        try await withFolder { root throws in
            for (path, text) in [("proc/self/cgroup", groups)] + files.map({ ("sys/fs/cgroup/\($0)", $1) }) {
                let file = URL(filePath: "\(root)/\(path)")
                try FileManager.default.createDirectory(
                    at: file.deletingLastPathComponent(), withIntermediateDirectories: true)
                try text.data.write(to: file)
            }
            #expect(memoryLimit(root: root) == limit ?? Int(ProcessInfo.processInfo.physicalMemory))
        }
    }

    @Test func aWatchThatTheKernelRefusesIsReportedAndLeavesNothingBehind() throws {
        let poller = try Poller()
        // epoll takes no ordinary file.
        let descriptor = Descriptor(open(#filePath, O_RDONLY | O_CLOEXEC))
        #expect(throws: TransportError.self) { try poller.watch(descriptor.number, for: .writable) { _ in } }

        let pipe = Pipe()
        try checked(dup2(pipe.fileHandleForWriting.fileDescriptor, descriptor.number), "dup2")
        var seen: Poller.Events = []
        try poller.watch(descriptor.number, for: .writable) { seen = $0 }
        poller.dispatch(waitingMilliseconds: 0)
        withExtendedLifetime((descriptor, pipe)) { #expect(seen == .writable) }
    }

    @Test func aBlockedLogDropsWholeLinesAndCountsThem() async throws {
        let pipe = Pipe()
        let sink = StandardErrorSink(descriptor: pipe.fileHandleForWriting.fileDescriptor)
        let (total, padding) = (5000, String(repeating: "x", count: 1000))
        let outcomes = Mutex<[Int: Bool]>([:])
        for number in 0..<total {
            sink.write("\(number) \(padding)\n") { isWritten in outcomes.withLock { $0[number] = isWritten } }
        }
        sink.flush(within: .milliseconds(10))
        #expect(sink.droppedLines > 0)
        async let output = blocking { try pipe.fileHandleForReading.readToEnd() }
        try await blocking { sink.flush(within: ample) }
        try pipe.fileHandleForWriting.close()
        let lines = try #require(try await output).split(separator: UInt8(ascii: "\n")).map(\.text)
        let numbers = lines.compactMap { Int($0.dropLast(padding.count + 1)) }
        #expect(numbers.count == total - sink.droppedLines)
        #expect(numbers == numbers.sorted())
        let reported = outcomes.withLock { $0 }
        #expect(reported.count == total && reported.filter(\.value).keys.sorted() == numbers)
    }

    @Test func aLineIsNotJoinedToOneThatAFullDiskHasTorn() async {
        await #expect(processExitsWith: .success) {
            let path = FileManager.default.temporaryDirectory.appending(path: "kedge-\(UUID())").path
            defer { unlink(path) }
            let sink = StandardErrorSink(descriptor: open(path, O_CREAT | O_WRONLY | O_APPEND, 0o600))
            signal(SIGXFSZ, SIG_IGN)
            for (room, line): (rlim_t, String) in [(4, "torn line\n"), (1 << 20, "whole line\n")] {
                var limit = rlimit(rlim_cur: room, rlim_max: 1 << 20)
                setrlimit(__rlimit_resource_t(RLIMIT_FSIZE.rawValue), &limit)
                sink.write(line)
                sink.flush(within: ample)
            }
            let written = try String(contentsOfFile: path, encoding: .utf8)
            #expect(written == "torn\nwhole line\n")
        }
    }

    @Test func signalsArriveWhileOtherThreadsRun() async {
        await #expect(processExitsWith: .success) {
            let loops = try EventLoopGroup(threads: 2)
            var signals = Signal.watch().makeAsyncIterator()
            for (number, expected) in [(SIGHUP, Signal.hangUp), (SIGINT, .interrupt), (SIGTERM, .terminate)] {
                kill(getpid(), number)
                guard await signals.next() == expected else { exit(1) }
            }
            await loops.shutdown()
        }
    }
}
