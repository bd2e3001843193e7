// Package hal is the contract between gohal's front and its drivers, and the
// home of the errors and plain types that both share.
//
// Applications open a device with package device, and come here only to match
// errors and to read properties. Driver writers implement [Driver], [Device],
// [Buffer], [Executable], [CommandBuffer], [Queue] and [Semaphore], inside this
// module or outside it.
//
// The front checks every argument, keeps every resource alive while work uses
// it, pools memory, and holds work back until its waits are met. So a driver
// sees only valid requests that can run, and needs only in-order queues that
// count what they have finished.
//
// The interfaces never gain methods. New abilities arrive as struct fields, as
// a [Capability], and as optional interfaces that the front finds with
// [Extension].
package hal
