package cts_test

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"log"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/cts"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/device/devicetest"
	_ "github.com/gohal/gohal/driver/vgpu"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// peerVariable makes the test binary the peer process for the URI that it holds.
const peerVariable = "GOHAL_CTS_PEER"

func TestMain(m *testing.M) {
	uri := os.Getenv(peerVariable)
	if uri == "" {
		os.Exit(m.Run())
	}
	if err := cts.ServePeer(context.Background(), cts.Config{URI: uri}, os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func withPeer(t *testing.T, uri string) cts.Config {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	return cts.Config{URI: uri, Timeout: 5 * time.Minute, Peer: func(ctx context.Context) *exec.Cmd {
		peer := exec.CommandContext(ctx, self)
		peer.Env = append(os.Environ(), peerVariable+"="+uri, "GORACE=atexit_sleep_ms=0")
		return peer
	}}
}

// machine is a virtual machine and the runtime on it.
type machine struct {
	target, options string
	// rocr is ROCr's version, or empty for the native runtime.
	rocr string
}

func (m machine) name() string {
	return strings.Join([]string{m.target, cmp.Or(m.rocr, "native"), m.options}, ",")
}

// enter returns the machine's URI, and whether this is the process to open it in.
func (m machine) enter(t *testing.T) (uri string, here bool) {
	t.Helper()
	uri = "vgpu://" + m.target + "?" + m.options
	if m.rocr == "" {
		return uri, true
	}
	return uri + "&runtime=rocr", testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, m.rocr).Library)
}

// The two usual sets of options. The first has memory that is small enough to exhaust.
const oneGPU, twoGPUs = "gpus=1&vram=256MiB", "gpus=2"

// matrix returns the machines to run on. Each list adds to the one before it.
func matrix() []machine {
	// These differ in what the driver must do, which is what the race detector is here for.
	all := []machine{
		{"gfx942", oneGPU, ""},
		{"gfx942", twoGPUs, testenv.ROCr6},
		{"gfx942", "check=on&bar=large", ""},
		{"gfx90a", twoGPUs, ""},
		{"gfx90a", oneGPU, testenv.ROCr5},
		{"gfx90a", "gpus=2&peer=off", testenv.ROCr6},
		{"gfx1100", "gpus=2&peer=off", ""},
		{"gfx1100", oneGPU, testenv.ROCr6},
		{"gfx1100", "check=on&bar=large", testenv.ROCr6},
	}
	if testenv.Race {
		return all
	}
	// With these, every instruction set runs under both runtimes, if a pinned ROCr knows it.
	all = append(all,
		machine{"gfx950", twoGPUs, ""},
		machine{"gfx1030", oneGPU, ""},
		machine{"gfx1030", twoGPUs, testenv.ROCr5},
		machine{"gfx1151", oneGPU, ""},
		machine{"gfx1151", "gpus=1", testenv.ROCr6},
		machine{"gfx1201", twoGPUs, ""},
		machine{"gfx1201", oneGPU, testenv.ROCr6},
	)
	if !testenv.Full() {
		return all
	}
	return append(all,
		machine{"gfx942", twoGPUs, ""},
		machine{"gfx942", oneGPU, testenv.ROCr6},
		machine{"gfx942", twoGPUs, testenv.ROCr7},
		machine{"gfx90a", oneGPU, ""},
		machine{"gfx90a", twoGPUs, testenv.ROCr5},
		machine{"gfx90a", oneGPU, testenv.ROCr6},
		machine{"gfx950", oneGPU + "&check=on", ""},
		machine{"gfx950", twoGPUs + "&bar=large", testenv.ROCr7},
		machine{"gfx1030", oneGPU, testenv.ROCr6},
		machine{"gfx1100", oneGPU, ""},
		machine{"gfx1100", twoGPUs, testenv.ROCr6},
		machine{"gfx1100", oneGPU + "&bar=large", testenv.ROCr7},
		machine{"gfx1151", "gpus=1", testenv.ROCr7},
		machine{"gfx1201", twoGPUs + "&bar=large", testenv.ROCr7},
	)
}

// sample returns the cases for the i-th machine, or nil for all of them. Besides
// its turn of the others, each has those that depend most on its runtime and GPUs.
func sample(i int) *regexp.Regexp {
	if testenv.Full() || i == 0 && !testenv.Race {
		return nil
	}
	const turns = 9
	always := regexp.MustCompile(`^(multi-gpu/|share/ipc-outlives|staging/dma$|import/foreign)`)
	var names []string
	for n, name := range cts.Cases(cts.Config{}) {
		if n%turns == i%turns || always.MatchString(name) {
			names = append(names, name)
		}
	}
	return only(names...)
}

func TestVirtualGPUs(t *testing.T) {
	for i, m := range matrix() {
		t.Run(m.name(), func(t *testing.T) {
			t.Parallel()
			if uri, here := m.enter(t); here {
				cfg := withPeer(t, uri)
				cfg.Filter, cfg.Seed = sample(i), uint64(i)
				cts.Run(t, cfg)
			}
		})
	}
}

func TestAFailingPeerIsReported(t *testing.T) {
	cfg := withPeer(t, "vgpu://no-such-chip")
	cfg.URI, cfg.Filter = "vgpu://gfx942", only("share/ipc-outlives-buffer")
	report, err := cts.Check(t.Context(), cfg)
	require.NoError(t, err)
	require.Equal(t, cts.Fail, report.Results[0].Status)
	assert.Contains(t, report.Results[0].Messages[0], "no-such-chip")
}

// A length cut to 32 bits loses part of such a copy. The native runtime copies
// with a kernel, and ROCr with a DMA engine.
func TestCopyPast4GiB(t *testing.T) {
	testenv.RequireFull(t)
	for _, m := range []machine{{"gfx942", "vram=8GiB", ""}, {"gfx942", "vram=8GiB", testenv.ROCr6}} {
		t.Run(m.name(), func(t *testing.T) {
			if uri, here := m.enter(t); here {
				copyPast4GiB(t, devicetest.Open(t, uri))
			}
		})
	}
}

func copyPast4GiB(t *testing.T, d *device.Device) {
	t.Helper()
	const size = 1<<32 + 4097
	ctx := t.Context()
	source, err := d.Allocate(ctx, size, buffer.Params{})
	require.NoError(t, err)
	target, err := d.Allocate(ctx, size, buffer.Params{Type: hal.HostPinned})
	require.NoError(t, err)
	mapping, err := target.Map()
	require.NoError(t, err)
	s, err := d.NewStream()
	require.NoError(t, err)
	defer func() { assert.NoError(t, errors.Join(s.Close(), mapping.Close(), target.Close(), source.Close())) }()

	offsets := []int64{0, 1<<31 - 4, 1<<32 - 12, 1<<32 - 4, 1<<32 + 4, size - 8}
	marker := func(offset int64) []byte { return binary.LittleEndian.AppendUint64(nil, ^uint64(offset)) }
	for _, offset := range offsets {
		place, err := source.Subspan(offset, 8)
		require.NoError(t, err)
		require.NoError(t, s.Update(ctx, place, marker(offset)))
	}
	require.NoError(t, s.Copy(ctx, target, source))
	require.NoError(t, s.Sync(ctx))
	for _, offset := range offsets {
		assert.Equal(t, marker(offset), mapping.Bytes()[offset:][:8], "at offset %#x", offset)
	}
}
