package amdgpu_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

func TestSteppingsAreNamedInHexadecimal(t *testing.T) {
	targets := []string{"gfx90a", "gfx90c", "gfx942", "gfx1151"}
	onWorkstation(t, gpusOf(targets...), nil, func(w workstation) {
		assert.Equal(w, targets, w.targets())
		for i, want := range []int64{0x09000a, 0x09000c, 0x090402, 0x0b0501} {
			gfxip, err := w.open(fmt.Sprint(i)).Query("hal.device::gfxip")
			require.NoError(w, err)
			assert.Equal(w, want, gfxip)
		}
	})
}

func TestAnOverrideNamesItsGPUByNode(t *testing.T) {
	onWorkstation(t, gpusOf("gfx1100", "gfx1032"), []string{"HSA_OVERRIDE_GFX_VERSION_2=10.3.0"}, func(w workstation) {
		require.Equal(w, []string{"gfx1100", "gfx1030"}, w.targets())
		first, second := w.list()[0].GPU, w.open("1").Info().GPUs[0]
		assert.Empty(w, first.RealTarget)
		assert.Equal(w, "gfx1032", second.RealTarget)
		assert.Equal(w, 2, second.Node)
		assert.Contains(w, w.finding("HSA_OVERRIDE_GFX_VERSION_2").Detail, "GPU 1 (node 2, really gfx1032) pass for gfx1030")
	})
}

func TestAnOldROCrIgnoresTheOverrideOfANode(t *testing.T) {
	if w, ok := newWorkstation(t, testenv.ROCr5, gpusOf("gfx90a"), []string{"HSA_OVERRIDE_GFX_VERSION_1=9.0.8"}); ok {
		assert.Equal(t, []string{"gfx90a"}, w.targets())
		assert.Empty(t, w.list()[0].GPU.RealTarget)
	}
}

func TestROCrsMaskRenumbersAndHIPsIsIgnored(t *testing.T) {
	onWorkstation(t, gpusOf("gfx90a", "gfx90a"), []string{"ROCR_VISIBLE_DEVICES=1", "HIP_VISIBLE_DEVICES=1"}, func(w workstation) {
		require.Len(w, w.list(), 1)
		assert.Equal(w, "0000:02:00.0", w.open("0").Info().GPUs[0].PCI)
		err := w.refusal("1")
		assert.ErrorIs(w, err, hal.ErrNotFound)
		assert.ErrorContains(w, err, "ROCR_VISIBLE_DEVICES hides 0000:01:00.0")
		note := w.finding("HIP_VISIBLE_DEVICES")
		assert.Equal(w, hal.SeverityNote, note.Severity)
		assert.Contains(w, note.Detail, "ignored")
	})
}

func TestHidingNVIDIAsGPUsLeavesAMDs(t *testing.T) {
	onWorkstation(t, gpusOf("gfx90a"), []string{"CUDA_VISIBLE_DEVICES=-1"}, func(w workstation) {
		assert.Equal(w, []string{"gfx90a"}, w.targets())
		assert.Contains(w, w.finding("CUDA_VISIBLE_DEVICES").Detail, "ignored")
	})
}

func TestWorkLandsOnTheGPUWithTheUUID(t *testing.T) {
	config := gpusOf("gfx90a", "gfx90a", "gfx90a", "gfx90a")
	config.GPUs[3].UniqueID = 0xfeedc0de00000004
	var used sync.Map // the kernel's ids of the GPUs that got VRAM or a queue
	config.Intercept = func(req kfd.Request, arg unsafe.Pointer, next func() error) error {
		if req == kfd.CreateQueue {
			used.Store((*kfd.CreateQueueArgs)(arg).GPUID, true)
		} else if req == kfd.AllocMemory && (*kfd.AllocMemoryArgs)(arg).Flags&kfd.MemVRAM != 0 {
			used.Store((*kfd.AllocMemoryArgs)(arg).GPUID, true)
		}
		return next()
	}
	onWorkstation(t, config, nil, func(w workstation) {
		assert.ErrorIs(w, w.refusal("GPU-feedc0de00000005"), hal.ErrNotFound)
		d := w.open("GPU-feedc0de00000004")
		assert.Equal(w, 3, d.Info().GPUs[0].Ordinal)
		w.compute(d, "gfx90a")

		fourth, err := d.Query("amdgpu.device::hsa.driver_uid")
		require.NoError(w, err)
		var ids []uint32
		for id := range used.Range {
			ids = append(ids, id.(uint32))
		}
		assert.Equal(w, []uint32{uint32(fourth)}, ids)
	})
}

