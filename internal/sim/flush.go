package sim

// A flush of the CPU's writes to VRAM is a plain store and a load, which a machine cannot see.

// ExpectFlushes holds the process to flushing what it writes to VRAM before a kernel reads it.
// From then on, it must tell the machine of each flush. A lenient machine asks for none.
func (m *Machine) ExpectFlushes() { m.processors.ExpectFlushes() }

// Flushed says that the process has flushed its writes to the VRAM of the GPU that the kernel
// knows by gpuID.
func (m *Machine) Flushed(gpuID uint32) { m.processors.Flushed(gpuID) }

// ReadBack says that the process has written to an address, and read that back. A read cannot pass
// writes to the same device, so if the address is in a GPU's VRAM, that flushes this GPU alone.
func (m *Machine) ReadBack(addr uint64) {
	for _, g := range m.gpus {
		if mapping := g.Space.Find(addr); mapping != nil && mapping.Memory.BehindBAR() == g.id {
			m.Flushed(g.id)
		}
	}
}
