package aql_test

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/aql"
)

// The expected words follow the HSA specification: the type in bits 0-7, the barrier in 8, the
// acquire scope in 9-10, the release scope in 11-12, and the setup from 16.
func TestHeaderBits(t *testing.T) {
	h := aql.NewHeader(aql.TypeDispatch, 3).WithAcquire(aql.ScopeAgent).WithRelease(aql.ScopeSystem) | aql.Barrier
	assert.Equal(t, aql.Header(0x0003_1302), h)
	assert.Equal(t, aql.TypeDispatch, h.Type())
	assert.Equal(t, uint16(3), h.Setup())
	assert.Equal(t, aql.ScopeAgent, h.Acquire())
	assert.Equal(t, aql.ScopeSystem, h.Release())

	assert.Equal(t, aql.Header(0x0003_1502), h.WithAcquire(aql.ScopeSystem))
	assert.Equal(t, aql.Header(0x0003_0302), h.WithRelease(aql.ScopeNone))
	assert.Equal(t, aql.Header(0x0002_0000), aql.NewHeader(aql.TypeVendor, aql.FormatBarrierValue))
}

func TestViewsShareThePacket(t *testing.T) {
	var p aql.Packet
	p.Dispatch().KernelObject = 0x11
	p.BarrierSignals().Signals[0] = 0x22
	p.BarrierValue().Mask = 0x33
	p.BarrierValue().Completion = 0x44
	p.Publish(0x55)

	var words [8]uint64
	raw, err := binary.Append(nil, binary.NativeEndian, &p)
	require.NoError(t, err)
	_, err = binary.Decode(raw, binary.NativeEndian, &words)
	require.NoError(t, err)
	assert.Equal(t, [8]uint64{0x55, 0x22, 0, 0x33, 0x11, 0, 0, 0x44}, words)
}

func TestStoresTouchOnlyTheirWord(t *testing.T) {
	words := [3]uint64{1, 2, 3}
	aql.Store64(&words[1], 0xfedc_ba98_7654_3210)
	assert.Equal(t, [3]uint64{1, 0xfedc_ba98_7654_3210, 3}, words)

	p := aql.Packet{Body: [13]uint32{7}}
	p.Publish(0xffff_ffff)
	assert.Equal(t, aql.Header(0xffff_ffff), p.LoadHeader())
	assert.Equal(t, uint32(7), p.Body[0])

	var q aql.Queue
	q.SetWriteIndex(1 << 40)
	assert.Equal(t, uint64(1<<40), q.WriteIndex)
}

func TestPublishingAllocatesNothing(t *testing.T) {
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		var p aql.Packet
		var doorbell uint64
		p.Publish(aql.NewHeader(aql.TypeBarrierAnd, 0))
		aql.Store64(&doorbell, 1)
	}))
}
