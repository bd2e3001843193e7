package rocr_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

const page = 4096

func pages(size int64) int64 { return (size + page - 1) / page * page }

func available(t *testing.T, rt hsa.Runtime) int64 {
	t.Helper()
	free, err := rt.Available(0)
	require.NoError(t, err)
	return free
}

func TestDeviceMemoryCostsWholePagesAndNoMore(t *testing.T) {
	onModern(t, gpus(1), func(t *testing.T, r rig) {
		rt := r.open(t)
		for _, size := range []int64{1, 65, 2 << 20, 2097275, 2267136} {
			before := r.machine.Stats().Live.VRAM
			m := own(rt.Allocate(hsa.Request{Size: size, Exclusive: true}))(t)
			assert.EqualValues(t, pages(size), r.machine.Stats().Live.VRAM-before)

			fd, offset, err := m.ExportDMABuf()
			require.NoError(t, err)
			whole, err := own(os.NewFile(uintptr(fd), "dma-buf"), nil)(t).Seek(0, io.SeekEnd)
			require.NoError(t, err)
			assert.Equal(t, [2]int64{0, pages(size)}, [2]int64{offset, whole})
		}
	})
}

func TestAvailableFollowsAllocations(t *testing.T) {
	onEach(t, gpus(1), func(t *testing.T, r rig) {
		rt := r.open(t)
		before := available(t, rt)
		m := own(rt.Allocate(hsa.Request{Size: 64 << 20}))(t)
		assert.Equal(t, before-64<<20, available(t, r.open(t)), "as another runtime sees it")
		require.NoError(t, m.Close())
		assert.Equal(t, before, available(t, rt))
	})
}

// With freed memory scribbled over, ROCr would crash if it went on to visit its destroyed queues.
func TestRunningOutOfMemoryAfterAQueueIsGone(t *testing.T) {
	onEach(t, gpus(1), func(t *testing.T, r rig) {
		rt := r.open(t)
		require.NoError(t, hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil))
		for size := int64(1 << 40); size >= page; {
			m, err := rt.Allocate(hsa.Request{Size: size})
			if err != nil {
				require.ErrorIs(t, err, hal.ErrOutOfMemory)
				size /= 2
				continue
			}
			own(m, nil)(t)
		}
		assert.ErrorIs(t, hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil), hal.ErrOutOfMemory)
		assert.Greater(t, r.machine.Stats().Live.VRAM, gpus(1).GPUs[0].VRAM*9/10)
	}, "MALLOC_PERTURB_=165", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0")
}

func TestIPCBetweenTwoProcesses(t *testing.T) {
	const tokenVariable = "GOHAL_TEST_TOKEN"
	onModern(t, gpus(1), func(t *testing.T, r rig) {
		rt := r.open(t)
		var shared hsa.Memory
		token, err := hex.DecodeString(os.Getenv(tokenVariable))
		require.NoError(t, err)
		if len(token) == 0 {
			shared = own(rt.Allocate(hsa.Request{Size: page, Exclusive: true}))(t)
			require.NoError(t, hsatest.Fill(rt, shared.Address(), 1))
			token, err = shared.ExportIPC()
			require.NoError(t, err)
		}
		t.Run("importer", func(t *testing.T) {
			if testenv.InSubprocess(t, tokenVariable+"="+hex.EncodeToString(token)) {
				m := own(rt.ImportIPC(token, []int{0}))(t)
				require.NoError(t, hsatest.Check(rt, m.Address(), 1))
				require.NoError(t, hsatest.Fill(rt, m.Address(), 2))
			}
		})
		if shared != nil {
			require.NoError(t, hsatest.Check(rt, shared.Address(), 2))
			require.NoError(t, shared.Close())
			_, err = rt.ImportIPC(token, []int{0})
			assert.ErrorIs(t, err, hal.ErrNotFound)
		}
	})
}

func TestGrantNeedsAPeerLink(t *testing.T) {
	config := gpus(2)
	config.NoPeerAccess = true
	onEach(t, config, func(t *testing.T, r rig) {
		rt := r.open(t)
		assert.Zero(t, rt.GPUs()[0].Peers)
		assert.ErrorIs(t, own(rt.Allocate(hsa.Request{Size: page}))(t).Grant([]int{0, 1}), hal.ErrUnsupported)
	})
}

func TestCopyDMAUsesAnEngine(t *testing.T) {
	onEach(t, gpus(1), func(t *testing.T, r rig) {
		rt := r.open(t)
		vram := []hal.Buffer{own(rt.Allocate(hsa.Request{Size: page}))(t)}
		if _, missing := rt.Info().Missing[hal.CapVirtualMemory]; !missing {
			v := own(rt.Reserve(0, page, nil))(t)
			require.NoError(t, v.Map(0, page))
			defer func() { assert.NoError(t, v.Unmap(0, page)) }()
			vram = append(vram, v)
		}
		there, back := make([]byte, page), make([]byte, page)
		from, to := own(rt.Pin(there, 0, []int{0}))(t), own(rt.Pin(back, 0, []int{0}))(t)
		for i, stop := range vram {
			copy(there, fmt.Sprint("there and back ", i))
			for _, leg := range [][2]hal.Buffer{{stop, from}, {to, stop}} {
				done := own(rt.NewSignal(1, true))(t)
				require.NoError(t, rt.CopyDMA(hsa.Copy{Target: leg[0].Address(), Source: leg[1].Address(), Size: page, Done: done}))
				for done.Cell().Load() > 0 {
					require.NoError(t, rt.Wait([]hsa.Below{{Signal: done, Value: 1}}))
				}
			}
			assert.Equal(t, there, back)
		}
		assert.NotZero(t, r.machine.Stats().DMAQueues)
		assert.Zero(t, r.machine.Stats().Dispatches)
	})
}

