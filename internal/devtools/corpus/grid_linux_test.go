package corpus

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/clang"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func (r *rig) gridKernels(flags ...string) *executable.Executable {
	r.Helper()
	return r.load(testenv.Compile(r, clang.Job{
		Language: clang.HIP, Source: r.source("grid.hip"), Target: r.target, DeviceLibs: testenv.DeviceLibs(r), Flags: append([]string{"-O2"}, flags...),
	}))
}

// dedicated returns r with a stream that can be lost alone.
func (r *rig) dedicated(options ...device.QueueOption) *rig {
	r.Helper()
	stream, err := r.dev.NewStream(append(options, device.Dedicated())...)
	require.NoError(r, err)
	r.Cleanup(func() { _ = stream.Close() }) // It may have failed.
	return &rig{T: r.T, platform: r.platform, dev: r.dev, stream: stream}
}

func (r *rig) start(exe *executable.Executable, name string, grid command.Grid, args ...command.Arg) {
	r.Helper()
	require.NoError(r, r.stream.Dispatch(r.Context(), r.function(exe, name), grid, args...))
}

// fault returns what stops the stream.
func (r *rig) fault() (fault *hal.FaultError) {
	r.Helper()
	require.ErrorAs(r, r.stream.Sync(r.Context()), &fault)
	return fault
}

func (r *rig) rotates(exe *executable.Executable, groups int) {
	r.Helper()
	const size, step, rounds = 128, 200, 2
	before, want := make([]uint32, groups*size), make([]uint32, groups*size)
	for i := range before {
		before[i], want[i] = uint32(i), uint32((i+step*rounds)%len(want)+rounds)
	}
	values := upload(r, before)
	r.launch(exe, "rotate", command.Groups(groups).Size(size).Cooperative(),
		command.Buffer(values), command.Value(uint32(step)), command.Value(uint32(rounds)))
	assert.Equal(r, want, download[uint32](r, values))
}

// The device library's barrier is the GWS on gfx90a and gfx1030, and a counter in the driver's memory on the others.
func TestGridSync(t *testing.T) {
	on(t, everywhere, func(r *rig) {
		exe := r.gridKernels()
		r.rotates(exe, 7)
		r.rotates(exe, 3)
		err := r.stream.Dispatch(r.Context(), r.function(exe, "desert"), command.Groups(2).Size(1))
		assert.ErrorIs(r, err, hal.ErrInvalidArgument)
		assert.ErrorContains(r, err, "cooperative launch")
	})
	for _, p := range []platform{native90a, native942} {
		t.Run(p.String()+"/checked", func(t *testing.T) {
			r := open(t, p, "&check=on&seed=3")
			for _, flag := range []string{"-O2", "-O0", "-mcode-object-version=4"} {
				r.rotates(r.gridKernels(flag), 5)
			}
		})
	}
}

func TestTrapInACooperativeLaunchLosesOnlyItsQueue(t *testing.T) {
	r := open(t, native90a, "")
	exe, doomed := r.gridKernels(), r.dedicated()
	doomed.start(exe, "abandon", command.Groups(3).Size(64).Cooperative())
	fault := doomed.fault()
	assert.Equal(t, hal.FaultTrap, fault.Kind)
	assert.True(t, fault.Confined)
	r.rotates(exe, 3)
}

func TestCooperativeLaunchRefusesAMask(t *testing.T) {
	r := open(t, native90a, "").dedicated(device.WithComputeUnits("0-7"))
	err := r.stream.Dispatch(r.Context(), r.function(r.gridKernels(), "desert"), single.Cooperative())
	if err == nil {
		err = r.stream.Sync(r.Context())
	}
	assert.ErrorIs(t, err, hal.ErrUnsupported)
}

// wholeUnits returns a grid whose workgroups each take a compute unit.
func wholeUnits(groups int) command.Grid { return command.Groups(groups).Size(1).Shared(64 << 10) }

