package core_test

import (
	"math"
	"math/big"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

func TestTransientMemoryKnowsWhetherOneQueueAloneUsedIt(t *testing.T) {
	for name, tc := range map[string]struct {
		users []core.QueueID
		want  core.QueueID
	}{
		"nobody":             {nil, 1},
		"its own queue":      {[]core.QueueID{1, 1}, 1},
		"another in between": {[]core.QueueID{1, 2, 1}, core.ManyQueues},
		"the host":           {[]core.QueueID{core.ManyQueues, 1}, core.ManyQueues},
	} {
		t.Run(name, func(t *testing.T) {
			m := &core.Memory{Placement: core.Transient}
			require.ErrorIs(t, m.Use(1), hal.ErrState)
			m.MarkAllocated(1)
			for _, user := range tc.users {
				require.NoError(t, m.Use(user))
			}
			assert.Equal(t, tc.want, m.MarkDeallocated())
			m.MarkAllocated(1)
			assert.ErrorIs(t, m.Use(1), hal.ErrClosed)
			assert.ErrorIs(t, m.CheckAllocated(), hal.ErrClosed)
		})
	}
}

func TestSubNeverOverflows(t *testing.T) {
	span := core.Span{Offset: 8, Length: 40}
	edges := []int64{math.MinInt64, -1, 0, 1, 39, 40, 41, math.MaxInt64}
	for _, offset := range edges {
		for _, length := range edges {
			end := new(big.Int).Add(big.NewInt(offset), big.NewInt(length))
			part, err := span.Sub(offset, length)
			if offset < 0 || length < 0 || end.Cmp(big.NewInt(span.Length)) > 0 {
				assert.ErrorIs(t, err, hal.ErrOutOfRange, "%d bytes at %d", length, offset)
				continue
			}
			require.NoError(t, err)
			assert.Equal(t, core.Span{Offset: 8 + offset, Length: length}, part)
		}
	}
}

func TestOnlyTheWholeBufferClosesItsMemory(t *testing.T) {
	d, _ := newDevice(t)
	o := newObject(t, d, "", core.Owned)
	first, second := &core.Buffer{Span: o.Whole.Part(0, 8)}, &core.Buffer{Span: o.Whole.Part(8, 8)}
	require.NoError(t, first.Close())
	assert.ErrorIs(t, first.Check(), hal.ErrClosed)
	assert.True(t, first.Closed())
	assert.NoError(t, second.Check())
	assert.Zero(t, o.destroyed.Load())

	require.NoError(t, o.Whole.Close())
	assert.ErrorIs(t, second.Check(), hal.ErrClosed)
	assert.EqualValues(t, 1, o.destroyed.Load())
}
