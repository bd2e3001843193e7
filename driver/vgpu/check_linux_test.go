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
)

// checking runs each of the cases on a device of its own with check=on. A finding is no page fault,
// so one process of ROCr serves them all.
func checking(t *testing.T, cases map[string]func(*rig)) {
	t.Helper()
	onPlatforms(t, func(t *testing.T, p platform) {
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(openRig(t, p.uri("check=on"))) })
		}
	})
}

// finding returns the finding that must end s.
func (r *rig) finding(s *device.Stream, detail string) hal.FaultError {
	r.Helper()
	fault := r.fault(s.Sync(r.ctx))
	assert.Equal(r, hal.FaultCheck, fault.Kind, "%v", fault)
	assert.Contains(r, fault.Detail, detail)
	return *fault
}

// touch has a probe, peek or poke, access one byte of b.
func (r *rig) touch(e command.Encoder, probe string, b command.Arg, at int64) {
	r.Helper()
	args := []command.Arg{b, command.Value(at)}
	if probe == "peek" {
		args = append(args, command.Buffer(r.allocate(1, buffer.Params{})))
	}
	r.ok(e.Dispatch(r.ctx, r.kernel(probe), harmful, args...))
}

// touchSlot is touch through a list's binding table.
func (r *rig) touchSlot(s *device.Stream, probe string, b *buffer.Buffer, at int64) {
	r.Helper()
	list := r.record(func(list *command.Recorder) { r.touch(list, probe, command.Buffer(must(list.Slot(b.Len()))(r)), at) })
	r.ok(s.Execute(r.ctx, list, b))
}

