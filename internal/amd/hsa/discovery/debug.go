package discovery

import (
	"slices"

	"github.com/gohal/gohal/internal/amd/kfd"
)

// Debuggable reports whether ROCr is sure to use the kernel's debugging interface. That takes
// version 1.13, and firmware that supports it on every node but the CPUs, whether visible or not.
func (m *Machine) Debuggable() bool {
	lacksFirmware := func(g GPU) bool { return g.Capability&kfd.CapDebugFirmware == 0 }
	return m.Interface.Minor >= 13 && m.others == 0 &&
		!slices.ContainsFunc(slices.Concat(m.GPUs, m.Hidden, m.Unusable), lacksFirmware)
}