// The machine takes two seconds over a verdict, so these wait side by side.
func TestDeadlockIsReported(t *testing.T) {
	t.Parallel()
	unmasked, masked := open(t, native90a, "&check=on").dedicated(), open(t, native942, "").dedicated(device.WithComputeUnits("0-15"))
	tests := map[string]*rig{"104 of 105 workgroups are resident": unmasked, "16 of 17 workgroups are resident": masked}
	for r, groups := range map[*rig]int{unmasked: 105, masked: 17} {
		r.start(r.gridKernels(), "meet", wholeUnits(groups), command.Buffer(upload(r, []uint32{0})), command.Value(uint32(groups)))
	}
	for groups, p := range map[int]platform{3: native90a, 4: native1100} {
		r := open(t, p, "").dedicated()
		r.start(r.gridKernels(), "desert", command.Groups(groups).Size(64).Cooperative())
		tests[fmt.Sprintf("%d of %d workgroups are resident", groups-1, groups)] = r
	}
	for words, r := range tests {
		fault := r.fault()
		assert.Equal(t, hal.FaultDeadlock, fault.Kind)
		assert.Contains(t, fault.Detail, words)
		if assert.NotNil(t, fault.Site) {
			assert.Regexp(t, "^(ds_gws_barrier|global_load|flat_load)", fault.Site.Instruction)
		}
	}
}

// Each of these would be reported but for one thing that may still end its wait.
func TestNoDeadlockWhileSomethingCanEndTheWait(t *testing.T) {
	t.Parallel()
	const groups, never = 105, 1000
	meet := func(r *rig, arrived *buffer.Buffer) *rig {
		r = r.dedicated()
		r.start(r.gridKernels(), "meet", wholeUnits(groups), command.Buffer(arrived), command.Value(uint32(never)))
		return r
	}
	pinned := func(r *rig) (*buffer.Buffer, *uint32) {
		b, err := r.dev.Allocate(r.Context(), 4, buffer.Params{Type: hal.HostPinned})
		r.keep(b, err)
		mapping, err := b.Map()
		r.keep(mapping, err)
		words, err := buffer.View[uint32](mapping)
		require.NoError(r, err)
		words[0] = 0
		return b, &words[0]
	}

	host := open(t, native90a, "")
	count, hostCount := pinned(host)
	host = meet(host, count)

	// Another queue waits for the host, and then raises the count.
	relay := open(t, native90a, "")
	gate, hostGate := pinned(relay)
	count = upload(relay, []uint32{0})
	other, exe := relay.dedicated(), relay.gridKernels()
	other.start(exe, "meet", single, command.Buffer(gate), command.Value(uint32(never)))
	other.start(exe, "meet", command.Groups(never).Size(1), command.Buffer(count), command.Value(uint32(0)))
	relay = meet(relay, count)

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	assert.ErrorIs(t, host.stream.Sync(ctx), context.DeadlineExceeded)
	atomic.StoreUint32(hostCount, never)
	atomic.StoreUint32(hostGate, never)
	for _, r := range []*rig{host, relay, other} {
		assert.NoError(t, r.stream.Sync(t.Context()))
	}
}

func TestAWaitThatCountsItsTriesRunsOn(t *testing.T) {
	r := open(t, native90a, "").dedicated(device.WithComputeUnits("0-1"))
	arrived := upload(r, []uint32{0})
	r.launch(r.gridKernels(), "meet_or_leave", wholeUnits(3), command.Buffer(arrived), command.Value(uint32(3)), command.Value(uint32(20000)))
	assert.Equal(t, []uint32{3}, download[uint32](r, arrived))
}

func TestSeedShufflesWavesAndSparesScans(t *testing.T) {
	const groups, waves = 500, 16
	var orders [][]uint32
	for seed := range 3 {
		r := open(t, native90a, fmt.Sprint("&seed=", seed))
		exe, sums, places := r.gridKernels(), upload(r, make([]uint32, groups)), output[uint32](r, waves)
		r.launch(exe, "scan", wholeUnits(groups), command.Buffer(sums))
		assert.EqualValues(t, groups, download[uint32](r, sums)[groups-1])
		r.launch(exe, "take_ticket", command.Groups(1).Size(64*waves), command.Buffer(upload(r, []uint32{0})), command.Buffer(places))
		order := download[uint32](r, places)
		assert.Equal(t, seed == 0, slices.IsSorted(order))
		assert.NotContains(t, orders, order)
		orders = append(orders, order)
	}
}
