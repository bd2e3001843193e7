package transfer

import (
	"context"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/sched"
	"github.com/gohal/gohal/internal/front/timeline"
)

// Inline is a small transfer of a slice whose one copy is an operation of a stream. That can
// wait behind a long kernel, so it is staged in memory of its own: others would miss a slot.
type Inline struct {
	mover            *Mover
	onDevice, staged core.Span
	// result is the slice of a download, and nil for an upload.
	result []byte
	// copied is zero until Build.
	copied timeline.Point
	// abandoned is set if Wait gave up before the copy ended.
	abandoned bool
}

// SuitsInline reports whether one kernel on a GPU would do all of a transfer to or from span.
// Memory that could turn out to be absent does not suit, as that would fail the stream.
func (m *Mover) SuitsInline(span core.Span, gpu int) bool {
	memory, length := span.Memory, span.Length
	isSmall := length <= m.config.SlotBytes && !m.isWorthPinning(length) && (m.dma == nil || length < m.config.DMAThreshold)
	return length > 0 && isSmall &&
		memory.Type != hal.HostPinned && memory.AccessibleBy&(1<<gpu) != 0 && memory.Pages == nil && memory.CheckAllocated() == nil
}

// NewInline prepares to copy data to span for an upload, and from it otherwise. It returns
// nil if there is no memory for that. The caller closes the result.
func (m *Mover) NewInline(ctx context.Context, span core.Span, data []byte, upload bool) *Inline {
	t := &Inline{mover: m, onDevice: span}
	if held := t.count(1); held > int64(m.config.Slots)*m.config.SlotBytes {
		t.count(-1)
		return nil
	}
	memory, err := m.allocate(ctx, span.Memory.GPU, span.Length)
	if err == nil {
		err = memory.Acquire() // Closing the device must not free it under the host's copy.
	}
	if err != nil {
		t.count(-1)
		return nil
	}
	if t.staged = memory.Whole.Span; upload {
		copy(t.staged.Bytes(), data)
	} else {
		t.result = data
	}
	return t
}

// count adds t to the bytes that its GPU's inline transfers hold, or takes it off if sign is -1.
func (t *Inline) count(sign int64) (held int64) {
	return t.mover.staging[t.onDevice.Memory.GPU].inlineBytes.Add(sign * t.onDevice.Length)
}

// Build makes an empty operation the transfer's copy.
func (t *Inline) Build(op *sched.Op) {
	name, to, from := "upload", t.onDevice, t.staged
	if t.result != nil {
		name, to, from = "download", from, to
	}
	t.mover.log(name, "staged", to.Length)
	t.mover.log("copy", "kernel", to.Length)
	t.copied = newPoint()
	op.CopySpans(to, from)
	op.Signals = append(op.Signals, t.copied)
}

// Wait ends a transfer whose operation has been submitted.
func (t *Inline) Wait(ctx context.Context) error {
	if err := t.copied.Wait(ctx); err != nil {
		t.abandoned = true
		return err
	}
	copy(t.result, t.staged.Bytes())
	return nil
}

// Close frees the transfer's memory, once its copy has ended.
func (t *Inline) Close() {
	t.mover.device.DeferError(t.staged.Memory.Close())
	t.staged.Memory.Release()
	if !t.abandoned {
		t.count(-1)
		return
	}
	t.result = nil
	go func() {
		_ = t.copied.Wait(context.Background()) // The transfer has already failed.
		t.count(-1)
	}()
}
