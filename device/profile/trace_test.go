package profile_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device/profile"
	"github.com/gohal/gohal/hal"
)

// lines returns a trace's entries, one on a line.
func lines(t *testing.T, p profile.Profile) (all []string) {
	t.Helper()
	var file bytes.Buffer
	require.NoError(t, p.WriteTrace(&file))
	var trace struct {
		TraceEvents []struct {
			Name, Ph, BP string
			Pid, Tid, ID int
			TS, Dur      float64
			Args         map[string]string
		}
	}
	require.NoError(t, json.Unmarshal(file.Bytes(), &trace))
	for _, e := range trace.TraceEvents {
		line := fmt.Sprint(e.Ph, " ", e.Name, " ", e.Pid, e.Tid, e.TS, e.Dur, e.Args)
		if e.ID != 0 {
			line += fmt.Sprint(" flow ", e.ID, " ", e.BP)
		}
		all = append(all, line)
	}
	return all
}

func TestOverlappingEventsGetTracksOfTheirOwn(t *testing.T) {
	assert.Equal(t, []string{
		"M process_name 1 0 0 0 map[name:GPU 0]",
		"M thread_name 1 1 0 0 map[name:queue 1]",
		"X matmul 1 1 0 40 map[group:layer1]",
		"M thread_name 1 2 0 0 map[name:queue 1]",
		"X relu 1 2 30 15 map[group:layer1]",
		"X matmul 1 1 50 20 map[group:layer1]",
		"M thread_name 1 3 0 0 map[name:queue 2]",
		"X softmax 1 3 60 5 map[]",
	}, lines(t, sample))
}

func TestStreamsAreThreadsAndWaitsAreFlows(t *testing.T) {
	kernel, copied := event("matmul", "", 1, 0, 40), event("copy", "", 1, 50, 60)
	kernel.Stream, kernel.Groups, kernel.Size = "prefill", [3]uint32{8, 2, 1}, [3]uint32{64, 1, 1}
	copied.Stream, copied.Bytes = "decode", 4096
	p := profile.Profile{Events: []profile.Event{kernel, copied}, Waits: []profile.Wait{{From: 0, To: 1}}}
	assert.Equal(t, []string{
		"M process_name 1 0 0 0 map[name:GPU 0]",
		"M thread_name 1 1 0 0 map[name:prefill]",
		"X matmul 1 1 0 40 map[queue:1 workgroup size:64x1x1 workgroups:8x2x1]",
		"M thread_name 1 2 0 0 map[name:decode]",
		"X copy 1 2 50 10 map[bytes:4096 queue:1]",
		"s wait 1 1 0 0 map[] flow 1 e",
		"f wait 1 2 50 0 map[] flow 1 e",
	}, lines(t, p))
	p.Waits[0].To = 2
	assert.ErrorIs(t, p.WriteTrace(io.Discard), hal.ErrOutOfRange)
}

// Searching all tracks for each event would take minutes.
func TestATraceTakesManyEventsThatOverlap(t *testing.T) {
	const count = 100_000
	var p profile.Profile
	for i := range int64(count) {
		p.Events = append(p.Events, profile.Event{Name: "call", Start: time.Unix(1, i), End: time.Unix(2, 0)})
	}
	var file bytes.Buffer
	require.NoError(t, p.WriteTrace(&file))
	assert.Equal(t, count, bytes.Count(file.Bytes(), []byte("thread_name")))
}
