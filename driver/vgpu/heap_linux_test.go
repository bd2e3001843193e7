package vgpu_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/export"
	"github.com/gohal/gohal/internal/base/raw"
	"github.com/gohal/gohal/internal/devtools/rig"
)

// amongFreed returns a slice of Go's heap whose neighbours in its page have been freed.
func amongFreed(words int) []uint32 {
	const pageBytes = 4096
	var kept []uint32
	for i := 0; i < 1000 || raw.Address(raw.Bytes(kept))%pageBytes < pageBytes/2; i++ {
		kept = make([]uint32, words)
	}
	runtime.GC()
	return kept
}

// A GPU maps whole pages. If the simulator points at one's start, which is a freed object here,
// the collector ends the process.
func TestPinningPartOfAPageSurvivesTheCollector(t *testing.T) {
	rig.Run(t, "", func(r *rig.Rig) {
		stream, source := r.Stream(), r.Vector(0)
		host := amongFreed(rig.Items + 1)[:rig.Items]
		pinned := rig.Must(r.Dev.Import(r.Ctx, export.Descriptor{Type: export.HostPointer, Host: raw.Bytes(host)}, device.ImportParams{}))(r)
		runtime.GC()

		r.Add(stream, pinned, source, 7)
		r.OK(stream.Sync(r.Ctx))
		runtime.GC()
		assert.Equal(r, rig.Ramp(7), host)

		r.OK(stream.Fill(r.Ctx, pinned, command.Repeat(byte(0))))
		r.OK(stream.Sync(r.Ctx))
		r.OK(pinned.Close())
		runtime.GC()
		assert.Equal(r, make([]uint32, rig.Items), host)
	})
}
