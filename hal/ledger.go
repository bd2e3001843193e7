package hal

import "iter"

// LedgerKeeper is a [Device] with [CapLedger].
type LedgerKeeper interface {
	// Ledger returns the counts so far. They include all work that the caller has seen end.
	Ledger() Ledger
}

// Ledger counts what costs time on a GPU, for all the GPUs of a machine. None of it is a
// time. To count a piece of work, read the ledger before and after it, and use [Ledger.Sub].
type Ledger struct {
	// Simulated is set if a virtual GPU kept the ledger. Without one only BusReads is counted.
	Simulated bool `json:"simulated"`

	// The packets of compute queues: kernel launches, waits for signals or for earlier
	// packets, and the rest, such as cache commands.
	DispatchPackets int64 `json:"dispatch_packets"`
	BarrierPackets  int64 `json:"barrier_packets"`
	OtherPackets    int64 `json:"other_packets"`
	// DMAPackets is the commands of DMA queues, without padding. One copy takes several.
	DMAPackets int64 `json:"dma_packets"`

	// The fences of compute packets, which have up to two: an acquire and a release.
	AgentFences  int64 `json:"agent_fences"`
	SystemFences int64 `json:"system_fences"`
	// BarrierBits is the packets that wait for all earlier ones of their queue.
	BarrierBits int64 `json:"barrier_bits"`

	// The blocks of kernel arguments, and their bytes, by where they lie: in the GPU's own
	// memory, across the bus in memory that the GPU may cache, or in memory that it may not.
	VRAMArguments         int64 `json:"vram_arguments"`
	VRAMArgumentBytes     int64 `json:"vram_argument_bytes"`
	CachedArguments       int64 `json:"cached_arguments"`
	CachedArgumentBytes   int64 `json:"cached_argument_bytes"`
	UncachedArguments     int64 `json:"uncached_arguments"`
	UncachedArgumentBytes int64 `json:"uncached_argument_bytes"`

	// Signals is the completion signals that packets gave, and Interrupts those that told the host.
	Signals    int64 `json:"signals"`
	Interrupts int64 `json:"interrupts"`
	// Doorbells is those that a queue needed to go on. All that are rung while it still has
	// packets to start count as one, so this depends on timing.
	Doorbells int64 `json:"doorbells"`
	// Ioctls is the calls into the kernel driver, apart from EventIoctls: those that sleep on an
	// event, or set or reset one. How often the host sleeps depends on timing.
	Ioctls      int64 `json:"ioctls"`
	EventIoctls int64 `json:"event_ioctls"`

	// The bytes that kernels and DMA engines read and wrote across the bus, in the memory of the
	// host or of another GPU. A kernel counts each byte once, and its arguments not at all.
	KernelBytesRead    int64 `json:"kernel_bytes_read"`
	KernelBytesWritten int64 `json:"kernel_bytes_written"`
	DMABytesRead       int64 `json:"dma_bytes_read"`
	DMABytesWritten    int64 `json:"dma_bytes_written"`
	// BusReads is the driver's own reads across the bus, each of which stalls the CPU for a round trip.
	BusReads int64 `json:"bus_reads"`

	// The hardware queues that exist now.
	ComputeQueues int64 `json:"compute_queues"`
	DMAQueues     int64 `json:"dma_queues"`
}

// Sub returns what l has counted since an earlier reading. The numbers of queues stay l's.
func (l Ledger) Sub(earlier Ledger) Ledger {
	earlier.ComputeQueues, earlier.DMAQueues = 0, 0
	before := earlier.counts()
	for i, c := range l.counts() {
		*c.value -= *before[i].value
	}
	return l
}

// All yields each count that was taken, with its name in JSON.
func (l Ledger) All() iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		for _, c := range l.counts() {
			if (l.Simulated || c.value == &l.BusReads) && !yield(c.name, *c.value) {
				return
			}
		}
	}
}

type ledgerCount struct {
	name  string
	value *int64
}

func (l *Ledger) counts() []ledgerCount {
	return []ledgerCount{
		{"dispatch_packets", &l.DispatchPackets},
		{"barrier_packets", &l.BarrierPackets},
		{"other_packets", &l.OtherPackets},
		{"dma_packets", &l.DMAPackets},
		{"agent_fences", &l.AgentFences},
		{"system_fences", &l.SystemFences},
		{"barrier_bits", &l.BarrierBits},
		{"vram_arguments", &l.VRAMArguments},
		{"vram_argument_bytes", &l.VRAMArgumentBytes},
		{"cached_arguments", &l.CachedArguments},
		{"cached_argument_bytes", &l.CachedArgumentBytes},
		{"uncached_arguments", &l.UncachedArguments},
		{"uncached_argument_bytes", &l.UncachedArgumentBytes},
		{"signals", &l.Signals},
		{"interrupts", &l.Interrupts},
		{"doorbells", &l.Doorbells},
		{"ioctls", &l.Ioctls},
		{"event_ioctls", &l.EventIoctls},
		{"kernel_bytes_read", &l.KernelBytesRead},
		{"kernel_bytes_written", &l.KernelBytesWritten},
		{"dma_bytes_read", &l.DMABytesRead},
		{"dma_bytes_written", &l.DMABytesWritten},
		{"bus_reads", &l.BusReads},
		{"compute_queues", &l.ComputeQueues},
		{"dma_queues", &l.DMAQueues},
	}
}
