package rocr

import (
	"bytes"
	"cmp"
	"os"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa/discovery"
	"github.com/gohal/gohal/internal/amd/kfd"
)

// timelineFunction is the function of libdrm by which ROCr makes a timeline.
var timelineFunction = "drmSyncobjCreate"

// avoidTimelineHang withdraws virtual memory where it could hang. Releases after ROCm 7.2 have the
// kernel signal a timeline when a page table has changed, and wait for that with no limit. A kernel
// whose DRM interface is older than 3.64 ignores the request. No attribute tells of the wait, so
// we look for the function's name in ROCr's file.
func (s *session) avoidTimelineHang(gpus []discovery.GPU) {
	if len(gpus) == 0 || signalsTimelines(s.sys, gpus[0].RenderMinor) {
		return
	}
	if code, err := os.ReadFile(s.lib.Path()); err == nil && bytes.Contains(code, []byte(timelineFunction+"\x00")) {
		missing := s.info.Missing
		missing[hal.CapVirtualMemory] = cmp.Or(missing[hal.CapVirtualMemory], "DRM interface 3.64 (Linux 6.16) or later, or runtime=native")
	}
}

func signalsTimelines(sys kfd.System, renderMinor uint32) bool {
	fd, err := sys.Open(kfd.RenderPath(renderMinor))
	if err != nil {
		return false
	}
	defer func() { _ = sys.CloseFD(fd) }() // nothing was written
	var v kfd.DRMVersionArgs
	return kfd.Call(sys, fd, &v) == nil && (v.Major > 3 || v.Minor >= 64)
}
