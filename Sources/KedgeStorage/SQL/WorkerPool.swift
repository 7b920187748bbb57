import Dispatch
import KedgeCore
import KedgeSessions
import Synchronization

/// Answers every job that it is given.
protocol Worker: AnyObject {
    func perform(_ jobs: [any Job])
    func disconnect()
}

/// Runs blocking work off Swift's executors, with a bound on how many callers wait and for how long.
final class WorkerPool: Sendable {
    private static let longestWait: Duration = .seconds(3)
    /// Workers have time-outs of their own. This one covers what those cannot: a hung disk or name lookup.
    private static let longestStep: Duration = .seconds(7)
    private static let watchInterval: Duration = .milliseconds(250)

    /// Only `thread` touches the worker. A serial queue gets a thread of its own, however busy the others are.
    private struct Lane: @unchecked Sendable {
        let worker: any Worker
        let thread: DispatchQueue = DispatchQueue(label: "kedge.database")
    }

    private struct State {
        /// The lane used last is used next, so a quiet node keeps few connections.
        var idle: [Int]
        var waiting: JobQueue
        var running: [Int: [any Job]] = [:]
        var isWatched: Bool = false
        var isClosed: Bool = false
    }

    private let lanes: [Lane]
    private let batchSize: Int
    private let state: Mutex<State>
    private let watchdog: DispatchQueue = DispatchQueue(label: "kedge.database.watchdog")

    /// A worker is given up to `batchSize` waiting jobs at once.
    init(size: Int, batchSize: Int = 1, makeWorker: () -> any Worker) {
        lanes = (0..<size).map { _ in Lane(worker: makeWorker()) }
        self.batchSize = batchSize
        state = Mutex(State(idle: Array(0..<size), waiting: JobQueue(writesOfOneParty: max(batchSize / 4, 1))))
    }

    func perform<Value: Sendable>(
        _ access: Access, for party: String?, _ step: @escaping @Sendable (any Connection) throws -> Value
    ) async throws -> Value {
        try await withCheckedThrowingContinuation { caller in
            let job = WaitingJob(access, for: party, caller: caller, step: step)
            do { try submit(job) } catch { job.fail(error) }
        }
    }

    /// Refuses new jobs and finishes the others.
    func close() async {
        state.withLock { $0.isClosed = true }
        for lane in lanes {
            await withCheckedContinuation { closed in
                lane.thread.async {
                    lane.worker.disconnect()
                    closed.resume()
                }
            }
        }
    }

    private func submit(_ job: any Job) throws {
        try state.withLock { state in
            guard !state.isClosed else { throw StoreUnavailable("The store is closed.") }
            if try state.waiting.add(job), let index = state.idle.popLast() {
                lanes[index].thread.async { self.drain(lane: index) }
            }
            // No job can be overdue sooner, and each wake-up costs an idle node time.
            if !state.isWatched { watch(after: Self.longestWait) }
            state.isWatched = true
        }
    }

    private func drain(lane index: Int) {
        while let jobs = nextJobs(lane: index) { lanes[index].worker.perform(jobs) }
    }

    private func nextJobs(lane index: Int) -> [any Job]? {
        state.withLock { state in
            state.waiting.finish(state.running[index] ?? [])
            let jobs = state.waiting.take(upTo: batchSize)
            state.running[index] = jobs.isEmpty ? nil : jobs
            if jobs.isEmpty { state.idle.append(index) }
            return state.running[index]
        }
    }

    private func watch(after pause: Duration) {
        watchdog.asyncAfter(deadline: .now() + .milliseconds(Int(pause.milliseconds))) { self.failOverdueJobs() }
    }

    private func failOverdueJobs() {
        let now = ContinuousClock.now
        let overdue: [any Job] = state.withLock { state in
            let unstarted = state.waiting.removeAll { now - $0.submittedAt > Self.longestWait }
            state.isWatched = !state.waiting.isEmpty || !state.running.isEmpty
            if state.isWatched { watch(after: Self.watchInterval) }
            return unstarted
                + state.running.values.joined().filter { !$0.access.isLong && now - $0.submittedAt > Self.longestStep }
        }
        for job in overdue { job.fail(StoreUnavailable("The database did not answer in time.")) }
    }
}
