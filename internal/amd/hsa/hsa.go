// Package hsa is the narrow view of an HSA runtime that the amdgpu driver
// needs. Subpackages rocr and native implement it.
//
// A gpu argument is an index into [Runtime.GPUs]. Errors match the sentinels of
// package hal, and what a runtime cannot do is a [hal.UnsupportedError].
// Everything is safe for concurrent use unless it says otherwise.
package hsa

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/aql"
)

// Runtime is one use of an HSA runtime.
type Runtime interface {
	// Info describes the runtime.
	Info() Info
	// GPUs lists the GPUs that ROCR_VISIBLE_DEVICES leaves, in its order.
	GPUs() []GPU
	// Describe says more of one of them. It is slower, and leaves zero what it cannot find out.
	Describe(gpu int) Description
	// OnFault sets the function that hears of memory faults and resets. It is
	// called on a thread of the runtime, must not block, and gets a gpu of -1
	// if the GPU is unknown. The process survives the fault.
	OnFault(func(gpu int, fault *hal.FaultError))

	// Allocate returns page-aligned memory that only its own GPU can access,
	// or no GPU if it is host memory, until [Memory.Grant].
	Allocate(Request) (Memory, error)
	// Available returns the bytes of a GPU's memory that can still be allocated.
	Available(gpu int) (int64, error)
	// Pin makes host memory accessible to gpus, perhaps at another address.
	Pin(host []byte, flags hal.MemoryFlags, gpus []int) (Memory, error)
	// Adopt wraps a range of memory that other code allocated from the same
	// runtime. Closing the result frees nothing.
	Adopt(address uint64, size int64) (Memory, error)
	// ImportDMABuf maps a whole dma-buf on gpus. The descriptor stays the caller's.
	ImportDMABuf(fd int, gpus []int) (Memory, error)
	// ImportIPC maps the memory behind a token of [Memory.ExportIPC] on gpus.
	ImportIPC(token []byte, gpus []int) (Memory, error)
	// Reserve sets aside addresses for pages of one GPU's memory that gpus can access.
	// The result is also a [hal.PageSharer].
	Reserve(gpu int, size int64, gpus []int) (hal.Reservation, error)
	// FlushHostWrites is [GPU.FlushHostWrites].
	FlushHostWrites(gpu int, word *uint32)
	// CopyDMA starts a copy on a DMA engine. A GPU has one for each direction, which
	// runs in order the copies of every use of the runtime in the process.
	CopyDMA(Copy) error

	// NewSignal creates a signal that every GPU can access. Only one that
	// interrupts may be given to Wait; the others are cheap.
	NewSignal(initial int64, interrupts bool) (Signal, error)
	// Wait blocks, using no CPU, until one of the conditions holds. It may
	// return early, so callers check and call again. Only the first signal may
	// be one that a GPU changes; the others change by [Signal.Store].
	Wait(conditions []Below) error
	// NewQueue creates an AQL queue whose scratch memory the runtime manages.
	NewQueue(QueueConfig) (Queue, error)
	// Load puts a validated code object into one GPU's memory, ready to run.
	Load(gpu int, image []byte) (Module, error)

	// Close ends this use of the runtime. All that it made has been closed.
	Close() error
}

// Info describes a runtime.
type Info struct {
	// Name includes the version, as in "ROCr 6.3.3".
	Name string
	// Missing holds those of CapUncached, CapPinHost, CapAdoptPointer,
	// CapDMABuf, CapIPC, CapVirtualMemory, CapReadOnlyPages, CapDMA, CapOrderedDMA
	// and CapConfinedFaults that the runtime lacks, each with what would provide it.
	Missing map[hal.Capability]string
	// PageSize is the least size of a page of a reservation.
	PageSize int64
	// GenericTargets and CodeObjectV6 say whether Load takes those.
	GenericTargets, CodeObjectV6 bool
	// SVM, SVMByDefault and XNACK describe shared virtual memory.
	SVM, SVMByDefault, XNACK bool
}

// GPU describes a GPU agent.
type GPU struct {
	// GPUInfo is complete but for Peers, whose bits here index [Runtime.GPUs].
	// Memory is the sum of the coarse-grained pools.
	hal.GPUInfo
	// Handle is the runtime's agent handle, and DriverID the kernel's gpu_id.
	// Either is zero if the runtime has none.
	Handle   uint64
	DriverID uint32
	// PCIDomain and PCILocation (bus<<8 | device<<3 | function) give the bus address.
	PCIDomain, PCILocation uint32
	// NUMANode is the nearest CPU's.
	NUMANode int
	// LDSBytes is the shared memory that one workgroup can have.
	LDSBytes uint32
	// HostVisible says that [FineDevice] memory can be allocated and mapped.
	HostVisible bool
	// UncachedNeed is empty if [UncachedDevice] memory can be allocated, and otherwise
	// says what would provide it.
	UncachedNeed string
	// CoarseHostAccess says that the host can address coarse-grained memory.
	CoarseHostAccess bool
	// Cooperative says that it has a queue for [QueueConfig.Cooperative].
	Cooperative bool
	// CooperativeTrapAborts says that the runtime ends the process if a kernel on that queue traps.
	CooperativeTrapAborts bool
	// NoHostAtomics says that the bus cannot carry the GPU's atomic operations to host memory.
	NoHostAtomics bool
	// HDPMemFlush and HDPRegFlush are the host addresses of the flush registers, or zero.
	HDPMemFlush, HDPRegFlush uint64
}

// Description is what a runtime can say of a GPU beyond what a driver needs.
type Description struct {
	hal.Hardware
	// Attributes holds those of an HSA agent that Hardware has no field for, in HSA's encodings.
	Attributes map[string]int64
}

