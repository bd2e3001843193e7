package profile_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device/profile"
)

func event(name, group string, queue, start, end int) profile.Event {
	at := func(microseconds int) time.Time { return time.UnixMicro(int64(1000 + microseconds)) }
	return profile.Event{Name: name, Group: group, Kind: "dispatch", Queue: queue, Start: at(start), End: at(end)}
}

var sample = profile.Profile{Events: []profile.Event{
	event("matmul", "layer1", 1, 0, 40),
	event("relu", "layer1", 1, 30, 45),
	event("matmul", "layer1", 1, 50, 70),
	event("softmax", "", 2, 60, 65),
}}

func ExampleProfile_WriteSummary() {
	// A device's StopProfile returns such a profile.
	if err := sample.WriteSummary(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// NAME     GROUP   COUNT  TOTAL  MEAN  MIN   MAX
	// matmul   layer1  2      60µs   30µs  20µs  40µs
	// relu     layer1  1      15µs   15µs  15µs  15µs
	// softmax  -       1      5µs    5µs   5µs   5µs
}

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