func TestOrdinalUUIDAndPCIAddressNameOneGPU(t *testing.T) {
	config := gpusOf("gfx90a", "gfx90a", "gfx90a")
	addresses := []string{"0000:c1:00.0", "0002:0a:00.0", "0000:03:00.0"}
	config.GPUs[0].PCI, config.GPUs[1].PCI = sim.PCIAddress{Bus: 0xc1}, sim.PCIAddress{Domain: 2, Bus: 0x0a}
	onWorkstation(t, config, nil, func(w workstation) {
		listings := w.list()
		require.Len(w, listings, len(addresses))
		for i, listing := range listings {
			g := listing.GPU
			assert.Equal(w, i, g.Ordinal)
			assert.Equal(w, addresses[i], g.PCI)
			for _, path := range []string{
				fmt.Sprint(i), fmt.Sprintf(" %d, ", i), g.UUID, strings.ToLower(g.UUID), g.PCI, strings.ToUpper(g.PCI),
				"0000" + g.PCI, strings.TrimPrefix(g.PCI, "0000:"),
			} {
				assert.Equal(w, g.PCI, w.open(path).Info().GPUs[0].PCI, path)
			}
			assert.Equal(w, g.UUID, w.openListed(listing).Info().GPUs[0].UUID)
		}
		assert.Len(w, w.open("*").Info().GPUs, 3)
		assert.Equal(w, addresses[2], w.open("2,0").Info().GPUs[0].PCI)
		for _, path := range []string{"0,0000:c1:00.0", "first", "-1"} {
			assert.ErrorIs(w, w.refusal(path), hal.ErrInvalidArgument, path)
		}
	})
}

func TestEachPartitionIsADevice(t *testing.T) {
	onWorkstation(t, sim.Config{GPUs: []sim.GPU{{Target: "gfx942", Partitions: 8}}}, nil, func(w workstation) {
		listings := w.list()
		require.Len(w, listings, 8)
		for i, listing := range listings {
			address := fmt.Sprintf("0000:01:00.%d", i)
			assert.Equal(w, address, w.openListed(listing).Info().GPUs[0].PCI)
			assert.Equal(w, i, w.open(address).Info().GPUs[0].Ordinal)
			assert.Equal(w, 304/8, listing.GPU.ComputeUnits)
		}
		w.compute(w.open("7"), "gfx942")
		assert.ErrorContains(w, w.refusal(listings[0].GPU.UUID), "several partitions")
	})
}

func TestTheDiscreteGPUIsTheDefault(t *testing.T) {
	gpus := []sim.GPU{{Target: "gfx1100"}, {Target: "gfx1036", APU: true, VRAM: 512 << 20}}
	for _, order := range []string{"discrete first", "integrated first"} {
		t.Run(order, func(t *testing.T) {
			onWorkstation(t, sim.Config{GPUs: gpus}, nil, func(w workstation) {
				w.compute(w.open(""), "gfx1100")
				integrated := w.open(fmt.Sprint(slices.IndexFunc(gpus, func(g sim.GPU) bool { return g.APU })))
				_, err := integrated.Load(w.Context(), executable.Bytes(codeobjecttest.Saxpy(w, "gfx1100")))
				assert.ErrorIs(w, err, hal.ErrIncompatible)
				assert.Regexp(w, "gfx1100.*gfx1036|gfx1036.*gfx1100", err)
				assert.ErrorContains(w, w.refusal("*"), "one target")
			})
		})
		slices.Reverse(gpus)
	}
}

func TestAnAPUIsNotHeldToItsCarveOut(t *testing.T) {
	const carveOut, shared = 512 << 20, 108 << 30
	config := sim.Config{HostMemory: 128 << 30, GPUs: []sim.GPU{{Target: "gfx1151", APU: true, VRAM: carveOut, GTT: shared}}}
	onWorkstation(t, config, nil, func(w workstation) {
		d := w.open("")
		g := d.Info().GPUs[0]
		assert.True(w, g.Unified)
		assert.Equal(w, []int64{carveOut, shared, shared}, []int64{g.CarveOut, g.SharedMemory, g.Memory})
		b, err := d.Allocate(w.Context(), 1<<30, buffer.Params{})
		require.NoError(w, err)
		assert.NoError(w, b.Close())
	})
}

func TestAnAPUClaimsNoMoreThanTheMachineHas(t *testing.T) {
	const physical = 128 << 30
	for name, gtt := range map[string]uint64{"most of it shared": 124 << 30, "more than all of it shared": 160 << 30} {
		t.Run(name, func(t *testing.T) {
			config := sim.Config{HostMemory: physical, GPUs: []sim.GPU{{Target: "gfx1151", APU: true, VRAM: 8 << 30, GTT: gtt}}}
			onWorkstation(t, config, nil, func(w workstation) {
				d := w.open("")
				assert.Equal(w, int64(min(gtt, physical)), d.TotalMemory())
				free, err := d.FreeMemory()
				require.NoError(w, err)
				assert.LessOrEqual(w, free, d.TotalMemory())
			})
		})
	}
}
