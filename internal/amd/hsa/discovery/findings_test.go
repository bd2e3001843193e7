//go:build linux

package discovery_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
)

func TestNotesThatATrapMayDumpACore(t *testing.T) {
	const limits = `Limit                     Soft Limit           Hard Limit           Units
Max stack size            8388608              unlimited            bytes
Max core file size        %-20s unlimited            bytes
Max resident set          unlimited            unlimited            bytes`
	with := func(limit string) *discovery.Machine {
		return survey(t, newHost(t, gpus("gfx942"), map[string]string{"proc/self/limits": fmt.Sprintf(limits, limit)}), nil)
	}
	for _, limit := range []string{"unlimited", "4096"} {
		f := requireFinding(t, with(limit), "core dumps")
		assert.Equal(t, hal.SeverityNote, f.Severity)
		assert.Contains(t, f.Detail, "bytes: "+limit+")")
		assert.Contains(t, f.Remedy, "ulimit -c 0")
	}
	assert.False(t, slices.ContainsFunc(with("0").Findings(), func(f hal.Finding) bool { return f.Subject == "core dumps" }))
}
