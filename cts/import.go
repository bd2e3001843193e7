package cts

import (
	"errors"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/semaphore"
)

var importCases = topic("import", []testCase{
	{name: "pin", run: func(c *env) { importPin(c, 0) }, needs: hal.CapPinHost},
	{name: "pin-uncached", run: func(c *env) { importPin(c, hal.Uncached) }, needs: hal.CapPinHost | hal.CapUncached},
	{name: "pin-again", run: importPinAgain, needs: hal.CapPinHost},
	{name: "pin-concurrently", run: importPinConcurrently, needs: hal.CapPinHost},
	{name: "pin-release", run: importPinRelease, needs: hal.CapPinHost},
	{name: "pin-overlap", run: importPinOverlap, needs: hal.CapPinHost},
	{name: "pin-neighbours", run: importPinNeighbours, needs: hal.CapPinHost},
	{name: "own-pointer", run: importOwnPointer},
	{name: "foreign-pointer", run: importForeignPointer, needs: hal.CapAdoptPointer},
	{name: "foreign-views", run: importForeignViews, needs: hal.CapAdoptPointer},
	{name: "look-up", run: importLookup},
	{name: "errors", run: importErrors},
})

func (c *env) imported(from export.Descriptor) *buffer.Buffer {
	return own(c, must(c.dev.Import(c.ctx, from, device.ImportParams{})))
}

func (c *env) importError(from export.Descriptor) error {
	return errorOf(c.dev.Import(c.ctx, from, device.ImportParams{}))
}

func hostMemory(host []byte) export.Descriptor {
	return export.Descriptor{Type: export.HostPointer, Host: host}
}

// pageBytes is the least that a GPU maps of the host's memory.
const pageBytes = 4096

// pages returns noise that starts at a page.
func (c *env) pages(count int64) []byte {
	memory := c.noise((count + 1) * pageBytes)
	return memory[-raw.Address(memory)%pageBytes:][:count*pageBytes]
}

// invertBuffer has a kernel read and write all of b.
func (c *env) invertBuffer(b *buffer.Buffer, waits ...semaphore.Point) semaphore.Point {
	return c.dispatch(c.queue, c.invert(command.Buffer(b), command.Buffer(b), b.Len()), waits...)
}

// aliases checks that b is the host's memory itself, not a copy.
func (c *env) aliases(b *buffer.Buffer, host []byte) {
	data := c.noise(int64(len(host)))
	copy(host, data)
	c.wait(c.invertBuffer(b))
	same(host, inverted(data))
}

func importPin(c *env, flags hal.MemoryFlags) {
	each([]span{{0, pageBytes}, {77, 1}, {pageBytes - 3, pageBytes + 10}}, func(s span) {
		memory := c.pages(3)
		want, host := slices.Clone(memory), s.in(memory)
		b := own(c, must(c.dev.Import(c.ctx, hostMemory(host), device.ImportParams{Flags: flags, Name: "pinned"})))
		equal("the parameters", b.Params(), buffer.Params{Type: hal.HostPinned, Flags: flags, Name: "pinned"})
		equal("the mapping's address", raw.Address(c.mapped(b)), raw.Address(host))
		c.aliases(b, host)
		copy(s.in(want), host)
		same(memory, want)
		for _, address := range []uint64{raw.Address(host), must(b.Address())} {
			c.found(address+uint64(s.length-1), b, s.length-1)
		}
	})
}

// If closing did not unpin, a runtime would refuse the larger range or give the old one.
func importPinAgain(c *env) {
	memory := c.pages(3)
	for size := range int64(3) {
		host, released := memory[:(size+1)*pageBytes], make(chan struct{})
		ok(c.imported(hostMemory(host)).Close())
		b := own(c, must(c.dev.Import(c.ctx, hostMemory(host), device.ImportParams{Released: func() { close(released) }})))
		c.aliases(b, host)
		ok(b.Close())
		receive(c, released)
	}
}

// An import meets others of the same memory as they are being made and undone.
func importPinConcurrently(c *env) {
	host := c.pages(1)
	for range 4 {
		c.spawn(func() {
			for range 500 {
				ok(must(c.dev.Import(c.ctx, hostMemory(host), device.ImportParams{})).Close())
			}
		})
	}
	c.spawned.Wait()
	c.aliases(c.imported(hostMemory(host)), host)
}

func importPinRelease(c *env) {
	host, gate, released := c.noise(100), point(), make(chan error, 2)
	want := inverted(host)
	b := must(c.dev.Import(c.ctx, hostMemory(host), device.ImportParams{Released: func() { released <- nil }}))
	done := c.invertBuffer(b, gate)
	ok(errors.Join(b.Close(), b.Close()))
	c.blocked(released)
	signal(gate)
	c.wait(done)
	ok(receive(c, released))
	c.blocked(released)
	same(host, want)
}

// The second range encloses, overlaps or lies within the first. It is refused,
// or else it outlives the first.
func importPinOverlap(c *env) {
	each([]span{{0, 2 * pageBytes}, {0, 3 * pageBytes}, {pageBytes + 8, pageBytes}, {pageBytes + 8, 100}, {pageBytes, pageBytes}}, func(s span) {
		memory := c.pages(3)
		first := c.imported(hostMemory(memory[pageBytes : 2*pageBytes]))
		second, err := c.dev.Import(c.ctx, hostMemory(s.in(memory)), device.ImportParams{})
		if within := s.offset >= pageBytes && s.offset+s.length <= 2*pageBytes; err != nil && !within {
			refused(err, hal.ErrInvalidArgument)
			c.aliases(first, memory[pageBytes:2*pageBytes])
			return
		}
		own(c, must(second, err))
		ok(first.Close())
		c.aliases(second, s.in(memory))
	})
}

