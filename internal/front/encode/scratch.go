package encode

import (
	"fmt"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// maxScratchBytes is more than any GPU has, and keeps sums from overflowing.
const maxScratchBytes = 1 << 47

// checkScratch makes sure that the size of a launch's scratch memory can be known.
func checkScratch(contract *core.Contract, l *hal.Launch) error {
	for _, s := range contract.Scratch {
		if l.Indirect.Length != 0 {
			return &hal.UnsupportedError{Feature: "a kernel with scratch memory for each workgroup", Need: "a grid that is not read from a buffer"}
		}
		if float64(l.Groups[0])*float64(l.Groups[1])*float64(l.Groups[2])*float64(s.BytesPerGroup) > maxScratchBytes {
			return fmt.Errorf("%w: %v workgroups each need %d bytes of scratch memory", hal.ErrOutOfMemory, l.Groups, s.BytesPerGroup)
		}
	}
	return nil
}

// NeedsScratch reports whether the command is a dispatch that is not ready until
// [Builder.BindScratch] has given it [Builder.ScratchBytes] of memory.
func (b *Builder) NeedsScratch() bool { return b.needsScratch }

// ScratchBytes returns how much memory the dispatch needs, a multiple of [hal.Alignment].
func (b *Builder) ScratchBytes() (total int64) {
	for _, s := range b.Function.Contract.Scratch {
		total += alignScratch(b.scratchLength(s))
	}
	return total
}

// BindScratch shares memory out among the kernel's pointers to scratch.
func (b *Builder) BindScratch(memory core.Span) {
	var offset int64
	for _, s := range b.Function.Contract.Scratch {
		length := b.scratchLength(s)
		b.bindParam(s.Param, s.Offset, memory.Part(offset, length), Write)
		offset += alignScratch(length)
	}
	b.needsScratch, b.isDirect = false, true
}

func (b *Builder) scratchLength(s core.Scratch) int64 {
	groups := &b.Command.Launch.Groups
	return int64(groups[0]) * int64(groups[1]) * int64(groups[2]) * int64(s.BytesPerGroup)
}

func alignScratch(n int64) int64 { return (n + hal.Alignment - 1) &^ (hal.Alignment - 1) }

// scratchSlot is the slot of a list that holds its kernels' scratch memory. Each
// execution binds new memory to it, so that executions can overlap.
const scratchSlot = -1

// bindScratch gives the dispatch in the builder a part of the list's scratch memory.
// Commands that may overlap get parts that do not.
func (r *Recorder) bindScratch() error {
	end := r.scratchUsed + r.builder.ScratchBytes()
	if end > maxScratchBytes {
		return fmt.Errorf("%w: the kernels since the last barrier need %d bytes of scratch memory", hal.ErrOutOfMemory, end)
	}
	recording := r.recording
	if recording.Scratch == nil {
		recording.Scratch = r.newSlot(scratchSlot, "the scratch memory", 0)
	}
	whole := &recording.Scratch.Whole
	whole.Length = max(whole.Length, end)
	r.builder.BindScratch(whole.Part(r.scratchUsed, end-r.scratchUsed))
	r.scratchUsed = end
	return nil
}
