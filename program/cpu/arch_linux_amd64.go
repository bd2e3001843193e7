package cpu

import (
	"debug/elf"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	format  = "embedded-elf-x86_64"
	machine = elf.EM_X86_64
)

const eax, ebx, ecx, edx = 0, 1, 2, 3

var (
	ecx1        = register(1, 0, ecx)
	edx1        = register(1, 0, edx)
	ebx7        = register(7, 0, ebx)
	ecx7        = register(7, 0, ecx)
	edx7        = register(7, 0, edx)
	eax71       = register(7, 1, eax)
	edx71       = register(7, 1, edx)
	ecxExtended = register(0x8000_0001, 0, ecx)
)

// The sets of registers that the system must save, as bits of XCR0.
const (
	stateAVX    = 0b110
	stateAVX512 = stateAVX | 0b111<<5
	stateAMX    = 0b11 << 17
	stateAPX    = 1 << 19
)

// feature is a set of instructions. flag is its bit in IREE's first processor word, if any.
type feature struct {
	register func() uint32
	bit      uint8
	state    uint32
	flag     uint64
}

// features holds those that LLVM may use unasked, and those of IREE's
// schemas/cpu_feature_bits.inl. The lack of another, such as "aes", does no harm.
var features = map[string]feature{
	"sse":    {edx1, 25, 0, 0},
	"sse2":   {edx1, 26, 0, 0},
	"sse3":   {ecx1, 0, 0, 1 << 0},
	"ssse3":  {ecx1, 9, 0, 1 << 1},
	"sse4.1": {ecx1, 19, 0, 1 << 2},
	"sse4.2": {ecx1, 20, 0, 1 << 3},
	"sse4a":  {ecxExtended, 6, 0, 1 << 4},

	"bmi":    {ebx7, 3, 0, 0},
	"bmi2":   {ebx7, 8, 0, 0},
	"gfni":   {ecx7, 8, 0, 0},
	"lzcnt":  {ecxExtended, 5, 0, 0},
	"movbe":  {ecx1, 22, 0, 0},
	"popcnt": {ecx1, 23, 0, 0},
	"tbm":    {ecxExtended, 21, 0, 0},
	"egpr":   {edx71, 21, stateAPX, 0},

	"avx":          {ecx1, 28, stateAVX, 1 << 10},
	"fma":          {ecx1, 12, stateAVX, 1 << 11},
	"fma4":         {ecxExtended, 16, stateAVX, 1 << 12},
	"xop":          {ecxExtended, 11, stateAVX, 1 << 13},
	"f16c":         {ecx1, 29, stateAVX, 1 << 14},
	"avx2":         {ebx7, 5, stateAVX, 1 << 15},
	"avxifma":      {eax71, 23, stateAVX, 0},
	"avxneconvert": {edx71, 5, stateAVX, 0},
	"avxvnni":      {eax71, 4, stateAVX, 0},
	"avxvnniint8":  {edx71, 4, stateAVX, 0},
	"avxvnniint16": {edx71, 10, stateAVX, 0},

	"avx512f":         {ebx7, 16, stateAVX512, 1 << 20},
	"avx512cd":        {ebx7, 28, stateAVX512, 1 << 21},
	"avx512vl":        {ebx7, 31, stateAVX512, 1 << 22},
	"avx512dq":        {ebx7, 17, stateAVX512, 1 << 23},
	"avx512bw":        {ebx7, 30, stateAVX512, 1 << 24},
	"avx512ifma":      {ebx7, 21, stateAVX512, 1 << 25},
	"avx512vbmi":      {ecx7, 1, stateAVX512, 1 << 26},
	"avx512vpopcntdq": {ecx7, 14, stateAVX512, 1 << 27},
	"avx512vnni":      {ecx7, 11, stateAVX512, 1 << 28},
	"avx512vbmi2":     {ecx7, 6, stateAVX512, 1 << 29},
	"avx512bitalg":    {ecx7, 12, stateAVX512, 1 << 30},
	"avx512bf16":      {eax71, 5, stateAVX512, 1 << 31},
	"avx512fp16":      {edx7, 23, stateAVX512, 1 << 32},

	"amx-tile": {edx7, 24, stateAMX, 1 << 50},
	"amx-int8": {edx7, 25, stateAMX, 1 << 51},
	"amx-bf16": {edx7, 22, stateAMX, 1 << 52},
}

func (f feature) present() bool {
	const osxsave = 1 << 27 // XCR0 can be read
	if f.state != 0 && (ecx1()&osxsave == 0 || xcr0()&f.state != f.state) {
		return false
	}
	return f.register()>>f.bit&1 != 0
}

// enable reports whether the process may use f. Linux grants AMX only on request.
func (f feature) enable() bool {
	if f.state != stateAMX {
		return true
	}
	const requestPermission, tileData = 0x1023, 18 // ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA
	_, _, errno := unix.RawSyscall(unix.SYS_ARCH_PRCTL, requestPermission, tileData, 0)
	return errno == 0
}

// register returns a reader of one word of CPUID's result. It asks only once,
// since a virtual machine traps the instruction.
func register(leaf, subleaf uint32, index int) func() uint32 {
	return sync.OnceValue(func() uint32 {
		// The first leaf of each range gives its last. Past that, CPUID returns another leaf.
		const extended = 0x8000_0000
		if leaf > cpuid(leaf&extended, 0)[eax] {
			return 0
		}
		return cpuid(leaf, subleaf)[index]
	})
}

func cpuid(leaf, subleaf uint32) [4]uint32

func xcr0() uint32

// syncInstructions has nothing to do, since x86 keeps its caches coherent.
func syncInstructions([]byte) {}
