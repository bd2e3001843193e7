//go:build linux

package sim_test

import (
	"bytes"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/hostos"
)

func TestAllocationsThatLinuxRefuses(t *testing.T) {
	r := newRig(t, sim.Config{GPUs: []sim.GPU{{Target: "gfx90a", VRAM: 64 << 20, GTT: 32 << 20}}})
	readOnly := hostos.Address(r.reserve(page, unix.PROT_READ))
	for name, c := range map[string]struct {
		args kfd.AllocMemoryArgs
		want syscall.Errno
	}{
		"empty":             {kfd.AllocMemoryArgs{Flags: vram}, syscall.EINVAL},
		"no kind":           {kfd.AllocMemoryArgs{Size: page}, syscall.EINVAL},
		"too much VRAM":     {kfd.AllocMemoryArgs{Size: 64<<20 + 1, Flags: vram}, syscall.ENOMEM},
		"too much GTT":      {kfd.AllocMemoryArgs{Size: 32 << 20, Flags: coarse}, syscall.ENOMEM},
		"wrapping size":     {kfd.AllocMemoryArgs{Size: 1<<64 - 1, Flags: vram}, syscall.ENOMEM},
		"small BAR":         {kfd.AllocMemoryArgs{Size: page, Flags: vram | kfd.MemPublic}, syscall.EINVAL},
		"half the doorbell": {kfd.AllocMemoryArgs{Size: page, Flags: kfd.MemDoorbell}, syscall.EINVAL},
		"odd userptr":       {kfd.AllocMemoryArgs{Size: page, Flags: kfd.MemUserPtr, MmapOffset: readOnly + 8}, syscall.EINVAL},
		"unmapped userptr":  {kfd.AllocMemoryArgs{Size: page, Flags: kfd.MemUserPtr, MmapOffset: page}, syscall.EFAULT},
		"read-only userptr": {kfd.AllocMemoryArgs{Size: page, Flags: kfd.MemUserPtr, MmapOffset: readOnly}, syscall.EFAULT},
	} {
		c.args.GPUID = r.gpus[0].id
		assert.ErrorIs(t, try(r, &c.args), c.want, name)
	}
	assert.Zero(t, r.m.Stats().Live.Buffers)
}

func TestAllocationNeedsAnAddressSpace(t *testing.T) {
	m := newMachine(t, gpus("gfx90a"))
	fd, err := m.Open(kfd.DevicePath)
	require.NoError(t, err)
	args := kfd.AllocMemoryArgs{Size: page, Flags: vram, GPUID: uint32(number(t, m, 1, "gpu_id"))}
	assert.ErrorIs(t, kfd.Call(m, fd, &args), syscall.ENODEV)
}

func TestMappingsThatLinuxRefuses(t *testing.T) {
	config := gpus("gfx90a", "gfx90a")
	config.NoPeerAccess = true
	r := newRig(t, config)
	b := r.allocOn(0, 2*page, vram)
	assert.ErrorIs(t, r.unmap(b.handle), syscall.EINVAL)
	assert.ErrorIs(t, r.mapOn(1, b.handle), syscall.EINVAL)
	require.NoError(t, r.mapOn(0, b.handle))
	require.NoError(t, r.mapOn(0, b.handle))
	assert.ErrorIs(t, try(r, &kfd.FreeMemoryArgs{Handle: b.handle}), syscall.EBUSY)
	for _, addr := range []uint64{0, b.addr + page, b.addr + 2*page + 8, 1 << 47} {
		other := must(r, &kfd.AllocMemoryArgs{Address: addr, Size: page, Flags: vram, GPUID: r.gpus[0].id})
		assert.ErrorIs(t, r.mapOn(0, other.Handle), syscall.EINVAL, "%#x", addr)
	}
	assert.EqualValues(t, sim.DefaultVRAM-6*page, must(r, &kfd.AvailableMemoryArgs{GPUID: r.gpus[0].id}).Available)
}

