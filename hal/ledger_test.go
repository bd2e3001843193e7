package hal_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
)

// numbered returns a ledger in which each count is its field's index times factor.
func numbered(factor int64) hal.Ledger {
	l := hal.Ledger{Simulated: true}
	for field, value := range reflect.ValueOf(&l).Elem().Fields() {
		if value.CanInt() {
			value.SetInt(factor * int64(field.Index[0]))
		}
	}
	return l
}

func TestLedgerSubtractsAllButQueues(t *testing.T) {
	later, want := numbered(5), numbered(3)
	want.ComputeQueues, want.DMAQueues = later.ComputeQueues, later.DMAQueues
	assert.Equal(t, want, later.Sub(numbered(2)))
	assert.Equal(t, numbered(5), later)
}

func TestLedgerYieldsWhatItsJSONHas(t *testing.T) {
	l := numbered(1)
	text, err := json.Marshal(struct {
		hal.Ledger
		Simulated bool `json:"simulated,omitempty"`
	}{Ledger: l})
	require.NoError(t, err)
	var want map[string]int64
	require.NoError(t, json.Unmarshal(text, &want))
	assert.Equal(t, want, maps.Collect(l.All()))

	assert.Equal(t, map[string]int64{"bus_reads": 7}, maps.Collect(hal.Ledger{BusReads: 7}.All()))
}
