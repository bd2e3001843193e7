package cts_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/cts"
)

var mixedReport = cts.Report{URI: "toy://?a=1&b=2", Device: "a toy", Virtual: true, Seed: 7, Results: []cts.Result{
	{Name: "queue/signal", Status: cts.Pass, Duration: 1500 * time.Millisecond, Messages: []string{"a note"}},
	{Name: "list/empty", Status: cts.Fail, Duration: time.Millisecond, Messages: []string{"got <1>\x00", "more"}},
	{Name: "share/dma-buf", Status: cts.Skip, Missing: "dma-buf"},
}}

func TestJSON(t *testing.T) {
	var out strings.Builder
	require.NoError(t, mixedReport.WriteJSON(&out))
	assert.JSONEq(t, `{
		"passed": 1, "failed": 1, "skipped": 1, "uri": "toy://?a=1&b=2", "device": "a toy", "virtual": true, "seed": 7,
		"results": [
			{"name": "queue/signal", "status": "pass", "duration_ns": 1500000000, "messages": ["a note"]},
			{"name": "list/empty", "status": "fail", "duration_ns": 1000000, "messages": ["got <1>\u0000", "more"]},
			{"name": "share/dma-buf", "status": "skip", "duration_ns": 0, "missing": "dma-buf"}
		]}`, out.String())
}

func TestJUnit(t *testing.T) {
	var out strings.Builder
	require.NoError(t, mixedReport.WriteJUnit(&out))
	assert.Equal(t, `<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="toy://?a=1&amp;b=2" tests="3" failures="1" errors="0" skipped="1" time="1.501">
    <testcase classname="cts.queue" name="queue/signal" time="1.500">
      <system-out>a note</system-out>
    </testcase>
    <testcase classname="cts.list" name="list/empty" time="0.001">
      <failure message="got &lt;1&gt;�">got &lt;1&gt;�&#xA;more</failure>
    </testcase>
    <testcase classname="cts.share" name="share/dma-buf" time="0.000">
      <skipped message="the device lacks dma-buf"></skipped>
    </testcase>
  </testsuite>
</testsuites>
`, out.String())
}
