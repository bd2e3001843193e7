package hsatest

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// DMABufComesBack checks that the first GPU's memory is still that GPU's after a trip through a
// dma-buf, to which a graphics driver on render node 128 of sys adds some bytes of metadata.
func DMABufComesBack(t *testing.T, rt hsa.Runtime, sys kfd.System, metadata uint32) {
	t.Helper()
	Case{test: func(t *testing.T, r *rig) {
		m := r.shareable(pageSize)
		fd, offset, err := m.ExportDMABuf()
		require.NoError(t, err)
		r.own(os.NewFile(uintptr(fd), "dma-buf"), nil)

		render, err := sys.Open(kfd.RenderPath(128))
		require.NoError(t, err)
		gem := kfd.PrimeFDToHandleArgs{FD: int32(fd)}
		require.NoError(t, kfd.Call(sys, render, &gem))
		assert.NoError(t, kfd.Call(sys, render, &kfd.GEMMetadataArgs{Handle: gem.Handle, Operation: kfd.MetadataSet, Size: metadata}))
		assert.NoError(t, kfd.Call(sys, render, &kfd.GEMCloseArgs{Handle: gem.Handle}))
		assert.NoError(t, sys.CloseFD(render))

		imported, err := r.ImportDMABuf(fd, r.all())
		r.own(imported, err)
		assert.Equal(t, 0, imported.GPU())
		q := r.queue(0)
		q.fill(m.Address(), 5)
		q.check(imported.Address()+uint64(offset), 5)
	}}.Run(t, rt)
}
