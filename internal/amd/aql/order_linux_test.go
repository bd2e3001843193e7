package aql_test

import (
	"runtime"
	"sync"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/aql"
)

// The packet and the signal lie outside the Go heap, as real ones do, where the race detector
// cannot see that they order the accesses to payload.
func TestAPacketAndItsSignalHandOverGoMemory(t *testing.T) {
	page, err := unix.Mmap(-1, 0, 4096, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Munmap(page)) }()
	packet, done := (*aql.Packet)(unsafe.Pointer(&page[0])), (*aql.Signal)(unsafe.Pointer(&page[64]))
	assert.Equal(t, packet.Address()+64, done.Handle())

	const rounds = 1000
	var payload uint32
	var device sync.WaitGroup
	device.Go(func() {
		for round := range uint16(rounds) {
			for packet.LoadHeader() != aql.NewHeader(aql.TypeDispatch, round) {
				runtime.Gosched()
			}
			payload += packet.Body[0]
			done.Add(-1)
		}
	})
	for round := range uint16(rounds) {
		done.Store(1)
		payload++
		packet.Body[0] = uint32(round)
		packet.Publish(aql.NewHeader(aql.TypeDispatch, round))
		for done.Load() != 0 {
			runtime.Gosched()
		}
	}
	device.Wait()
	assert.Equal(t, uint32(rounds*(rounds+1)/2), payload)
}
