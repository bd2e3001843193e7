package rig

import (
	"slices"
	"testing"

	_ "github.com/gohal/gohal/driver/vgpu" // for the platforms' URIs
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// Platform is a virtual GPU under a runtime.
type Platform struct {
	// Runtime is "native" or a version of ROCr.
	Runtime string
	Target  string
}

// Platforms covers every runtime, and with long checks on, every instruction set.
var Platforms = []Platform{
	{"native", "gfx942"}, {"native", "gfx1100"}, {testenv.ROCr6, "gfx942"}, {testenv.ROCr5, "gfx90a"},
}

func init() {
	switch {
	case testenv.Full():
		Platforms = append(Platforms, Platform{testenv.ROCr7, "gfx942"}, Platform{testenv.ROCr7, "gfx950"},
			Platform{"native", "gfx1030"}, Platform{"native", "gfx1151"}, Platform{testenv.ROCr6, "gfx1201"})
	case testenv.Race: // It is slow, and cannot see into ROCr, so one release of that will do.
		Platforms = slices.DeleteFunc(Platforms, func(p Platform) bool { return p.Runtime == testenv.ROCr5 })
	}
}

// String names the platform's subtests.
func (p Platform) String() string { return p.Runtime + "," + p.Target }

// ROCr reports whether the runtime is AMD's.
func (p Platform) ROCr() bool { return p.Runtime != "native" }

// URI returns the platform's URI with more options, such as "gpus=2&check=on".
func (p Platform) URI(options string) string {
	uri := "vgpu://" + p.Target + "?runtime=native"
	if p.ROCr() {
		uri = "vgpu://" + p.Target + "?runtime=rocr"
	}
	if options != "" {
		uri += "&" + options
	}
	return uri
}

// OnPlatforms runs test on each of [Platforms].
func OnPlatforms(t *testing.T, test func(*testing.T, Platform)) {
	t.Helper()
	On(t, Platforms, test)
}

// On runs test on each platform, and under ROCr in a process of its own.
func On(t *testing.T, platforms []Platform, test func(*testing.T, Platform)) {
	t.Helper()
	for _, p := range platforms {
		t.Run(p.String(), func(t *testing.T) {
			if !p.ROCr() || testenv.InSubprocess(t, "GOHAL_HSA_LIBRARY="+testenv.ROCr(t, p.Runtime).Library) {
				test(t, p)
			}
		})
	}
}

// Run runs test on each platform, with a device that has the options of a URI.
func Run(t *testing.T, options string, test func(*Rig)) {
	t.Helper()
	OnPlatforms(t, func(t *testing.T, p Platform) { test(Open(t, p.URI(options))) })
}
