package local

import (
	"fmt"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/gohal/gohal/hal"
)

// worker is what one goroutine needs to call kernels.
type worker struct {
	bound *dispatch // what group describes
	group hal.Workgroup
	id    [3]uint32 // group.ID, where a kernel cannot change it
	// args, values and shared stand behind the group's slices. The values are
	// copies, which aligns them and keeps a recorded command from being changed.
	args           [][]byte
	values, shared []byte

	_ cpu.CacheLinePad
}

// runGroups calls d's kernel for a range of workgroups, numbered with x fastest.
func (w *worker) runGroups(d *dispatch, first, end uint64, stop *atomic.Pointer[stopReason]) error {
	if w.bound != d {
		w.bind(d)
	}
	run, count := d.function.run, d.launch.Groups
	x, row := uint32(first%uint64(count[0])), first/uint64(count[0])
	y, z := uint32(row%uint64(count[1])), uint32(row/uint64(count[1]))
	if d.function.runGroups != nil {
		w.id, w.group.ID = [3]uint32{x, y, z}, [3]uint32{x, y, z}
		if err := d.function.runGroups(&w.group, int(end-first)); err != nil {
			return fmt.Errorf("kernel %q: %w", d.function.info.Name, err)
		}
		return nil
	}
	for n := end - first; n > 0 && stop.Load() == nil; n-- {
		w.id[0], w.id[1], w.id[2] = x, y, z
		w.group.ID[0], w.group.ID[1], w.group.ID[2] = x, y, z
		run(&w.group)
		if x++; x < count[0] {
			continue
		}
		if x, y = 0, y+1; y == count[1] {
			y, z = 0, z+1
		}
	}
	return nil
}

func (w *worker) bind(d *dispatch) {
	w.forget()
	info := &d.function.info
	values, shared := scratch(&w.values, info.ArgumentBytes), scratch(&w.shared, d.sharedBytes)
	copy(values, d.arguments)
	w.args = append(w.args[:0], d.buffers...)
	for i := range info.Params {
		switch p := &info.Params[i]; p.Kind {
		case hal.ParamValue:
			w.args[i] = values[p.Offset:][:p.Size:p.Size]
		case hal.ParamShared:
			start, end := d.sharedPart(p)
			w.args[i] = shared[start:end:end]
		}
	}
	w.bound = d
	w.group = hal.Workgroup{Count: d.launch.Groups, Size: d.launch.Size, Offset: d.launch.Offset, Args: w.args, Shared: shared}
}

// forget lets go of the buffers of the last dispatch.
func (w *worker) forget() {
	clear(w.args)
	w.bound = nil
}

// scratch returns size aligned bytes of *store, which it replaces if too small.
func scratch(store *[]byte, size uint32) []byte {
	if len(*store) < int(size) {
		*store = alignedBytes(int(size))
	}
	return (*store)[:size:size]
}
