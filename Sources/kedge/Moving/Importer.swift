import KedgeCore
import KedgeSessions
import KedgeTransport

/// Takes a file's users to the store in batches, so that a running Kedge can write in between. Each batch is one
/// transaction, so an import that is stopped can simply be run again.
struct Importer {
    private struct Batch {
        let entries: [ImportFile.Entry]
        /// Its users and identities, counted together.
        let size: Int
        let step: MovingStore.ImportStep
    }

    private struct Outcome {
        let entries: [ImportFile.Entry]
        let decisions: [ImportDecision]
        let size: Int
        let elapsed: Duration
    }

    /// How long a batch should hold the store. A node that has waited three seconds for it gives up.
    private static let longestStep: Duration = .seconds(1)
    private static let smallestBatch: Int = 100
    /// The allocator would keep the memory of several such batches, one for each thread that has made one.
    private static let largeBatch: Int = 2000
    private static let firstGrowth: Int = 2000
    /// SQLite's lock has no queue: another process gets it only if it is free when that one tries.
    private static let pause: Duration = .milliseconds(30)
    /// How long a batch is tried again while the database is busy or away.
    private static let patience: Duration = .seconds(30)

    let store: any MovingStore
    let isDryRun: Bool
    let clock: any TimeSource

    /// While the store writes one batch, the next is prepared and the last is counted.
    func run(_ file: inout ImportFile, progress: (_ rows: Int) -> Void) async throws -> ImportReport {
        var report = ImportReport()
        var size = Self.smallestBatch
        var nextGrowth = Self.firstGrowth
        var running: [Task<Outcome, any Error>] = []
        repeat {
            if size >= Self.largeBatch { releaseFreeMemory() }
            let batch = try nextBatch(of: &file, size: size)
            let hasRoomForIt = batch != nil && running.count < store.importLimits.stepsAtOnce
            let outcome = hasRoomForIt || running.isEmpty ? nil : try await running.removeFirst().value
            if let batch { running.append(start(batch, beside: running)) }
            guard let outcome else { continue }

            var decisions = outcome.decisions[...]
            for entry in outcome.entries { report.add(entry, entry.user == nil ? nil : decisions.popFirst()) }
            progress(report.rows)
            if report.addedUsers >= nextGrowth, !isDryRun {
                // It only makes queries quicker, so its failure must not stop the import.
                try? await store.noteGrowth()
                nextGrowth *= 10
            }
            let fitting = Double(outcome.size) * (Self.longestStep / max(outcome.elapsed, .milliseconds(1)))
            size = max(Self.smallestBatch, min(Int(fitting), size * 2, store.importLimits.stepSize))
        } while !running.isEmpty
        return report
    }

    /// Nil at the end of the file.
    private func nextBatch(of file: inout ImportFile, size wanted: Int) throws -> Batch? {
        let progress = file.progress
        var entries: [ImportFile.Entry] = []
        var size = 0
        while size < wanted, let entry = try file.next() {
            entries.append(entry)
            size += 1 + entry.identityCount + (entry.user?.mergedIDs.count ?? 0)
        }
        guard !entries.isEmpty else { return nil }
        let users = entries.compactMap(\.user)
        let step = try store.prepareImport(of: users, at: progress, isDryRun: isDryRun, now: clock.now)
        return Batch(entries: entries, size: size, step: step)
    }

    private func start(_ batch: Batch, beside running: [Task<Outcome, any Error>]) -> Task<Outcome, any Error> {
        let predecessors = batch.entries.contains(where: \.mustFollowEarlierRows) ? running : []
        return Task.detached {
            for predecessor in predecessors { _ = try await predecessor.value }
            return try await perform(batch)
        }
    }

    private func perform(_ batch: Batch) async throws -> Outcome {
        let start = ContinuousClock.now
        let decisions = try await SystemClock().retrying(for: Self.patience) { try await batch.step() }
        let elapsed = ContinuousClock.now - start
        if !isDryRun { try await Task.sleep(for: min(Self.pause, elapsed / 25)) }
        return Outcome(entries: batch.entries, decisions: decisions, size: batch.size, elapsed: elapsed)
    }
}
