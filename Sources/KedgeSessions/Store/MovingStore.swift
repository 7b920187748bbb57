import KedgeCore

/// Moves users in and out in bulk, while other processes serve from the same store.
package protocol MovingStore: Sendable {
    typealias ImportStep = @Sendable () async throws -> [ImportDecision]

    var importLimits: ImportLimits { get }

    /// Does the part of the work that needs no database, so that the step holds it only briefly. The step decides on
    /// each user as `ImportDecision` does, and carries all of it out in one transaction. Its events go to the log, and
    /// to no webhook. No user's or identity's ID may occur twice.
    ///
    /// - Parameter progress: How much of the import comes before these users, from 0 to 1.
    func prepareImport(of users: [PortableUser], at progress: Double, isDryRun: Bool, now: Timestamp) throws
        -> ImportStep

    /// Has the database plan its queries anew, for every node, since the tables are many times as large as they were.
    func noteGrowth() async throws

    /// In the order of their IDs, and without their accounts at an old system.
    func portableUsers(after last: UserID?, limit: Int) async throws -> [PortableUser]
}

package struct ImportLimits: Sendable {
    /// In users and identities, counted together.
    package let stepSize: Int
    /// They may commit in any order.
    package let stepsAtOnce: Int

    package init(stepSize: Int, stepsAtOnce: Int) {
        self.stepSize = stepSize
        self.stepsAtOnce = stepsAtOnce
    }
}
