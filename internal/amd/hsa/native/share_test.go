//go:build linux

package native_test

import (
	"encoding/hex"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/devtools/testenv"
	"github.com/gohal/gohal/internal/sim"
)

func TestAnotherProcessWritesSharedMemory(t *testing.T) {
	const tokenVariable = "GOHAL_TEST_TOKEN"
	rt := open(t, newMachine(t, machineOf(sim.GPU{Target: "gfx942"})))
	shared, err := rt.Allocate(hsa.Request{Pool: hsa.CoarseDevice, Size: 4096, Exclusive: true})
	require.NoError(t, err)
	defer func() { assert.NoError(t, shared.Close()) }()
	token, err := shared.ExportIPC()
	require.NoError(t, err)

	if !testenv.InSubprocess(t, tokenVariable+"="+hex.EncodeToString(token)) {
		assert.NoError(t, hsatest.Check(rt, shared.Address(), 42))
		return
	}
	token, err = hex.DecodeString(os.Getenv(tokenVariable))
	require.NoError(t, err)
	imported, err := rt.ImportIPC(token, []int{0})
	require.NoError(t, err)
	assert.NoError(t, hsatest.Fill(rt, imported.Address(), 42))
	assert.NoError(t, imported.Close())
}

func TestSharedHostMemoryStaysMappedForTheHost(t *testing.T) {
	rt := open(t, newMachine(t, machineOf(sim.GPU{Target: "gfx942"})))
	shared, err := rt.Allocate(hsa.Request{Pool: hsa.FineHost, Size: 4096, Exclusive: true})
	require.NoError(t, err)
	token, err := shared.ExportIPC()
	require.NoError(t, err)
	imported, err := rt.ImportIPC(token, []int{0})
	require.NoError(t, err)
	copy(shared.Bytes(), "shared")
	assert.Equal(t, shared.Bytes(), imported.Bytes())
	assert.Equal(t, -1, imported.GPU())
	assert.NoError(t, shared.Close())
	assert.NoError(t, imported.Close())
}

func TestImportsADMABufWithMetadata(t *testing.T) {
	machine := newMachine(t, machineOf(sim.GPU{Target: "gfx942"}))
	hsatest.DMABufComesBack(t, open(t, machine), machine, kfd.MaxMetadataSize)
}

func TestAnAPUsMemoryComesBackAsItsOwn(t *testing.T) {
	machine := newMachine(t, machineOf(sim.GPU{Target: "gfx1100", APU: true, VRAM: 512 << 20}))
	hsatest.DMABufComesBack(t, open(t, machine), machine, 0)
}
