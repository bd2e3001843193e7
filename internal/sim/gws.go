package sim

import (
	"syscall"

	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/sim/isa"
)

// gwsResources is the topology's num_gws. Linux reports them also for the chips that have no
// such unit, where a queue that asks for it only gets the GPU to itself among such queues.
func (g *gpu) gwsResources() int {
	if g.config.NoGWS {
		return 0
	}
	return isa.GWSResources
}

// allocQueueGWS gives the whole unit to one of the GPU's queues, or takes it back.
func (m *Machine) allocQueueGWS(args *kfd.AllocQueueGWSArgs) error {
	q, err := m.queue(args.QueueID)
	if err != nil {
		return err
	}
	owned, wanted := false, args.Count != 0
	for _, other := range m.queues {
		owned = owned || other.gpu == q.gpu && other.OwnsGWS()
	}
	switch {
	case q.gpu.gwsResources() == 0:
		return refuse(syscall.ENODEV, "the GPU's firmware does not schedule queues with GWS")
	case wanted && owned:
		return refuse(syscall.EBUSY, "a process may have one queue with GWS on a GPU")
	case !wanted && !owned:
		return refuse(syscall.EINVAL, "no queue has the GWS")
	}
	q.SetGWS(wanted)
	args.First = 0
	return nil
}
