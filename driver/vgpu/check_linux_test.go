package vgpu_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// checking runs each of the cases on a device of its own with check=on. A finding is no page fault,
// so one process of ROCr serves them all.
func checking(t *testing.T, cases map[string]func(*rig.Rig)) {
	t.Helper()
	rig.OnPlatforms(t, func(t *testing.T, p rig.Platform) {
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(rig.Open(t, p.URI("check=on"))) })
		}
	})
}

// finding returns the finding that must end s.
func finding(r *rig.Rig, s *device.Stream, detail string) hal.FaultError {
	r.Helper()
	fault := r.Fault(s.Sync(r.Ctx))
	assert.Equal(r, hal.FaultCheck, fault.Kind, "%v", fault)
	assert.Contains(r, fault.Detail, detail)
	return *fault
}

// touch has a probe, peek or poke, access one byte of b.
func touch(r *rig.Rig, e command.Encoder, probe string, b command.Arg, at int64) {
	r.Helper()
	args := []command.Arg{b, command.Value(at)}
	if probe == "peek" {
		args = append(args, command.Buffer(r.Allocate(1, buffer.Params{})))
	}
	r.OK(e.Dispatch(r.Ctx, r.Kernel(probe), rig.Harmful, args...))
}

// touchSlot is touch through a list's binding table.
func touchSlot(r *rig.Rig, s *device.Stream, probe string, b *buffer.Buffer, at int64) {
	r.Helper()
	list := r.Record(func(list *command.Recorder) {
		touch(r, list, probe, command.Buffer(rig.Must(list.Slot(b.Len()))(r)), at)
	})
	r.OK(s.Execute(r.Ctx, list, b))
}

func TestCheckFindsOneByteOutOfBounds(t *testing.T) {
	const size = 101
	whole := func(r *rig.Rig) *buffer.Buffer { return r.Allocate(size, buffer.Params{}) }
	part := func(r *rig.Rig) *buffer.Buffer {
		return rig.Must(r.Allocate(1000, buffer.Params{}).Subspan(203, size))(r)
	}
	cases := make(map[string]func(*rig.Rig))
	add := func(kind string, bound func(*rig.Rig) *buffer.Buffer, probe string, at int64, slot bool) {
		cases[fmt.Sprintf("%s %s[%d] slot=%t", probe, kind, at, slot)] = func(r *rig.Rig) {
			s, b := r.Stream(), bound(r)
			for _, at := range []int64{0, size - 1, at} {
				r.OK(s.Sync(r.Ctx))
				if slot {
					touchSlot(r, s, probe, b, at)
				} else {
					touch(r, s, probe, command.Buffer(b), at)
				}
			}
			fault := finding(r, s, map[int64]string{-1: "starts before", size: "runs past"}[at])
			assert.Equal(r, rig.Must(b.Address())(r)+uint64(at), fault.Address)
			r.AssertSite(&fault, probe, map[string]string{"peek": "global_load_u", "poke": "global_store_b"}[probe])
		}
	}
	for _, probe := range []string{"peek", "poke"} {
		for _, slot := range []bool{false, true} {
			add("whole", whole, probe, size, slot)
			add("part", part, probe, size, slot)
		}
	}
	add("whole", whole, "poke", -1, false)
	add("part", part, "peek", -1, true)
	add("pinned", func(r *rig.Rig) *buffer.Buffer { return r.Allocate(size, buffer.Params{Type: hal.HostPinned}) }, "poke", size, false)
	checking(t, cases)
}

func TestCheckHoldsEachDispatchToItsOwnBindings(t *testing.T) {
	checking(t, map[string]func(*rig.Rig){
		"a prefix beside the whole": func(r *rig.Rig) {
			s, b := r.Stream(), r.Allocate(100, buffer.Params{})
			r.OK(s.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
				touch(r, list, "poke", command.Buffer(b), 99)
				touch(r, list, "poke", command.BufferRange(b, 0, 10), 10)
			})))
			finding(r, s, "runs past bytes [0, 10)")
		},
		"a prefix after the whole, on another queue": func(r *rig.Rig) {
			first, second, b := r.Stream(), r.Stream(), r.Allocate(100, buffer.Params{})
			touch(r, first, "poke", command.Buffer(b), 10)
			r.OK(first.Sync(r.Ctx))
			touch(r, second, "poke", command.BufferRange(b, 0, 10), 10)
			finding(r, second, "runs past bytes [0, 10)")
		},
		"a raw pointer beside a prefix": func(r *rig.Rig) {
			s, b := r.Stream(), r.Allocate(100, buffer.Params{})
			r.OK(s.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
				touch(r, list, "poke", command.BufferRange(b, 0, 10), 9)
				touch(r, list, "poke", command.Pointer(rig.Must(b.Address())(r)), 99)
			})))
			r.OK(s.Sync(r.Ctx))
		},
	})
}

