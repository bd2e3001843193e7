package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/device/profile"
)

func TestTheSummaryMergesTheEventsOfARow(t *testing.T) {
	after := func(d time.Duration) time.Time { return time.Time{}.Add(d) }
	tr := trace{file: "t.json", profile: profile.Profile{
		Events: []profile.Event{
			{Name: "copy", Stream: "a", Bytes: 100, End: after(1)},
			{Name: "copy", Stream: "b", Bytes: 28, End: after(3)},
			{Name: "add", Stream: "b", Groups: [3]uint32{4, 2, 1}, Size: [3]uint32{64, 1, 1}, End: after(10)},
			{Name: "add", Stream: "b", Groups: [3]uint32{8, 2, 1}, Size: [3]uint32{64, 1, 1}, End: after(20)},
		},
		Waits: []profile.Wait{{From: 0, To: 2}},
	}}
	var out strings.Builder
	require.NoError(t, tr.summarize(&out))
	assert.Equal(t, `
The trace is in t.json.
NAME  GROUP  COUNT  TOTAL  MEAN  MIN   MAX   STREAM   WORKGROUPS  SIZE    BYTES  WAITS
add   -      2      30ns   15ns  10ns  20ns  b        various     64x1x1  -      1
copy  -      2      4ns    2ns   1ns   3ns   various  -           -       128    -
`, out.String())
}