func TestCheckFindsOneByteOutOfBounds(t *testing.T) {
	const size = 101
	whole := func(r *rig) *buffer.Buffer { return r.allocate(size, buffer.Params{}) }
	part := func(r *rig) *buffer.Buffer { return must(r.allocate(1000, buffer.Params{}).Subspan(203, size))(r) }
	cases := make(map[string]func(*rig))
	add := func(kind string, bound func(*rig) *buffer.Buffer, probe string, at int64, slot bool) {
		cases[fmt.Sprintf("%s %s[%d] slot=%t", probe, kind, at, slot)] = func(r *rig) {
			s, b := r.stream(), bound(r)
			for _, at := range []int64{0, size - 1, at} {
				r.ok(s.Sync(r.ctx))
				if slot {
					r.touchSlot(s, probe, b, at)
				} else {
					r.touch(s, probe, command.Buffer(b), at)
				}
			}
			fault := r.finding(s, map[int64]string{-1: "starts before", size: "runs past"}[at])
			assert.Equal(r, must(b.Address())(r)+uint64(at), fault.Address)
			r.assertSite(&fault, probe, map[string]string{"peek": "global_load_u", "poke": "global_store_b"}[probe])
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
	add("pinned", func(r *rig) *buffer.Buffer { return r.allocate(size, buffer.Params{Type: hal.HostPinned}) }, "poke", size, false)
	checking(t, cases)
}

func TestCheckHoldsEachDispatchToItsOwnBindings(t *testing.T) {
	checking(t, map[string]func(*rig){
		"a prefix beside the whole": func(r *rig) {
			s, b := r.stream(), r.allocate(100, buffer.Params{})
			r.ok(s.Execute(r.ctx, r.record(func(list *command.Recorder) {
				r.touch(list, "poke", command.Buffer(b), 99)
				r.touch(list, "poke", command.BufferRange(b, 0, 10), 10)
			})))
			r.finding(s, "runs past bytes [0, 10)")
		},
		"a prefix after the whole, on another queue": func(r *rig) {
			first, second, b := r.stream(), r.stream(), r.allocate(100, buffer.Params{})
			r.touch(first, "poke", command.Buffer(b), 10)
			r.ok(first.Sync(r.ctx))
			r.touch(second, "poke", command.BufferRange(b, 0, 10), 10)
			r.finding(second, "runs past bytes [0, 10)")
		},
		"a raw pointer beside a prefix": func(r *rig) {
			s, b := r.stream(), r.allocate(100, buffer.Params{})
			r.ok(s.Execute(r.ctx, r.record(func(list *command.Recorder) {
				r.touch(list, "poke", command.BufferRange(b, 0, 10), 9)
				r.touch(list, "poke", command.Pointer(must(b.Address())(r)), 99)
			})))
			r.ok(s.Sync(r.ctx))
		},
	})
}

func TestCheckFindsAUseAfterFree(t *testing.T) {
	freed := func(r *rig) uint64 {
		b := r.allocate(100, buffer.Params{})
		address := must(b.Address())(r)
		r.ok(b.Close())
		r.allocate(100, buffer.Params{}) // A pool would put it at the same address.
		return address
	}
	checking(t, map[string]func(*rig){
		"as an argument": func(r *rig) {
			s, address := r.stream(), freed(r)
			r.touch(s, "peek", command.Pointer(address), 7)
			assert.Equal(r, address+7, r.finding(s, "use after free, at offset 7").Address)
		},
		"from memory": func(r *rig) {
			s, pointer := r.stream(), must(device.Upload(r.ctx, r.dev, []uint64{freed(r)}))(r)
			r.ok(s.Dispatch(r.ctx, r.kernel("follow"), oneItem, command.Buffer(pointer)))
			r.finding(s, "use after free")
		},
		"after a dealloca": func(r *rig) {
			s := r.stream()
			b := must(s.Alloca(r.ctx, 100, buffer.Params{}))(r)
			r.ok(s.Sync(r.ctx))
			address := must(b.Address())(r)
			r.ok(s.Dealloca(r.ctx, b))
			r.ok(s.Sync(r.ctx))
			r.touch(s, "poke", command.Pointer(address), 0)
			r.finding(s, "use after free")
		},
	})
}

func TestCheckFindsKernelsThatConflict(t *testing.T) {
	cases := make(map[string]func(*rig))
	for _, pair := range [][2]string{{"poke", "poke"}, {"poke", "peek"}, {"peek", "poke"}} {
		cases[fmt.Sprint(pair, " in a list")] = func(r *rig) {
			s, b := r.stream(), command.Buffer(r.vector(0))
			r.ok(s.Execute(r.ctx, r.record(func(list *command.Recorder) {
				r.touch(list, pair[0], b, 5)
				r.touch(list, pair[1], b, 5)
			})))
			r.finding(s, pair[0])
		}
		cases[fmt.Sprint(pair, " across queues")] = func(r *rig) {
			first, second, b := r.stream(), r.stream(), command.Buffer(r.vector(0))
			// The gate keeps the first kernel's signal from coming before the second starts.
			var gate gate
			r.ok(first.Execute(r.ctx, r.record(func(list *command.Recorder) {
				r.touch(list, pair[0], b, 5)
				r.ok(list.Barrier(r.ctx))
				gate = r.hold(list)
			})))
			gate.await()
			r.touch(second, pair[1], b, 5)
			fault := r.finding(second, pair[0])
			assert.Contains(r, fault.Detail, pair[1], "the report names both kernels")
			assert.Contains(r, fault.Buffer, "offset 5 of")
		}
	}
	checking(t, cases)
}

func TestCheckPassesCorrectPrograms(t *testing.T) {
	checking(t, map[string]func(*rig){
		"neighbouring bytes, shared reads and atomics, with no barrier": func(r *rig) {
			s, x, counter := r.stream(), r.vector(0), r.vector(0)
			r.ok(s.Execute(r.ctx, r.record(func(list *command.Recorder) {
				for at := range int64(4) {
					r.touch(list, "poke", command.Buffer(x), at)
					r.touch(list, "peek", command.Buffer(x), 4)
					r.ok(list.Dispatch(r.ctx, r.kernel("count"), allItems, command.Buffer(counter)))
				}
			})))
			assert.Equal(r, uint32(0x01010101), r.read(s, x)[0])
			assert.Equal(r, uint32(4*items), r.read(s, counter)[0])
		},
		"a pointer in memory to an export whose buffer is closed": func(r *rig) {
			s, x := r.stream(), r.vector(0)
			handle := must(export.Buffer(x, export.DevicePointer, 0))(r)
			r.ok(x.Close())
			pointer := must(device.Upload(r.ctx, r.dev, []uint64{handle.Address}))(r)
			r.ok(s.Dispatch(r.ctx, r.kernel("follow"), oneItem, command.Buffer(pointer)))
			r.ok(s.Sync(r.ctx))
			r.ok(handle.Release())
		},
		"buffers that are closed and deallocated in flight": func(r *rig) {
			s, sum := r.stream(), r.vector(0)
			gate := r.hold(s)
			for range 10 {
				fixed, transient := r.allocate(4*items, buffer.Params{}), must(s.Alloca(r.ctx, 4*items, buffer.Params{}))(r)
				r.add(s, fixed, sum, 1)
				r.add(s, transient, fixed, 1)
				r.add(s, sum, transient, 1)
				r.ok(fixed.Close())
				r.ok(s.Dealloca(r.ctx, transient))
			}
			gate.open()
			assert.Equal(r, ramp(30), r.read(s, sum))
		},
		"queues that take turns": func(r *rig) {
			last, next, x := r.stream(), r.stream(), r.vector(0)
			for range 10 {
				r.ok(next.Wait(r.ctx, must(last.Mark(r.ctx))(r)))
				r.add(next, x, x, 1)
				last, next = next, last
			}
			assert.Equal(r, ramp(10), r.read(last, x))
		},
		"scratch and indirect counts": func(r *rig) {
			s, x := r.stream(), r.vector(0)
			counts := must(device.Upload(r.ctx, r.dev, []uint32{1, 1, 1}))(r)
			r.ok(s.Dispatch(r.ctx, r.kernel("deep"), command.GroupsFrom(counts).Size(1), command.Buffer(x), command.Value(uint32(9))))
			assert.Equal(r, uint32(9), r.read(s, x)[0])
		},
	})
}
