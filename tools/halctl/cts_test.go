package main

import (
	"encoding/xml"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/cts"
)

func TestCTSListsWithoutADevice(t *testing.T) {
	want := cts.Cases(cts.Config{})
	assert.Equal(t, strings.Join(want, "\n")+"\n", halctl(t, "-d", "locked", "cts", "--list").ok(t))
	assert.Equal(t, want, decode[struct{ Cases []string }](t, halctl(t, "cts", "--list", "--json").ok(t)).Cases)
}

func firstCase() (name, pattern string) {
	name = cts.Cases(cts.Config{})[0]
	return name, "^" + regexp.QuoteMeta(name) + "$"
}

func TestCTSReports(t *testing.T) {
	name, pattern := firstCase()
	junit := filepath.Join(t.TempDir(), "junit.xml")
	got := halctl(t, "-d", "local", "cts", "--run", pattern, "--json", "--junit", junit)
	assert.Equal(t, 1, decode[cts.Report](t, got.ok(t)).Count(cts.Pass))
	assert.Contains(t, got.stderr, "1/1] PASS  "+name)
	require.NoError(t, xml.Unmarshal(readFile(t, junit), new(struct{})))
	assert.Contains(t, string(readFile(t, junit)), "<testcase")
}

func TestCTSFailsACaseThatRunsOutOfTime(t *testing.T) {
	name, pattern := firstCase()
	junit := filepath.Join(t.TempDir(), "junit.xml")
	got := halctl(t, "-d", "local", "cts", "--run", pattern, "--timeout", "1ns", "--junit", junit)
	got.fails(t, exitFailure, "1 case failed:\n  "+name)
	assert.Contains(t, got.stdout, "FAIL  "+name)
	assert.Contains(t, string(readFile(t, junit)), "<failure")
}

func TestCTSSharesMemoryWithASecondProcess(t *testing.T) {
	got := halctl(t, "-d", virtual, "cts", "--run", "(?i)ipc", "--json")
	assert.Positive(t, decode[cts.Report](t, got.ok(t)).Count(cts.Pass))
	assert.NotContains(t, got.stdout, "no peer process")
}

func TestCTSStopsAtTheFirstFailureIfAsked(t *testing.T) {
	got := halctl(t, "-d", "shaky://no-queue", "cts", "--fail-fast", "--json")
	got.fails(t, exitFailure, "1 case failed")
	assert.Len(t, decode[cts.Report](t, got.stdout).Results, 1)
}
