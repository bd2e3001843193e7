package encode

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// Recorder is a recording in the making.
type Recorder struct {
	Builder
	// Recording is nil once the recorder is finished or closed.
	Recording *Recording
	InOrder   bool
	// Failure is what made the recording useless, if anything.
	Failure error
	Groups  Groups

	// Slots numbers the placeholders that this recorder made.
	Slots map[*core.Memory]int
	// Kernels holds the functions that Recording.Kernels names.
	Kernels map[*core.Function]struct{}
	// Pending is the unfinished segment, which has PendingBytes of data.
	Pending      []hal.Command
	Labels       []Label
	PendingBytes int
	// DataStore and BindingStore have room for the slices of further commands.
	DataStore    []byte
	BindingStore []hal.Binding
	// Count is the number of commands, and Ordered how many lie before the
	// latest barrier. Run holds the accesses of the others.
	Count, Ordered int32
	Run            []Access
}

// NewRecorder returns a recorder that adds to r, which a device has adopted.
func NewRecorder(r *Recording, inOrder bool) *Recorder {
	return &Recorder{
		Builder: Builder{Device: r.Device()}, Recording: r, InOrder: inOrder,
		Slots: make(map[*core.Memory]int), Kernels: make(map[*core.Function]struct{}),
	}
}
