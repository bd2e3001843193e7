package sim

import (
	"maps"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"github.com/gohal/gohal/internal/amd/kfd"
)

// debugTrap serves as much of the debugger's interface as ROCr needs to dump a GPU core. Such a
// core names the GPUs and the queues, and holds nothing else.
func (m *Machine) debugTrap(args *kfd.DebugTrapArgs) error {
	if int(args.PID) != os.Getpid() {
		return refuse(syscall.ESRCH, "the virtual machine has no process %d", args.PID)
	}
	switch args.Operation {
	case kfd.DebugEnable:
		var info kfd.RuntimeInfo
		if m.runtimeEnabled.Load() {
			info.State = kfd.RuntimeEnabled
		}
		return copyOut(args.Buffer, args.Count, &info)
	case kfd.DebugSuspendQueues, kfd.DebugDisable:
		return nil // Linux stops the queues between these to save their waves, which no core here holds.
	case kfd.DebugQueueSnapshot:
		var queues []kfd.QueueSnapshot
		for _, id := range slices.Sorted(maps.Keys(m.queues)) {
			q := m.queues[id]
			queues = append(queues, kfd.QueueSnapshot{QueueID: id, GPUID: q.gpu.id, RingBase: q.ring.Addr, RingSize: uint32(len(q.ring.Data))})
		}
		return snapshot(args, queues)
	case kfd.DebugDeviceSnapshot:
		var devices []kfd.DeviceSnapshot
		for _, g := range m.gpus {
			devices = append(devices, kfd.DeviceSnapshot{GPUID: g.id, TargetVersion: g.chip.Version.KFD()})
		}
		return snapshot(args, devices)
	}
	return refuse(syscall.EINVAL, "the virtual GPU has no debugger operation %d", args.Operation)
}

// snapshot gives the caller the entries that it has room for, and counts them all.
func snapshot[T kfd.QueueSnapshot | kfd.DeviceSnapshot](args *kfd.DebugTrapArgs, entries []T) error {
	room, stride := int(args.Count), uint64(args.EntrySize)
	args.Count, args.EntrySize = uint32(len(entries)), min(args.EntrySize, uint32(unsafe.Sizeof(entries[0])))
	for i := range min(room, len(entries)) {
		if err := copyOut(args.Buffer+uint64(i)*stride, args.EntrySize, &entries[i]); err != nil {
			return err
		}
	}
	return nil
}
