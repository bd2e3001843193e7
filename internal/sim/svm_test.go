//go:build linux

package sim_test

import (
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/hostos"
)

// share sets one attribute of host pages, for the first GPU.
func (r *rig) share(host []byte, attribute kfd.SVMAttributeType) error {
	args := struct {
		kfd.SVMArgs
		kfd.SVMAttribute
	}{
		kfd.SVMArgs{Address: hostos.Address(host), Size: uint64(len(host)), Count: 1},
		kfd.SVMAttribute{Type: attribute, Value: r.gpus[0].id},
	}
	return r.m.Ioctl(r.fd, kfd.SVM+kfd.Request(unsafe.Sizeof(args.SVMAttribute))<<16, unsafe.Pointer(&args))
}

func TestSharedVirtualMemory(t *testing.T) {
	config := gpus("gfx942")
	config.SVM = true
	r := newRig(t, config)
	assert.NotZero(t, properties(t, r.m, 1, "properties")["capability"]&kfd.CapSVM)
	q, host := r.queue(0), r.reserve(4*page, unix.PROT_READ|unix.PROT_WRITE)
	addr, shared := hostos.Address(host), host[:3*page]
	require.NoError(t, r.share(host[page:2*page], kfd.SVMAccessInPlace))
	require.NoError(t, r.share(shared, kfd.SVMAccessInPlace))
	require.NoError(t, r.share(shared, kfd.SVMNoAccess))
	for i := range uint64(3) {
		q.run(q.dispatch(safe, "put", addr+i*page, 0, 7))
		assert.EqualValues(t, 7, host[i*page])
	}
	assert.True(t, r.m.Registered(host[2*page:]))
	assert.False(t, r.m.Registered(host[3*page:]))

	pin := kfd.AllocMemoryArgs{Address: 1 << 40, Size: 2 * page, MmapOffset: addr + 2*page, GPUID: r.gpus[0].id, Flags: kfd.MemUserPtr}
	assert.ErrorIs(t, try(r, &pin), syscall.EADDRINUSE)
	assert.ErrorIs(t, r.share(r.alloc(page, pinned).data, kfd.SVMAccess), syscall.EADDRINUSE)
	assert.ErrorIs(t, r.share(r.reserve(page, unix.PROT_NONE), kfd.SVMAccess), syscall.EFAULT)
	assert.ErrorIs(t, r.share(host[1:], kfd.SVMAccess), syscall.EINVAL)
	assert.ErrorIs(t, r.share(host, 99), syscall.EINVAL)
	assert.ErrorIs(t, try(r, &kfd.SVMArgs{Address: addr, Size: page, Count: 1}), syscall.EINVAL)

	must(r, &kfd.AllocMemoryArgs{Address: addr, Size: 4 * page, GPUID: r.gpus[0].id, Flags: vram})
	assert.False(t, r.m.Registered(host), "a buffer takes these addresses only after munmap")
}

func TestSharedVirtualMemoryIsOffByDefault(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	assert.Zero(t, properties(t, r.m, 1, "properties")["capability"]&kfd.CapSVM)
	assert.ErrorIs(t, r.share(r.reserve(page, unix.PROT_READ|unix.PROT_WRITE), kfd.SVMAccess), syscall.EPERM)
}