func TestCPUReachesVRAMOnlyThroughALargeBAR(t *testing.T) {
	for largeBAR, want := range map[bool]error{false: hostos.ErrUnmapped, true: nil} {
		b := newRig(t, sim.Config{GPUs: []sim.GPU{{Target: "gfx942", LargeBAR: largeBAR}}}).alloc(page, vram)
		assert.ErrorIs(t, hostos.Guard(func() { b.data[0] = 1 }), want)
	}
}

func TestFreshVRAMHoldsSeededGarbage(t *testing.T) {
	const size = 8 << 30
	garbage := func(seed uint64) []byte {
		config := gpus("gfx942")
		config.Seed = seed
		r := newRig(t, config)
		fresh, out := r.alloc(size, vram), r.alloc(page, pinned)
		assert.Equal(t, make([]byte, page), out.data, "Linux clears host memory")
		r.dmaQueue().run(dmaCopy(out.addr, fresh.addr+size/2-100, page)...)

		var file unix.Stat_t
		fd := int(must(r, &kfd.ExportDMABufArgs{Handle: fresh.handle}).FD)
		require.NoError(t, unix.Fstat(fd, &file))
		require.NoError(t, unix.Close(fd))
		assert.Less(t, file.Blocks*512, int64(16<<20), "untouched pages take no memory")
		return bytes.Clone(out.data)
	}
	first := garbage(1)
	assert.NotContains(t, first, byte(0))
	assert.Equal(t, first, garbage(1))
	assert.NotEqual(t, first, garbage(2))
}

func TestPinnedMemoryAtAnotherAddress(t *testing.T) {
	r := newRig(t, gpus("gfx90a"))
	host := r.reserve(page, unix.PROT_READ|unix.PROT_WRITE)
	const addr = 1 << 40
	args := must(r, &kfd.AllocMemoryArgs{
		Address: addr, Size: page, MmapOffset: hostos.Address(host), Flags: kfd.MemUserPtr | kfd.MemWritable, GPUID: r.gpus[0].id,
	})
	require.NoError(t, r.mapOn(0, args.Handle))
	q := r.queue(0)
	q.run(q.dispatch(safe, "put", addr, 0, 0x04030201))
	assert.Equal(t, []byte{1, 2, 3, 4}, host[:4])
	assert.ErrorIs(t, try(r, &kfd.ExportDMABufArgs{Handle: args.Handle}), syscall.EPERM)
}

func TestBuffersLeaveDescriptorsToTheProgram(t *testing.T) {
	if !testenv.InSubprocess(t) {
		return
	}
	require.NoError(t, syscall.Setrlimit(unix.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 128, Max: 128}))
	r := newRig(t, gpus("gfx90a"))
	var last block
	for range 500 {
		last = r.alloc(page, pinned)
	}
	q := r.queue(0)
	q.run(q.dispatch(safe, "put", last.addr, 0, 5))
	assert.EqualValues(t, 5, last.words()[0])
	assert.ErrorIs(t, try(r, &kfd.ExportDMABufArgs{Handle: last.handle}), syscall.EMFILE)
}

// importDMABuf maps a dma-buf on the first GPU, and returns its address.
func (r *rig) importDMABuf(fd uint32) uint64 {
	r.tb.Helper()
	info := must(r, &kfd.GetDMABufInfoArgs{FD: fd})
	addr := hostos.Address(r.reserve(info.Size, unix.PROT_NONE))
	require.NoError(r.tb, r.mapOn(0, must(r, &kfd.ImportDMABufArgs{Address: addr, FD: fd, GPUID: info.GPUID}).Handle))
	return addr
}

