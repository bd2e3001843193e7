package sim

import (
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
)

// firstMinor holds the ioctls that an older interface lacks. Such a Linux does take GEMVA, but loses
// the mapping when it next moves the buffer, so the virtual GPU refuses that too.
var firstMinor = map[kfd.Request]uint32{
	kfd.SVM:             kfd.MinorSVM,
	kfd.SetXNACKMode:    kfd.MinorSVM,
	kfd.AvailableMemory: kfd.MinorAvailableMemory,
	kfd.ExportDMABuf:    kfd.MinorExportDMABuf,
	kfd.RuntimeEnable:   kfd.MinorDebugger,
	kfd.DebugTrap:       kfd.MinorDebugger,
	kfd.GEMVA:           kfd.MinorGEMVA,
}

// checkVersion refuses an ioctl that is newer than the machine's interface.
func (m *Machine) checkVersion(req kfd.Request) error {
	if first := firstMinor[req.Canonical()]; m.config.InterfaceMinor < first {
		return refuse(syscall.EINVAL, "%s needs interface 1.%d, and this is 1.%d", req, first, m.config.InterfaceMinor)
	}
	return nil
}

func (m *Machine) getVersion(args *kfd.GetVersionArgs) error {
	args.Major, args.Minor = 1, m.config.InterfaceMinor
	return nil
}

// drmVersion answers as Linux 6.12 does, but gives no names.
func (*Machine) drmVersion(_ *gpu, args *kfd.DRMVersionArgs) error {
	*args = kfd.DRMVersionArgs{Major: 3, Minor: 61}
	return nil
}

// waitEvents hides the events' ages from the wait if the interface is too old to know of them.
func (m *Machine) waitEvents(_ *gpu, args *kfd.WaitEventsArgs) error {
	if m.config.InterfaceMinor < kfd.MinorEventAge {
		records, _ := userSlice[kfd.EventData](args.Events, args.Count) // the wait reports a bad array
		for i := range records {
			*records[i].Age() = 0
		}
	}
	return m.events.wait(args)
}