func TestAdoptingFromAReservation(t *testing.T) {
	const chunk = 2 << 20
	// reserve returns the address of chunks of GPU 1: a hole, two mapped, a hole and one more mapped.
	reserve := func(t *testing.T, rt hsa.Runtime) uint64 {
		t.Helper()
		v := own(rt.Reserve(1, 5*chunk, nil))(t)
		for _, i := range []int64{1, 2, 4} {
			require.NoError(t, v.Map(i*chunk, chunk))
			t.Cleanup(func() { assert.NoError(t, v.Unmap(i*chunk, chunk)) })
		}
		return v.Address()
	}
	t.Run("where ROCr knows only the range", func(t *testing.T) {
		on(t, testenv.ROCr6, gpus(2), func(t *testing.T, r rig) {
			rt := r.open(t)
			rocr.DescribeReservationsAsROCm70(rt)
			base := reserve(t, rt)
			for _, address := range []uint64{base, base + chunk} {
				_, err := rt.Adopt(address, page)
				assert.ErrorIs(t, err, hal.ErrNotFound)
			}
		})
	})
	t.Run(testenv.ROCr7, func(t *testing.T) {
		on(t, testenv.ROCr7, gpus(2), func(t *testing.T, r rig) {
			rt := r.open(t)
			base := reserve(t, rt)
			for _, tc := range []struct {
				offset uint64
				size   int64
				want   error
			}{
				{0, page, hal.ErrNotFound},
				{chunk, 1, nil},
				{chunk, 2 * chunk, nil},
				{3*chunk - page, page, nil},
				{3*chunk - page, page + 1, hal.ErrOutOfRange},
				{chunk + page, 4*chunk - page, hal.ErrOutOfRange},
				{4 * chunk, math.MaxInt64, hal.ErrOutOfRange},
			} {
				m, err := rt.Adopt(base+tc.offset, tc.size)
				if assert.ErrorIs(t, err, tc.want, "%+v", tc) && err == nil {
					assert.Equal(t, base+tc.offset, m.Address())
					assert.Equal(t, 1, m.GPU())
					assert.Nil(t, m.Bytes())
				}
			}
		})
	})
}

func TestExclusiveMemoryAvoidsSharedBlocks(t *testing.T) {
	onModern(t, gpus(1), func(t *testing.T, r rig) {
		rt := r.open(t)
		rocr.IgnorePoolFlags(rt)
		own(rt.Allocate(hsa.Request{Size: page}))(t)
		before := r.machine.Stats().Live.VRAM

		m := own(rt.Allocate(hsa.Request{Size: page, Exclusive: true}))(t)
		fd, offset, err := m.ExportDMABuf()
		require.NoError(t, err)
		require.NoError(t, os.NewFile(uintptr(fd), "dma-buf").Close())
		assert.Zero(t, offset)
		block := r.machine.Stats().Live.VRAM - before

		// ROCr would take the best fit, were the rest of that block on offer.
		later := own(rt.Allocate(hsa.Request{Size: 2<<20 - page/2}))(t)
		assert.GreaterOrEqual(t, later.Address()-m.Address(), block)
		held := r.machine.Stats().Live.VRAM
		require.NoError(t, m.Close())
		assert.Equal(t, held-block, r.machine.Stats().Live.VRAM, "the block is not kept for reuse")
	})
}

// Two devices may import the same memory, which each does for itself.
func TestPinsThatStartTogetherAreReleased(t *testing.T) {
	onEach(t, gpus(1), func(t *testing.T, r rig) {
		const written = 1024
		rt := r.open(t)
		host, err := unix.Mmap(-1, 0, 4*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
		require.NoError(t, err)
		require.NoError(t, hsatest.Job(rt, hsa.QueueConfig{Packets: 64}, nil)) // ROCr keeps what the first job makes.
		before := r.machine.Stats().Live
		for _, start := range []int{0, 36, page - 4} {
			var pins []hsa.Memory
			for _, size := range []int{2 * page, written, written, 1, 1, 1} {
				pins = append(pins, own(rt.Pin(host[start:start+size], 0, []int{0}))(t))
			}
			require.NoError(t, hsatest.Fill(rt, pins[0].Address(), uint32(start)))
			require.NoError(t, pins[0].Close())
			for _, pin := range pins[1:] {
				require.NoError(t, hsatest.Check(rt, pins[2].Address(), uint32(start)))
				if pin != pins[2] {
					require.NoError(t, pin.Close())
				}
			}
			require.NoError(t, pins[2].Close())
			assert.Equal(t, before, r.machine.Stats().Live, "at offset %d", start)
		}
	})
}
