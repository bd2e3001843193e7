package isa

import (
	"errors"
	"sync"

	"github.com/gohal/gohal/internal/sim/isa/decode"
)

// GWSResources is how many barriers a [GWS] has.
const GWSResources = 64

// GWS is a GPU's global wave sync unit, whose barriers hold waves of different workgroups.
// It keeps its state from one dispatch to the next. The zero value is ready for use.
type GWS struct{ barriers [GWSResources]gridBarrier }

type gridBarrier struct {
	mu          sync.Mutex
	initialised bool
	missing     uint32 // how many more waves it holds before the one that completes it
	completions uint64
}

// gridWait is a wave's place at a barrier. It may go on once the barrier is past that many completions.
type gridWait struct {
	barrier     *gridBarrier
	completions uint64
}

var (
	errNoGWS = errors.New("the queue does not own the global wave sync unit: launch the kernel cooperatively")
	// Hardware would count down from whatever the last user left.
	errGWSUninitialised = errors.New("no ds_gws_init has set the barrier's count")
)

// waveSync compiles ds_gws_init and ds_gws_barrier. The operand of each is one less than the waves that will meet.
func (c *compiler) waveSync(in *decode.Inst) step {
	count, offset, initialises := in.VAddr, uint32(in.Imm), in.Op.Name == "ds_gws_init"
	c.endsBlock = true
	return func(w *wave) {
		if w.launch.GWS == nil {
			w.failIllegal(errNoGWS)
		}
		b := &w.launch.GWS.barriers[(field(w.S[decode.M0], 16, 6)+offset)%GWSResources]
		others := w.reg(count)[w.firstLane()]
		w.changed = true
		b.mu.Lock()
		defer b.mu.Unlock()
		switch {
		case initialises:
			b.initialised, b.missing = true, others
		case b.initialised:
			w.arriveAtGridBarrier(b, others)
		default:
			w.failIllegal(errGWSUninitialised)
		}
	}
}

// arriveAtGridBarrier holds the wave at b, which is locked. The last to arrive sets the count for the next use.
func (w *wave) arriveAtGridBarrier(b *gridBarrier, others uint32) {
	w.state, w.gridWait = atGridBarrier, gridWait{b, b.completions}
	if w.races != nil {
		w.races.ArriveAtGrid(b.completions)
	}
	if b.missing == 0 {
		b.missing, b.completions = others, b.completions+1
	} else {
		b.missing--
	}
}

// leaveGridBarrier lets a wave that is held go on, if all have arrived.
func (w *wave) leaveGridBarrier() {
	b := w.gridWait.barrier
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.completions <= w.gridWait.completions {
		return
	}
	if w.state = running; w.races != nil {
		w.races.PassGrid(w.gridWait.completions)
	}
}
