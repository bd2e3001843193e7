package cts

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
)

var deviceCases = topic("device", []testCase{
	{name: "listed-devices-open", run: deviceListed},
	{name: "bad-uri", run: deviceBadURI},
	{name: "info", run: deviceInfo},
	{name: "queries", run: deviceQueries},
	{name: "patterns-and-unknown-queries", run: devicePatterns},
	{name: "capabilities", run: deviceCapabilities},
	{name: "hardware", run: deviceHardware},
	{name: "occupancy", run: deviceOccupancy, needs: hal.CapOccupancy},
	{name: "ledger", run: deviceLedger, needs: hal.CapLedger},
})

func (c *env) driver() (hal.Driver, hal.URI) {
	uri := must(driver.ParseURI(c.config.URI))
	if c.config.Driver != nil {
		return c.config.Driver, uri
	}
	return must(driver.Lookup(uri.Driver)), uri
}

// A runtime that is one to a process may refuse to run a second, different device.
func deviceListed(c *env) {
	drv, uri := c.driver()
	listings := must(drv.Devices(c.ctx, uri))
	expect(len(listings) > 0, "the driver lists no device")
	for _, listing := range listings {
		if listing.Problem != nil {
			continue
		}
		during(listing.URI, func() {
			d, err := device.OpenDriver(c.ctx, drv, must(driver.ParseURI(listing.URI)))
			if errors.Is(err, hal.ErrState) && len(listings) > 1 {
				c.note(listing.URI + " does not open beside this device: " + err.Error())
				return
			}
			info := own(c, must(d, err)).Info()
			listed := func(gpu hal.GPUInfo) bool { return gpu.Target == listing.GPU.Target && gpu.UUID == listing.GPU.UUID }
			expect(slices.ContainsFunc(info.GPUs, listed), "%+v was listed, and %+v opened", listing.GPU, info.GPUs)
			equal("whether it is virtual", info.Virtual, listing.Virtual)
			ok(d.Close())
		})
	}
}

func deviceBadURI(c *env) {
	drv, uri := c.driver()
	opening := func(ctx context.Context, uri hal.URI) error {
		d, err := device.OpenDriver(ctx, drv, uri)
		own(c, d)
		return err
	}
	refused(opening(c.ctx, hal.URI{Driver: uri.Driver, Path: uri.Path, Options: map[string]string{"no-such-option": "1"}}), hal.ErrInvalidArgument)
	refused(opening(c.ctx, hal.URI{Driver: uri.Driver, Path: "9999", Options: uri.Options}), hal.ErrNoDevice, hal.ErrInvalidArgument)
	cancelled, cancel := context.WithCancel(c.ctx)
	cancel()
	refused(opening(cancelled, uri), context.Canceled)
}

func deviceInfo(c *env) {
	expect(c.info.ID != "", "the device has no id")
	for i, gpu := range c.info.GPUs {
		expect(gpu.Name != "" && gpu.Target != "" && gpu.ComputeUnits > 0 && gpu.WavefrontSize > 0 && gpu.Memory > 0,
			"GPU %d lacks a name, target, compute units, wavefront size or memory: %+v", i, gpu)
		expect(gpu.Peers>>len(c.info.GPUs) == 0, "GPU %d has the peers %#b among %d GPUs", i, gpu.Peers, len(c.info.GPUs))
	}
	limits := c.info.Limits
	expect(limits.GroupItems > 0 && limits.SharedBytes > 0, "the limits allow no workgroup: %+v", limits)
	for axis, size := range limits.GroupSize {
		expect(size > 0 && size <= limits.GroupItems && limits.Groups[axis] > 0 && limits.GridItems[axis] >= uint64(size),
			"the limits of axis %d contradict each other: %+v", axis, limits)
	}
	for capability := range c.info.Needs {
		expect(!c.dev.Supports(capability), "the device has %v, and says what it needs to get it", capability)
	}
}

func deviceQueries(c *env) {
	first, limits := c.info.GPUs[0], c.info.Limits
	var total int64
	for _, gpu := range c.info.GPUs {
		total += gpu.Memory
	}
	want := map[string]int64{
		"hal.device::wavefront_size":     int64(first.WavefrontSize),
		"hal.device::warp_size":          int64(first.WavefrontSize),
		"hal.device::memory.total":       total,
		"hal.device::lds_size":           int64(limits.SharedBytes),
		"hal.device::max_workgroup_size": int64(limits.GroupItems),
		"hal.dispatch::concurrency":      int64(first.ComputeUnits),
	}
	for i, axis := range []string{"x", "y", "z"} {
		want["hal.device::max_workgroup_size."+axis] = int64(limits.GroupSize[i])
		want["hal.device::max_workgroup_count."+axis] = int64(limits.Groups[i])
		want["hal.device::max_grid_size."+axis] = int64(limits.GridItems[i])
	}
	if version, isAMD := strings.CutPrefix(first.Target, "gfx"); isAMD {
		// The major version is decimal, and the minor and stepping are a hex digit each.
		version, _, _ = strings.Cut(version, ":")
		split := len(version) - 2
		major, rest := must(strconv.ParseInt(version[:split], 10, 64)), must(strconv.ParseInt(version[split:], 16, 64))
		want["hal.device::gfxip"] = major<<16 | rest>>4<<8 | rest&0xf
	}
	names := c.dev.QueryNames()
	for name, value := range want {
		expect(slices.Contains(names, name), "the query %s is not listed", name)
		equal(name, must(c.dev.Query(name)), value)
	}
	each(names, func(name string) { must(c.dev.Query(name)) })
	expect(must(c.dev.Query("hal.device::concurrency")) >= int64(len(c.info.GPUs)), "the device has fewer queues than GPUs")
}

