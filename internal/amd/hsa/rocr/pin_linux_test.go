package rocr_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

func withSVM(config sim.Config) sim.Config {
	config.SVM = true
	return config
}

// hostPages returns pages that nothing else uses. They last as long as the test's process.
func hostPages(t *testing.T, n int) []byte {
	t.Helper()
	host, err := unix.Mmap(-1, 0, n*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	return host
}

func TestContractWithSharedVirtualMemory(t *testing.T) {
	onEach(t, withSVM(gpus(2)), func(t *testing.T, r rig) { hsatest.Run(t, r.open) })
}

func TestNoRegistrationOutlivesItsPin(t *testing.T) {
	onEach(t, withSVM(gpus(2)), func(t *testing.T, r rig) {
		const size = 2 << 20 // ROCr gives any smaller copy to a DMA engine.
		rt, host := r.open(t), hostPages(t, size/page+2)
		require.True(t, rt.Info().SVM)
		first, second := own(rt.Pin(host[:2*page], 0, []int{0, 1}))(t), own(rt.Pin(host[page+64:], 0, []int{0}))(t)
		require.NoError(t, hsatest.Fill(rt, first.Address()+page+64, 3))
		require.NoError(t, first.Close())
		assert.False(t, r.machine.Registered(host[:page]))
		assert.NoError(t, hsatest.Check(rt, second.Address(), 3), "the page that both pinned")

		vram, done := own(rt.Allocate(hsa.Request{Size: size}))(t), own(rt.NewSignal(1, true))(t)
		dispatches := r.machine.Stats().Dispatches
		require.NoError(t, rt.CopyDMA(hsa.Copy{Target: vram.Address(), Source: second.Address(), Size: size, Done: done}))
		for done.Cell().Load() > 0 {
			require.NoError(t, rt.Wait([]hsa.Below{{Signal: done, Value: 1}}))
		}
		assert.Equal(t, dispatches, r.machine.Stats().Dispatches, "the copy used a kernel, not a DMA engine")
		assert.NoError(t, hsatest.Check(rt, vram.Address(), 3))

		require.NoError(t, second.Close())
		assert.False(t, r.machine.Registered(host))
	})
}

func TestClosingAPinLeavesHIPsAccess(t *testing.T) {
	on(t, testenv.ROCr6, withSVM(gpus(1)), func(t *testing.T, r rig) {
		lib, err := ffi.Open(filepath.Join(testenv.ROCm(t), "lib/libamdhip64.so"))
		require.NoError(t, err)
		register := func(host []byte) (address uint64) {
			require.Zero(t, int32(lib.Func("hipHostRegister").Call(ffi.Slice(host), ffi.Int(len(host)), ffi.Arg{})))
			require.Zero(t, int32(lib.Func("hipHostGetDevicePointer").Call(ffi.Ref(&address), ffi.Slice(host), ffi.Arg{})))
			return address
		}
		rt := r.open(t)
		for _, hipFirst := range []bool{false, true} {
			var theirs uint64
			host := hostPages(t, 1)
			if hipFirst {
				theirs = register(host)
			}
			ours := own(rt.Pin(host, 0, []int{0}))(t)
			if !hipFirst {
				theirs = register(host)
			}
			require.NoError(t, hsatest.Fill(rt, ours.Address(), 8))
			require.NoError(t, ours.Close())
			assert.NoError(t, hsatest.Check(rt, theirs, 8), "HIP first: %v", hipFirst)
		}
	})
}
