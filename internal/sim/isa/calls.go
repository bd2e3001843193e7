package isa

import (
	"slices"

	"github.com/gohal/gohal/hal"
)

// maxCalls bounds the calls that are remembered. Of a deeper recursion, the latest are kept.
const maxCalls = 64

// callStack holds the calls that a wave has not returned from, the latest last. Only a fault's report uses it.
type callStack []call

type call struct{ pc, returnsTo uint64 }

func (s *callStack) enter(pc, returnsTo uint64) {
	if len(*s) == maxCalls {
		*s = slices.Delete(*s, 0, 1)
	}
	*s = append(*s, call{pc, returnsTo})
}

// jump notes a jump to a computed address: a return, a tail call or a long branch.
func (s *callStack) jump(target uint64) {
	if last := len(*s) - 1; last >= 0 && (*s)[last].returnsTo == target {
		*s = (*s)[:last]
	}
}

func (s *callStack) offsets(entry uint64) (latestFirst []int64) {
	for _, c := range slices.Backward(*s) {
		latestFirst = append(latestFirst, int64(c.pc-entry))
	}
	return latestFirst
}

// Frames returns the source of the site and of its callers, given that of any instruction by its offset.
// It is nil if it would only name the kernel.
func (s *Site) Frames(at func(offset int64) []hal.SourceFrame) []hal.SourceFrame {
	frames := at(s.Offset)
	for _, caller := range s.Callers {
		frames = append(frames, at(caller)...)
	}
	if len(s.Callers) == 0 && len(frames) == 1 && frames[0].File == "" {
		return nil
	}
	return frames
}
