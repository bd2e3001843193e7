package hsatest

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
)

var memoryCases = []Case{
	{"GPUsAreDescribed", func(t *testing.T, r *rig) {
		require.NotEmpty(t, r.GPUs())
		for i, g := range r.GPUs() {
			assert.Equal(t, i, g.Ordinal)
			assert.Regexp(t, `^gfx[0-9a-f]+(:sramecc[+-])?(:xnack[+-])?$`, g.Target)
			assert.Regexp(t, `^[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]$`, g.PCI)
			assert.Contains(t, []int{32, 64}, g.WavefrontSize)
			assert.Positive(t, g.ComputeUnits)
			assert.Positive(t, g.Memory)
			assert.Positive(t, g.LDSBytes)
		}
	}},
	{"EachPoolHoldsWhatAKernelWrites", func(t *testing.T, r *rig) {
		q := r.queue(0)
		pools := []hsa.Pool{hsa.CoarseDevice, hsa.FineHost, hsa.KernargHost, hsa.CoarseHost}
		if r.GPUs()[0].HostVisible {
			pools = append(pools, hsa.FineDevice, hsa.KernargDevice)
		}
		for _, pool := range pools {
			m := r.allocate(pool, 0, 4*items+1)
			assert.Zero(t, m.Address()%pageSize)
			assert.GreaterOrEqual(t, m.Size(), int64(4*items+1))
			if pool == hsa.FineHost || pool == hsa.KernargHost || pool == hsa.CoarseHost {
				assert.Equal(t, -1, m.GPU())
				require.NoError(t, m.Grant([]int{0}))
			} else {
				assert.Equal(t, 0, m.GPU())
			}
			q.fill(m.Address(), uint32(pool))
			q.check(m.Address(), uint32(pool))
			if pool != hsa.CoarseDevice {
				assert.NoError(t, checkNumbers(m, uint32(pool)))
			} else if !r.GPUs()[0].CoarseHostAccess {
				assert.Nil(t, m.Bytes())
			}
		}
	}},
	{"AvailableFallsAndRecovers", func(t *testing.T, r *rig) {
		const size = 8 << 20
		before := r.available()
		m, err := r.Allocate(hsa.Request{Pool: hsa.CoarseDevice, Size: size})
		free := r.own(m, err)
		assert.LessOrEqual(t, r.available(), before-size)
		require.NoError(t, free())
		assert.Equal(t, before, r.available())
	}},
	{"ExhaustionIsOutOfMemory", func(t *testing.T, r *rig) {
		for _, size := range []int64{r.GPUs()[0].Memory + pageSize, 1 << 62} {
			_, err := r.Allocate(hsa.Request{Pool: hsa.CoarseDevice, Size: size})
			assert.ErrorIs(t, err, hal.ErrOutOfMemory)
		}
	}},
	{"PeersAccessGrantedMemory", func(t *testing.T, r *rig) {
		r.needTwoGPUs(t)
		m := r.allocate(hsa.CoarseDevice, 1, pageSize)
		assert.Equal(t, 1, m.GPU())
		if r.GPUs()[1].Peers&1 == 0 {
			assert.Error(t, m.Grant(r.all()))
			return
		}
		require.NoError(t, m.Grant(r.all()))
		r.queue(0).fill(m.Address(), 3)
		r.queue(1).check(m.Address(), 3)
	}},
	{"UncachedDeviceMemoryIsSharedLikeAnyOther", func(t *testing.T, r *rig) {
		m, err := r.Allocate(hsa.Request{Pool: hsa.UncachedDevice, Size: 4 * items, Exclusive: true})
		if need := r.GPUs()[0].UncachedNeed; need != "" {
			assert.ErrorIs(t, err, hal.ErrUnsupported)
			assert.ErrorContains(t, err, need)
			return
		}
		r.own(m, err)
		assert.Equal(t, 0, m.GPU())
		assert.Nil(t, m.Bytes())
		require.NoError(t, m.Grant(r.reachers()))
		r.queue(slices.Max(r.reachers())).fill(m.Address(), 8)
		r.queue(0).check(r.reimport(m), 8)
	}},
	{"PinnedRangesMayShareAPage", func(t *testing.T, r *rig) {
		r.need(t, hal.CapPinHost)
		const start, size = 36, 4 * items
		host := make([]byte, 3*pageSize)
		writeNumbers(host[start:])
		pin := func(host []byte) hsa.Memory {
			m, err := r.Pin(host, 0, r.all())
			r.own(m, err)
			assert.Equal(t, -1, m.GPU())
			assert.Equal(t, int64(len(host)), m.Size())
			assert.Same(t, &host[0], &m.Bytes()[0])
			return m
		}
		source, target := pin(host[start:start+size]), pin(host[start+size:])
		r.queue(0).run("add", target.Address(), source.Address(), 9)
		assert.NoError(t, checkNumbers(target, 9))
	}},
	{"AReservationGrowsInPlace", func(t *testing.T, r *rig) {
		r.need(t, hal.CapVirtualMemory)
		reservation := r.mapped()
		q := r.queue(0)
		q.fill(reservation.Address(), 1)
		for round := range uint32(2) {
			address, unmap := r.mapPage(reservation, 2)
			q.fill(address, 2+round)
			q.check(address, 2+round)
			require.NoError(t, unmap())
		}
		q.check(reservation.Address(), 1)
	}},
	{"ProtectionKeepsTheContents", func(t *testing.T, r *rig) {
		r.need(t, hal.CapVirtualMemory)
		reservation := r.mapped()
		q := r.queue(0)
		q.fill(reservation.Address(), 4)
		require.NoError(t, reservation.Protect(0, r.Info().PageSize, hal.NoAccess))
		require.NoError(t, reservation.Protect(0, r.Info().PageSize, hal.ReadWrite))
		q.check(reservation.Address(), 4)
	}},
}

var sharingCases = []Case{
	{"ADMABufIsTheSameMemory", func(t *testing.T, r *rig) {
		r.need(t, hal.CapDMABuf)
		m := r.shareable(2<<20 + 123)
		address := r.reimport(m)
		q := r.queue(0)
		q.fill(m.Address()+pageSize, 5)
		q.check(address+pageSize, 5)
	}},
	{"ADescriptorMustBeADMABuf", func(t *testing.T, r *rig) {
		r.need(t, hal.CapDMABuf)
		for _, fd := range []int{-1, 0} {
			_, err := r.ImportDMABuf(fd, r.all())
			assert.ErrorIs(t, err, hal.ErrInvalidArgument)
		}
	}},
	{"ATokenOpensMemoryUntilThatIsClosed", func(t *testing.T, r *rig) {
		r.need(t, hal.CapIPC)
		m, err := r.Allocate(hsa.Request{Pool: hsa.CoarseDevice, Size: 4 * items, Exclusive: true})
		free := r.own(m, err)
		token, err := m.ExportIPC()
		require.NoError(t, err)
		imported, err := r.ImportIPC(token, r.all())
		r.own(imported, err)
		assert.Equal(t, 0, imported.GPU())
		q := r.queue(0)
		q.fill(m.Address(), 6)
		require.NoError(t, free())
		q.check(imported.Address(), 6)

		_, err = r.ImportIPC(token, r.all())
		assert.ErrorIs(t, err, hal.ErrNotFound)
		for _, damaged := range [][]byte{nil, token[1:], append(slices.Clone(token), 0)} {
			_, err = r.ImportIPC(damaged, r.all())
			assert.ErrorIs(t, err, hal.ErrInvalidArgument)
		}
	}},
}