func devicePatterns(c *env) {
	for name, want := range map[string]int64{
		"hal.device.id::" + c.info.ID:                     1,
		"hal.device.id::" + c.info.ID[:1] + "*":           1,
		"hal.device.id::not-" + c.info.ID:                 0,
		"hal.executable.format::" + c.info.GPUs[0].Target: 1,
		"hal.executable.format::no-such-format":           0,
		"hal.executable.format::":                         0,
	} {
		equal(name, must(c.dev.Query(name)), want)
	}
	each([]string{"", "hal.device", "hal.device::no_such_key", "no.such.category::concurrency"}, func(name string) {
		refused(errorOf(c.dev.Query(name)), hal.ErrNotFound)
	})
}

// uses returns calls that need a capability. There are none for DMA engines and
// waits on the device, which only make calls faster, nor for shared parameters
// and confined faults, which only a kernel can call on.
func (c *env) uses(capability hal.Capability) []func() error {
	allocate := func(params buffer.Params) func() error {
		return func() error { return errorOf(c.dev.Allocate(c.ctx, 1, params)) }
	}
	importing := func(from export.Descriptor) func() error {
		return func() error { return c.importError(from) }
	}
	exporting := func(t export.Type) func() error {
		return func() error { return errorOf(export.Buffer(c.allocate(1, shareable), t, 0)) }
	}
	dispatch := func(grid func() command.Grid) func() error {
		return func() error { return c.encode(c.newStream(), c.tally(c.words(0), grid().Size(1))) }
	}
	queue := func(option device.QueueOption) func() error {
		return func() error { return errorOf(c.dev.NewQueue(option)) }
	}
	var sharing []func() error
	if c.dev.Supports(hal.CapVirtualMemory) {
		sharing = append(sharing, func() error {
			r, _ := c.reserve(1, 0)
			return r.Share(c.ctx, 0, r, 0, 0)
		})
	}
	return map[hal.Capability][]func() error{
		hal.CapHostVisible:      {allocate(buffer.Params{Type: hal.HostVisible})},
		hal.CapUncached:         {allocate(buffer.Params{Type: hal.HostPinned, Flags: hal.Uncached})},
		hal.CapUncachedDevice:   {allocate(uncachedOnDevice)},
		hal.CapPinHost:          {importing(hostMemory(make([]byte, 1)))},
		hal.CapAdoptPointer:     {importing(export.Descriptor{Type: export.DevicePointer, Address: 1 << 12, Length: 1})},
		hal.CapDMABuf:           {exporting(export.DMABuf), importing(export.Descriptor{Type: export.DMABuf, File: c.diskFile(nil), Length: 1})},
		hal.CapIPC:              {exporting(export.IPC), importing(export.Descriptor{Type: export.IPC, Token: []byte{1}, Length: 1})},
		hal.CapVirtualMemory:    {func() error { return errorOf(c.dev.Reserve(c.ctx, 1, device.ReserveParams{})) }},
		hal.CapIndirectDispatch: {dispatch(func() command.Grid { return command.GroupsFrom(c.words(1, 1, 1)) })},
		hal.CapGridOffset:       {dispatch(func() command.Grid { return single.Offset(1) })},
		hal.CapGlobals:          {func() error { return errorOf(c.kernels().Global("primes", 0)) }},
		hal.CapPriority:         {queue(device.WithPriority(hal.PriorityHigh))},
		hal.CapComputeUnitMask:  {queue(device.WithComputeUnits("0"))},
		hal.CapOccupancy:        {func() error { return errorOf(c.kernel("affine").SuggestGroupItems(0)) }},
		hal.CapCooperative: {
			dispatch(single.Cooperative), func() error { return errorOf(c.kernel("tally").MaxCooperativeGroups(1, 0)) },
		},
		hal.CapTimestamps:       {c.dev.StartProfile},
		hal.CapConcurrentQueues: {queue(device.Dedicated())},
		hal.CapStamps:           {func() error { return errorOf(c.newStream().Timestamp(c.ctx)) }},
		hal.CapSharedPages:      sharing,
		hal.CapLedger:           {func() error { return errorOf(c.dev.Ledger()) }},
		hal.CapScalarSlots:      {func() error { return errorOf(command.Scalar[int32](c.recorder(command.Options{}))) }},
	}[capability]
}

// Other devices may share the machine and its ledger, so the counts are only bounded from below.
func deviceLedger(c *env) {
	const launches = 5
	b, _ := c.noisy(400, onDevice)
	before := must(c.dev.Ledger())
	for range launches {
		c.wait(c.dispatch(c.queue, c.affine(b, b, 3, 1)))
	}
	cost := must(c.dev.Ledger()).Sub(before)
	for name, n := range cost.All() {
		expect(n >= 0, "the count %s fell by %d", name, -n)
	}
	if cost.Simulated {
		expect(cost.DispatchPackets >= launches && cost.Signals >= launches, "%d launches and waits were counted as %+v", launches, cost)
	}
}

// What other cases are skipped for is refused with the typed error.
func deviceCapabilities(c *env) {
	each(hal.Capabilities(), func(capability hal.Capability) {
		has := c.dev.Supports(capability)
		equal("the query's answer", must(c.dev.Query("hal.device.feature::"+capability.String())) == 1, has)
		if has {
			return
		}
		for _, use := range c.uses(capability) {
			err := use()
			unsupported, typed := errors.AsType[*hal.UnsupportedError](err)
			expect(typed && errors.Is(err, hal.ErrUnsupported), "got the error %v, want a *hal.UnsupportedError", err)
			expect(strings.Contains(unsupported.Feature, capability.String()), "the error %q does not name the capability", err)
			equal("what it needs", unsupported.Need, c.info.Needs[capability])
		}
	})
}
