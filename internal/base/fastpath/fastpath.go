// Package fastpath holds what the scheduler and this module's drivers need for
// the short route that most dispatches take. The scheduler alone decides which do.
package fastpath

import "github.com/gohal/gohal/hal"

// Queue is a [hal.Queue] with a faster way to submit a dispatch.
//
// The scheduler looks for it on the queue itself, not with [hal.Extension], so
// that a wrapper sees all work through Submit.
type Queue interface {
	// SubmitDispatch is Submit for a submission that has nothing but the
	// command c, a dispatch that is not indirect, and perhaps a signal. It reads
	// no host-visible memory, and private is [hal.Submission.Private].
	//
	// The buffers' addresses are in c.Data already, and c.Bindings may be empty.
	SubmitDispatch(c *hal.Command, signal, private bool) error
}