func TestDMABufOutlivesItsBufferAndCrossesProcesses(t *testing.T) {
	const childVariable, firstExtraFile = "GOHAL_TEST_IMPORTER", 3
	r := newRig(t, gpus("gfx942"))
	q := r.queue(0)
	if os.Getenv(childVariable) != "" {
		assert.Equal(t, kfd.MemVRAM, must(r, &kfd.GetDMABufInfoArgs{FD: firstExtraFile}).Flags)
		addr := r.importDMABuf(firstExtraFile)
		q.run(q.dispatch(safe, "add", addr, addr, 2))
		return
	}
	b := r.alloc(page, vram)
	q.run(q.dispatch(safe, "put", b.addr, 0, 40))
	fd := must(r, &kfd.ExportDMABufArgs{Handle: b.handle}).FD
	file := os.NewFile(uintptr(fd), "dma-buf")
	require.NoError(t, r.unmap(b.handle))
	must(r, &kfd.FreeMemoryArgs{Handle: b.handle})

	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env, child.ExtraFiles = append(os.Environ(), childVariable+"=1"), []*os.File{file}
	output, err := child.CombinedOutput()
	require.NoError(t, err, "%s", output)

	addr, out := r.importDMABuf(fd), r.alloc(page, pinned)
	require.NoError(t, file.Close())
	q.run(q.dispatch(safe, "add", out.addr, addr, 0))
	assert.EqualValues(t, 42, out.words()[lanes-1])
	assert.ErrorIs(t, try(r, &kfd.GetDMABufInfoArgs{FD: uint32(r.fd)}), syscall.EINVAL)
}

func TestVirtualMemory(t *testing.T) {
	r := newRig(t, gpus("gfx1100"))
	q, out := r.queue(0), r.alloc(page, pinned)
	r.kernel(0, "put")
	settle := r.settler()
	before := r.m.Stats().Live
	physical := must(r, &kfd.AllocMemoryArgs{Size: 4 * page, Flags: vram, GPUID: r.gpus[0].id})
	fd := int32(must(r, &kfd.ExportDMABufArgs{Handle: physical.Handle}).FD)
	handle := must(r, &kfd.PrimeFDToHandleArgs{FD: fd}).Handle
	assert.Equal(t, handle, must(r, &kfd.PrimeFDToHandleArgs{FD: fd}).Handle)
	assert.Equal(t, physical.MmapOffset, must(r, &kfd.GEMMmapArgs{HandleOrOffset: uint64(handle)}).HandleOrOffset)
	require.NoError(t, unix.Close(int(fd)))
	must(r, &kfd.FreeMemoryArgs{Handle: physical.Handle})

	const whole, part = 1 << 40, 2 << 40
	va := func(op kfd.VAOperation, flags kfd.VAFlags, addr, offset, size uint64) error {
		return try(r, &kfd.GEMVAArgs{Handle: handle, Operation: op, Flags: flags, Address: addr, Offset: offset, Size: size})
	}
	require.NoError(t, va(kfd.VAMap, kfd.VAReadable|kfd.VAWritable, whole, 0, 4*page))
	assert.ErrorIs(t, va(kfd.VAMap, kfd.VAReadable, part, 2*page, 3*page), syscall.EINVAL)
	require.NoError(t, va(kfd.VAMap, kfd.VAReadable, part, 2*page, page))
	assert.ErrorIs(t, va(kfd.VAUnmap, 0, whole+page, 0, page), syscall.ENOENT)
	assert.ErrorIs(t, va(kfd.VAMap, kfd.VAReadable, whole+page, 0, page), syscall.EINVAL)
	settle()
	q.run(q.dispatch(safe, "put", whole+2*page, 0, 8))
	q.run(q.dispatch(safe, "add", out.addr, part, 1))
	assert.EqualValues(t, 9, out.words()[0])

	q.submit(q.dispatch(safe, "put", part, 0, 0))
	assert.Equal(t, kfd.MemoryException{ReadOnly: 1, Address: part, GPUID: r.gpus[0].id}, r.awaitPageFault())
	must(r, &kfd.GEMCloseArgs{Handle: handle})
	settle()
	assert.Equal(t, before, r.m.Stats().Live)
}
