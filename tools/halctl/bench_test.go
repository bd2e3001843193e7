package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBenchInJSON(t *testing.T) {
	report := decode[struct {
		Results []struct {
			Name     string
			NS       float64
			Verified bool
		}
	}](t, halctl(t, "-d", "local", "bench", "--json", "--time", "0", "--size", "64KiB").ok(t))
	var names []string
	for _, r := range report.Results {
		names = append(names, r.Name)
		assert.Positive(t, r.NS, r.Name)
		assert.True(t, r.Verified, r.Name)
	}
	assert.Equal(t, []string{
		"dispatch", "roundtrip", "replay", "replay_table", "cross_queue", "timestamp", "alloc", "alloca", "startup",
		"copy_h2d", "copy_d2h", "copy_d2d", "fill",
	}, names)
}

func TestBenchSkipsARowThatTheDeviceCannotRun(t *testing.T) {
	got := halctl(t, "-d", "shaky://no-stamps", "bench", "--run", "timestamp|alloca", "--time", "0").ok(t)
	assert.Regexp(t, `RESULTS\nalloca .*\n\nThe row timestamp was skipped: .* stamps\.\n$`, got)
}

func TestBenchSaysWhatItCouldNotVerify(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "trace.json")
	got := halctl(t, "-d", virtual+"?exec=off", "bench", "--run", "round|start|fill", "--time", "0", "--size", "4096", "--trace", trace)
	assert.Regexp(t, `roundtrip .* not verified\nstartup .* not verified\nfill .* GB/s +finished +verified\n`, got.ok(t))
	assert.Contains(t, got.stdout, "Results were NOT verified")
	assert.Regexp(t, `(?m)^add +- +\d+ `, got.stderr)
	assert.FileExists(t, trace)
}
