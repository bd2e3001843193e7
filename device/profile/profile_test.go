package profile_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOverlappingEventsGetTracksOfTheirOwn(t *testing.T) {
	var file bytes.Buffer
	require.NoError(t, sample.WriteTrace(&file))
	var trace struct {
		TraceEvents []struct {
			Name, Ph string
			Pid, Tid int
			TS, Dur  float64
			Args     map[string]string
		}
	}
	require.NoError(t, json.Unmarshal(file.Bytes(), &trace))
	var lines []string
	for _, e := range trace.TraceEvents {
		lines = append(lines, fmt.Sprint(e.Ph, " ", e.Name, " ", e.Pid, e.Tid, e.TS, e.Dur, e.Args))
	}
	assert.Equal(t, []string{
		"M process_name 1 0 0 0 map[name:GPU 0]",
		"M thread_name 1 1 0 0 map[name:queue 1]",
		"X matmul 1 1 0 40 map[group:layer1]",
		"M thread_name 1 2 0 0 map[name:queue 1]",
		"X relu 1 2 30 15 map[group:layer1]",
		"X matmul 1 1 50 20 map[group:layer1]",
		"M thread_name 1 3 0 0 map[name:queue 2]",
		"X softmax 1 3 60 5 map[]",
	}, lines)
}
