//go:build linux

package sim_test

import (
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/amd/kfd"
)

func TestMetadataNeedsRoom(t *testing.T) {
	r := newRig(t, gpus("gfx942"))
	b := r.alloc(page, vram)
	set := kfd.GEMMetadataArgs{Handle: r.gemHandle(b), Operation: kfd.MetadataSet, Size: 3, Data: [kfd.MaxMetadataSize]byte{7, 8, 9}}
	got := must(r, &kfd.GEMMetadataArgs{Handle: must(r, &set).Handle, Operation: kfd.MetadataGet})
	assert.Equal(t, []byte{7, 8, 9}, got.Data[:got.Size])
	set.Size = kfd.MaxMetadataSize + 1
	assert.ErrorIs(t, try(r, &set), syscall.EINVAL)

	info := kfd.GetDMABufInfoArgs{FD: r.export(b), MetadataSize: 2}
	assert.ErrorIs(t, try(r, &info), syscall.EINVAL)
	var pin runtime.Pinner
	defer pin.Unpin()
	metadata := make([]byte, info.MetadataSize)
	info.Metadata = kfd.Address(&pin, metadata)
	must(r, &info)
	assert.Equal(t, []byte{7, 8, 9}, metadata)
}

func TestAnAPUExportsItsVRAMAsGTT(t *testing.T) {
	config := gpus("gfx1100")
	config.GPUs[0].APU = true
	r := newRig(t, config)
	assert.Equal(t, kfd.MemGTT, must(r, &kfd.GetDMABufInfoArgs{FD: r.export(r.alloc(page, vram))}).Flags)
}
