package cpu

import (
	"debug/elf"

	"golang.org/x/sys/unix"
)

const (
	format  = "embedded-elf-arm_64"
	machine = elf.EM_AARCH64
)

// The entries of the auxiliary vector in which Linux lists features.
const hwcap, hwcap2 = 16, 26

// feature is a set of instructions. flag is its bit in IREE's first processor word, if any.
type feature struct {
	entry uintptr
	bit   uint8
	flag  uint64
}

// features holds those that LLVM may use unasked, and those of IREE's
// schemas/cpu_feature_bits.inl. The lack of another, such as "aes", does no harm.
var features = map[string]feature{
	"fp-armv8": {hwcap, 0, 1 << 0},
	"neon":     {hwcap, 1, 0},
	"lse":      {hwcap, 8, 1 << 1},
	"rdm":      {hwcap, 12, 0},
	"sha3":     {hwcap, 17, 0},
	"cssc":     {hwcap2, 34, 0},
	"mops":     {hwcap2, 43, 0},

	"fullfp16": {hwcap, 10, 1 << 10},
	"fp16fml":  {hwcap, 23, 1 << 11},
	"dotprod":  {hwcap, 20, 1 << 12},
	"i8mm":     {hwcap2, 13, 1 << 13},
	"bf16":     {hwcap2, 14, 1 << 14},

	"sve":          {hwcap, 22, 1 << 20},
	"sve2":         {hwcap2, 1, 1 << 21},
	"sve2p1":       {hwcap2, 36, 1 << 22},
	"sve2-bitperm": {hwcap2, 4, 1 << 23},
	"f32mm":        {hwcap2, 10, 1 << 24},
	"f64mm":        {hwcap2, 11, 1 << 25},

	"sme":        {hwcap2, 23, 1 << 30},
	"sme2":       {hwcap2, 37, 1 << 31},
	"sme2p1":     {hwcap2, 38, 1 << 32},
	"sme-f16f16": {hwcap2, 42, 1 << 33},
	"sme-f64f64": {hwcap2, 25, 1 << 34},
	"sme-i16i64": {hwcap2, 24, 1 << 35},
}

func (f feature) present() bool {
	entries, _ := unix.Auxv() // Without the vector, nothing is present.
	for _, entry := range entries {
		if entry[0] == f.entry {
			return entry[1]>>f.bit&1 != 0
		}
	}
	return false
}

// enable reports whether the process may use f, which here needs no request.
func (feature) enable() bool { return true }

// syncInstructions makes instruction fetches see what was written to code, which starts a page.
//
//go:noescape
func syncInstructions(code []byte)