func TestCheckFindsAUseAfterFree(t *testing.T) {
	freed := func(r *rig.Rig) uint64 {
		b := r.Allocate(100, buffer.Params{})
		address := rig.Must(b.Address())(r)
		r.OK(b.Close())
		r.Allocate(100, buffer.Params{}) // A pool would put it at the same address.
		return address
	}
	checking(t, map[string]func(*rig.Rig){
		"as an argument": func(r *rig.Rig) {
			s, address := r.Stream(), freed(r)
			touch(r, s, "peek", command.Pointer(address), 7)
			assert.Equal(r, address+7, finding(r, s, "use after free, at offset 7").Address)
		},
		"from memory": func(r *rig.Rig) {
			s, pointer := r.Stream(), rig.Must(device.Upload(r.Ctx, r.Dev, []uint64{freed(r)}))(r)
			r.OK(s.Dispatch(r.Ctx, r.Kernel("follow"), rig.OneItem, command.Buffer(pointer)))
			finding(r, s, "use after free")
		},
		"after a dealloca": func(r *rig.Rig) {
			s := r.Stream()
			b := rig.Must(s.Alloca(r.Ctx, 100, buffer.Params{}))(r)
			r.OK(s.Sync(r.Ctx))
			address := rig.Must(b.Address())(r)
			r.OK(s.Dealloca(r.Ctx, b))
			r.OK(s.Sync(r.Ctx))
			touch(r, s, "poke", command.Pointer(address), 0)
			finding(r, s, "use after free")
		},
	})
}

func TestCheckFindsKernelsThatConflict(t *testing.T) {
	cases := make(map[string]func(*rig.Rig))
	for _, pair := range [][2]string{{"poke", "poke"}, {"poke", "peek"}, {"peek", "poke"}} {
		cases[fmt.Sprint(pair, " in a list")] = func(r *rig.Rig) {
			s, b := r.Stream(), command.Buffer(r.Vector(0))
			r.OK(s.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
				touch(r, list, pair[0], b, 5)
				touch(r, list, pair[1], b, 5)
			})))
			finding(r, s, pair[0])
		}
		cases[fmt.Sprint(pair, " across queues")] = func(r *rig.Rig) {
			first, second, b := r.Stream(), r.Stream(), command.Buffer(r.Vector(0))
			// The gate keeps the first kernel's signal from coming before the second starts.
			var gate rig.Gate
			r.OK(first.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
				touch(r, list, pair[0], b, 5)
				r.OK(list.Barrier(r.Ctx))
				gate = r.Hold(list)
			})))
			gate.Await()
			touch(r, second, pair[1], b, 5)
			fault := finding(r, second, pair[0])
			assert.Contains(r, fault.Detail, pair[1], "the report names both kernels")
			assert.Contains(r, fault.Buffer, "offset 5 of")
			instructions := map[string]string{"peek": "global_load_u", "poke": "global_store_b"}
			r.AssertSite(&fault, pair[1], instructions[pair[1]])
			r.AssertSite(&hal.FaultError{Site: fault.Earlier}, pair[0], instructions[pair[0]])
		}
	}
	checking(t, cases)
}

func TestCheckPassesCorrectPrograms(t *testing.T) {
	checking(t, map[string]func(*rig.Rig){
		"neighbouring bytes, shared reads and atomics, with no barrier": func(r *rig.Rig) {
			s, x, counter := r.Stream(), r.Vector(0), r.Vector(0)
			r.OK(s.Execute(r.Ctx, r.Record(func(list *command.Recorder) {
				for at := range int64(4) {
					touch(r, list, "poke", command.Buffer(x), at)
					touch(r, list, "peek", command.Buffer(x), 4)
					r.OK(list.Dispatch(r.Ctx, r.Kernel("count"), rig.AllItems, command.Buffer(counter)))
				}
			})))
			assert.Equal(r, uint32(0x01010101), r.Read(s, x)[0])
			assert.Equal(r, uint32(4*rig.Items), r.Read(s, counter)[0])
		},
		"a pointer in memory to an export whose buffer is closed": func(r *rig.Rig) {
			s, x := r.Stream(), r.Vector(0)
			handle := rig.Must(export.Buffer(x, export.DevicePointer, 0))(r)
			r.OK(x.Close())
			pointer := rig.Must(device.Upload(r.Ctx, r.Dev, []uint64{handle.Address}))(r)
			r.OK(s.Dispatch(r.Ctx, r.Kernel("follow"), rig.OneItem, command.Buffer(pointer)))
			r.OK(s.Sync(r.Ctx))
			r.OK(handle.Release())
		},
		"buffers that are closed and deallocated in flight": func(r *rig.Rig) {
			s, sum := r.Stream(), r.Vector(0)
			gate := r.Hold(s)
			for range 10 {
				fixed, transient := r.Allocate(4*rig.Items, buffer.Params{}), rig.Must(s.Alloca(r.Ctx, 4*rig.Items, buffer.Params{}))(r)
				r.Add(s, fixed, sum, 1)
				r.Add(s, transient, fixed, 1)
				r.Add(s, sum, transient, 1)
				r.OK(fixed.Close())
				r.OK(s.Dealloca(r.Ctx, transient))
			}
			gate.Open()
			assert.Equal(r, rig.Ramp(30), r.Read(s, sum))
		},
		"queues that take turns": func(r *rig.Rig) {
			last, next, x := r.Stream(), r.Stream(), r.Vector(0)
			for range 10 {
				r.OK(next.Wait(r.Ctx, rig.Must(last.Mark(r.Ctx))(r)))
				r.Add(next, x, x, 1)
				last, next = next, last
			}
			assert.Equal(r, rig.Ramp(10), r.Read(last, x))
		},
		"scratch and indirect counts": func(r *rig.Rig) {
			s, x := r.Stream(), r.Vector(0)
			counts := rig.Must(device.Upload(r.Ctx, r.Dev, []uint32{1, 1, 1}))(r)
			r.OK(s.Dispatch(r.Ctx, r.Kernel("deep"), command.GroupsFrom(counts).Size(1), command.Buffer(x), command.Value(uint32(9))))
			assert.Equal(r, uint32(9), r.Read(s, x)[0])
		},
	})
}