// Pool is a kind of memory.
type Pool uint8

// The pools.
const (
	// CoarseDevice is a GPU's memory, coherent only at fences.
	CoarseDevice Pool = iota
	// FineDevice is a GPU's memory, coherent and mapped for the host.
	FineDevice
	// FineHost is coherent host memory.
	FineHost
	// KernargHost is coherent host memory that GPUs do not cache and may execute.
	// Kernel arguments need both: some packet processors fetch them as they do code.
	KernargHost
	// UncachedDevice is a GPU's memory, in which running kernels of all GPUs see each
	// other's writes. It is not mapped for the host.
	UncachedDevice
	// CoarseHost is host memory that GPUs may cache and execute. It is coherent only at fences.
	CoarseHost
	// KernargDevice is [CoarseDevice] memory that is mapped for the host, which should only
	// write it. It needs [GPU.CoarseHostAccess].
	KernargDevice
)

// Request asks for memory.
type Request struct {
	Pool Pool
	// GPU owns device memory. Host memory comes from the CPU nearest to it.
	GPU  int
	Size int64
	// Exclusive memory shares its kernel object with no other allocation, now
	// or later, so that it can be exported.
	Exclusive bool
}

// Memory is a range that a runtime allocated or imported. Its Bytes is nil
// unless the host may access it.
type Memory interface {
	hal.Buffer
	// GPU returns the owner of device memory, or -1 for host memory.
	GPU() int
	// Grant lets gpus access allocated memory, or adopted memory that came from
	// a pool, whose other users keep their access. It is called once at most.
	Grant(gpus []int) error
	// ExportDMABuf returns a new descriptor for exclusive memory, and the
	// memory's place in it.
	ExportDMABuf() (fd int, offset int64, err error)
	// ExportIPC returns a token by which other processes can open exclusive
	// memory until it is closed.
	ExportIPC() ([]byte, error)
}

// Copy asks for a copy between host memory and a GPU's.
type Copy struct {
	GPU            int
	Target, Source uint64
	Size           int64
	// The engine waits until After, unless that is nil, is zero. It subtracts one from
	// Done when the copy has ended.
	After, Done Signal
	// OnError, unless nil, hears of a failure after which the engine goes on. It must not block.
	// Hardware has no such failure: there the engine stops, and [Runtime.OnFault] says why.
	OnError func(*hal.FaultError)
}

// Signal is a 64-bit value that GPUs and the host both change and wait for.
type Signal interface {
	// Cell returns the signal's memory. Its address is the signal's handle.
	Cell() *aql.Signal
	// Store sets the value and wakes waiters.
	Store(value int64)
	// Times returns when the packet that last completed the signal ran on gpu.
	// All of a GPU's times come from one [Clock].
	Times(gpu int) (hal.Interval, error)
	// Close destroys the signal. No packet refers to it.
	Close() error
}

// Below holds while Signal's value is less than Value.
type Below struct {
	Signal Signal
	Value  int64
}

// QueueConfig asks for a queue.
type QueueConfig struct {
	hal.QueueConfig
	// Packets is the ring's length, a power of two.
	Packets int
	// OnError hears why the queue stopped. It is called on a thread of the
	// runtime and must not block. The fault of a Dedicated queue is Confined if
	// the GPU's other queues are unharmed, and closing this one ends all of it.
	OnError func(*hal.FaultError)
	// Progress is the signal by which [ScratchAccount.Promise] says when kernels
	// have ended. Without it, the queue's scratch is never taken to be idle.
	Progress *aql.Signal
	// Reclaim, unless nil, frees the caller's cached memory when scratch needs it.
	Reclaim func()
	// Cooperative asks for a use of the GPU's one queue whose workgroups may wait for each other,
	// with default settings. No other such queue runs at the same time, in any process.
	//
	// Others in the process may be using it. So its ring may have any length, its indices any
	// value, and a writer claims slots by [aql.Queue.Claim]. Only the last Close stops its kernels.
	// ROCr keeps its errors to itself, and by default ends the process for one.
	Cooperative bool
}

// NeedCooperative is what provides [GPU.Cooperative].
const NeedCooperative = "a kernel driver and firmware that schedule cooperative queues (num_gws in the KFD topology)"

// Queue is an AQL queue. One goroutine at a time writes to it.
//
// Its packets always record their times in their signals: firmware keeps a copy of the
// descriptor, and need not notice if a queue that has run asks for that later.
type Queue interface {
	// Ring returns the packets, all invalid at first. Kernels on the queue's
	// GPU can write to them at the same address.
	Ring() []aql.Packet
	// Descriptor returns the queue's indices, both zero at first.
	Descriptor() *aql.Queue
	// Doorbell announces the packets up to and including index. On an
	// ordinary queue it is one store, with no call into C.
	Doorbell(index uint64)
	// Scratch returns the account that must be told of each dispatch with scratch,
	// if the queue has a [QueueConfig.Progress].
	Scratch() *ScratchAccount
	// Close destroys the queue and stops its kernels, even endless ones.
	Close() error
}

// DirectQueue is a [Queue] whose doorbell a caller may ring by itself, which saves a call.
type DirectQueue interface {
	// DoorbellRegister returns what Doorbell stores its index to, or nil if it does more than that.
	DoorbellRegister() *uint64
}

// Module is a code object on one GPU.
type Module interface {
	// Kernel returns the address of a kernel's descriptor, by its symbol,
	// which ends in ".kd".
	Kernel(symbol string) (uint64, error)
	// Variable returns the address and size of a global variable.
	Variable(symbol string) (address uint64, size int64, err error)
	// Close unloads the code. No packet refers to it.
	Close() error
}
