package amdgpu_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/amd/hsa/native"
	"github.com/gohal/gohal/internal/amd/hsa/rocr"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/shim"
)

// workstation is the amdgpu driver as a user has it, on a machine that no vgpu URI can describe.
type workstation struct {
	*testing.T
	driver string
	// runtime is "native" or a version of ROCr.
	runtime string
}

var workstations atomic.Int64

// onWorkstation runs test under each runtime that knows the machine's GPUs, with environ set.
func onWorkstation(t *testing.T, config sim.Config, environ []string, test func(workstation)) {
	t.Helper()
	runtimes := append([]string{"native"}, testenv.ROCrVersions()...)
	if slices.ContainsFunc(config.GPUs, func(g sim.GPU) bool { return g.Target != "gfx90a" }) {
		runtimes = slices.DeleteFunc(runtimes, func(version string) bool { return version == testenv.ROCr5 })
	}
	for _, runtime := range runtimes {
		t.Run(runtime, func(t *testing.T) {
			if w, ok := newWorkstation(t, runtime, config, environ); ok {
				test(w)
			}
		})
	}
}

// newWorkstation reports false if the test has been run by another process.
func newWorkstation(t *testing.T, runtime string, config sim.Config, environ []string) (workstation, bool) {
	t.Helper()
	var machine *sim.Machine
	if runtime == "native" {
		for _, entry := range environ {
			name, value, _ := strings.Cut(entry, "=")
			t.Setenv(name, value)
		}
		var err error
		machine, err = sim.New(config)
		require.NoError(t, err)
		t.Cleanup(func() {
			assert.NoError(t, native.Release(machine))
			assert.NoError(t, machine.Close())
		})
	} else {
		if !testenv.InSubprocess(t, append(slices.Clone(environ), "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, runtime).Library)...) {
			return workstation{}, false
		}
		library, err := rocr.Load()
		require.NoError(t, err)
		machine, err = shim.Attach(library, config)
		require.NoError(t, err)
	}
	w := workstation{T: t, driver: fmt.Sprint("workstation", workstations.Add(1)), runtime: runtime}
	driver.Register(w.driver, driverOn(machine, nil))
	return w, true
}

func (w workstation) uri(path string) string {
	if w.runtime == "native" {
		return w.driver + "://" + path + "?runtime=native"
	}
	return w.driver + "://" + path
}

func (w workstation) list() []hal.Listing {
	w.Helper()
	listings, err := device.List(w.Context(), w.uri(""))
	require.NoError(w, err)
	return listings
}

// targets returns the processor of each listed GPU, all of which must be usable.
func (w workstation) targets() (targets []string) {
	w.Helper()
	for _, listing := range w.list() {
		require.NoError(w, listing.Problem)
		processor, _, _ := strings.Cut(listing.GPU.Target, ":")
		targets = append(targets, processor)
	}
	return targets
}

func (w workstation) open(path string) *device.Device {
	w.Helper()
	return w.openURI(w.uri(path))
}

func (w workstation) openListed(listing hal.Listing) *device.Device {
	w.Helper()
	return w.openURI(strings.Replace(listing.URI, "amdgpu", w.driver, 1))
}

func (w workstation) openURI(uri string) *device.Device {
	w.Helper()
	d, err := device.Open(w.Context(), uri)
	require.NoError(w, err)
	w.Cleanup(func() { assert.NoError(w, d.Close()) })
	return d
}

// refusal returns the error of opening a path.
func (w workstation) refusal(path string) error {
	w.Helper()
	_, err := device.Open(w.Context(), w.uri(path))
	require.Error(w, err)
	return err
}

// finding returns the doctor's first finding whose subject starts so.
func (w workstation) finding(subject string) hal.Finding {
	w.Helper()
	findings, err := device.Diagnose(w.Context(), w.uri(""))
	require.NoError(w, err)
	i := slices.IndexFunc(findings, func(f hal.Finding) bool { return strings.HasPrefix(f.Subject, subject) })
	require.GreaterOrEqual(w, i, 0, "%+v", findings)
	return findings[i]
}

// compute checks that d runs a kernel built for target.
func (w workstation) compute(d *device.Device, target string) {
	w.Helper()
	ctx := w.Context()
	program, err := d.Load(ctx, executable.Bytes(codeobjecttest.Saxpy(w, target)))
	require.NoError(w, err)
	saxpy, err := program.Function("saxpy")
	require.NoError(w, err)
	x, err := device.Upload(ctx, d, []float32{1, 2, 3})
	require.NoError(w, err)
	y, err := device.Upload(ctx, d, []float32{10, 20, 30})
	require.NoError(w, err)
	stream, err := d.NewStream()
	require.NoError(w, err)
	require.NoError(w, stream.Dispatch(ctx, saxpy, command.Groups(1).Size(64),
		command.Buffer(x), command.Buffer(y), command.Value(float32(2)), command.Value(uint32(3))))
	got := make([]float32, 3)
	require.NoError(w, device.Read(ctx, stream, y, got))
	assert.Equal(w, []float32{12, 24, 36}, got)
}
