//go:build linux

package discovery_test

import (
	"bytes"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/sim"
)

// edited is a machine with a topology of the test's making.
type edited struct {
	*host
	topology fstest.MapFS
}

func (e edited) Topology() fs.FS { return e.topology }

func TestHardwareOfAGPUOnTheSecondSocket(t *testing.T) {
	e := edited{newHost(t, sim.Config{GPUs: []sim.GPU{{Target: "gfx942", Firmware: 2280}}}, nil), fstest.MapFS{}}
	require.NoError(t, fs.WalkDir(e.host.Topology(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(e.host.Topology(), name)
		e.topology[name] = &fstest.MapFile{Data: bytes.Replace(data, []byte("caches_count 4\n"), []byte("caches_count 5\n"), 1)}
		return err
	}))
	for name, text := range map[string]string{
		"nodes/2/gpu_id":                "0",
		"nodes/2/properties":            "cpu_cores_count 8",
		"nodes/1/io_links/0/properties": "type 2\nnode_to 2\nweight 20",
		"nodes/1/caches/4/properties":   "type 9\nlevel 2\nsize 8192",
	} {
		e.topology[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	machine := discovery.Survey(e)
	require.NoError(t, machine.Err())
	h := machine.Hardware(0)
	assert.Equal(t, 2, h.NUMANode)
	assert.Equal(t, []hal.Cache{{Level: 1, Size: 16 << 10}, {Level: 2, Size: 16 << 20}}, h.Caches, "instances add up from level 2 on")
	assert.Equal(t, 232, h.Firmware, "as ROCr's thunk cuts it")
}