// Two small slices often share a page, and unpinning one must leave the other.
func importPinNeighbours(c *env) {
	memory := c.pages(2)
	left, right := memory[8:108], memory[108:pageBytes+50]
	first, second := c.imported(hostMemory(left)), c.imported(hostMemory(right))
	c.aliases(first, left)
	ok(first.Close())
	c.aliases(second, right)
}

// A library hands back a pointer that it was given.
func importOwnPointer(c *env) {
	kinds := map[export.Type]buffer.Params{export.DevicePointer: onDevice}
	if c.dev.Supports(hal.CapPinHost) {
		kinds[export.HostPointer] = pinned
	}
	for t, params := range kinds {
		whole, want := c.noisy(1000, params)
		h := c.export(part(whole, 300, 400), t, 0)
		b := c.imported(h.Descriptor)
		equal("the memory's type", b.Params().Type, params.Type)
		c.wait(c.invertBuffer(b))
		copy(want[300:], inverted(want[300:700]))
		c.holds(whole, want)
		ok(errors.Join(h.Release(), whole.Close()))
		c.churn(1000, params)
		c.holds(b, want[300:700])
	}
	refused(c.importError(export.Descriptor{Type: export.DevicePointer, Address: must(c.words(0).Address()), Length: 5}), hal.ErrOutOfRange)
}

// The memory belongs to a second opening of the device, as it might to HIP.
func importForeignPointer(c *env) {
	other, want := own(c, c.open()), c.noise(1000)
	whole := must(device.Upload(c.ctx, other, want))
	from := c.export(part(whole, 300, 400), export.DevicePointer, 0).Descriptor
	b := c.imported(from)
	equal("the address", must(b.Address()), from.Address)
	equal("the parameters", b.Params(), onDevice)
	c.wait(c.invertBuffer(b))
	ok(b.Close())
	copy(want[300:], inverted(want[300:700]))
	same(must(device.Download[byte](c.ctx, other, whole)), want)

	from.Length = 1 << 40
	refused(c.importError(from), hal.ErrOutOfRange)
	host := c.pages(1)
	refused(c.importError(export.Descriptor{Type: export.DevicePointer, Address: raw.Address(host), Length: 1}), hal.ErrNotFound)
}

// A library hands over a view of a tensor, and then the whole of it.
func importForeignViews(c *env) {
	other, data := own(c, c.open()), c.noise(1000)
	whole := must(device.Upload(c.ctx, other, data))
	views := []span{{300, 100}, {300, 400}, {350, 650}, {0, 1000}}
	var imports buffers
	for _, s := range views {
		imports = append(imports, c.imported(c.export(s.of(whole), export.DevicePointer, 0).Descriptor))
	}
	for i, s := range views {
		c.holds(imports[i], s.in(data))
		ok(imports[i].Close())
		if i < len(views)-1 {
			_, _, err := c.dev.Lookup(must(whole.Address()) + 399)
			ok(err)
		}
	}
	c.unknown(must(whole.Address()) + 399)
}

// Of the buffers at an address, one is found as long as any is open.
func importLookup(c *env) {
	outlive := func(first *buffer.Buffer, from export.Descriptor, address uint64) {
		second, third := c.imported(from), c.imported(from)
		c.found(address+1, first, 101)
		ok(first.Close())
		c.found(address+1, second, 1)
		ok(second.Close())
		c.found(address+1, third, 1)
		c.found(must(third.Address())+2, third, 2)
		c.unknown(address + 200)
		ok(third.Close())
		c.unknown(address + 1)
	}
	each([]buffer.Params{onDevice, shareable}, func(params buffer.Params) {
		b := c.allocate(1000, params)
		from := c.export(part(b, 100, 200), export.DevicePointer, 0).Descriptor
		outlive(b, from, from.Address)
	})
	if c.dev.Supports(hal.CapPinHost) {
		host := c.pages(1)
		outlive(c.imported(hostMemory(host)), hostMemory(host[100:300]), raw.Address(host[100:]))
	}
}

func importErrors(c *env) {
	released := make(chan error, 1)
	importing := func(from export.Descriptor, flags hal.MemoryFlags) error {
		return errorOf(c.dev.Import(c.ctx, from, device.ImportParams{Flags: flags, Released: func() { released <- nil }}))
	}
	address := must(c.words(0).Address())
	refused(importing(export.Descriptor{}, 0), hal.ErrHandleType)
	refused(importing(hostMemory(nil), 0), hal.ErrInvalidArgument)
	refused(importing(hostMemory(make([]byte, 1)), 1<<9), hal.ErrFlags)
	refused(importing(hostMemory(make([]byte, 1)), hal.Shareable), hal.ErrMemoryType)
	refused(importing(export.Descriptor{Type: export.DevicePointer, Length: 4}, 0), hal.ErrInvalidArgument)
	refused(importing(export.Descriptor{Type: export.DevicePointer, Address: address}, 0), hal.ErrInvalidArgument)
	refused(importing(export.Descriptor{Type: export.DevicePointer, Address: address, Length: 4}, hal.IOMemory), hal.ErrFlags)
	refused(importing(export.Descriptor{Type: export.DevicePointer, Address: address, Offset: 1, Length: 1}, 0), hal.ErrInvalidArgument)
	refused(importing(export.Descriptor{Type: export.HostPointer, Host: make([]byte, 2), Offset: 1}, 0), hal.ErrInvalidArgument)
	refused(importing(export.Descriptor{Type: export.DMABuf, Length: 4}, 0), hal.ErrInvalidArgument)
	c.blocked(released)
}
