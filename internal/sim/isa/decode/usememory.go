package decode

import (
	"fmt"

	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// descriptorSize is the number of registers that hold a buffer descriptor.
const descriptorSize = 4

func (l *lister) scalarMemory() {
	switch l.Op.Name {
	case "s_memtime", "s_memrealtime":
		l.result(2)
		return
	case "writeback", "invalidate", "hint": // no result depends on the address of a hint
		return
	}
	base := 2
	if l.Op.Has(optable.Buffered) {
		base = descriptorSize
	}
	l.whole(ReadsAddress, InSBase, l.SBase, base)
	l.whole(ReadsAddress, InSOffset, l.SOffset, 1)
	l.transfer(l.GLC)
}

func (l *lister) dataShare() {
	switch l.Op.Name {
	case "ds_swizzle_b32":
		l.whole(ReadsData, InVAddr, l.VAddr, 1)
		l.result(1)
		return
	case "ds_gws_init", "ds_gws_barrier":
		l.whole(ReadsData, InVAddr, l.VAddr, 1)
		l.whole(ReadsAddress, Implied, M0, 1)
		return
	case "ds_append", "ds_consume":
		l.whole(ReadsAddress, Implied, M0, 1)
		l.result(1)
		return
	}
	if l.Op.Has(optable.ByLane) {
		l.whole(ReadsAddress, Implied, M0, 1)
	} else {
		l.whole(ReadsAddress, InVAddr, l.VAddr, 1)
	}
	size, accesses := registers(l.valueBits()), 1
	if l.Op.Has(optable.TwoAddresses) {
		accesses = 2
	}
	switch name := l.Op.Name; name {
	case "ds_permute_b32", "ds_bpermute_b32":
		l.sized(32, 32)
	case "load", "load_transposed":
		l.loaded(accesses * l.valueBits())
	default:
		l.stored(l.valueBits())
		if accesses == 2 || name == "cmpswap" || name == "mskor" || name == "wrap" {
			l.source(1, size)
		}
		if l.Op.Has(optable.Returns) {
			l.result(accesses * size)
		}
	}
}

// vectorMemory lists the operands of the flat, global, scratch and buffer formats.
func (l *lister) vectorMemory() {
	switch l.Op.Name {
	case "writeback", "invalidate", "writeback_invalidate":
		return
	}
	vector, scalar := 1, 2
	switch {
	case l.Format == MUBUF || l.Format == MTBUF:
		vector, scalar = count(l.Indexed)+count(l.Offset), descriptorSize
	case l.Format == SCRATCH:
		scalar = 1
	case l.Op.Has(optable.ByLane):
		vector = 0
	case l.SBase == None:
		vector = 2
	}
	l.whole(ReadsAddress, InVAddr, l.VAddr, vector)
	l.whole(ReadsAddress, InSBase, l.SBase, scalar)
	l.whole(ReadsAddress, InSOffset, l.SOffset, 1)
	const hintReturn, blockSize = 1, 32
	switch {
	case l.ToLDS || l.Op.Has(optable.ToLDS):
		l.whole(ReadsAddress, Implied, M0, 1)
	case l.Op.Has(optable.Block):
		l.whole(ReadsAddress, Implied, M0, 1)
		l.transfer(false)
		data := &l.uses[len(l.uses)-1]
		data.Count, data.Indexed = blockSize, true
	default:
		l.transfer(l.GLC || l.Hint&hintReturn != 0)
	}
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// transfer lists the data of a load, a store or an atomic operation outside LDS.
func (l *lister) transfer(atomicReturns bool) {
	switch size := l.valueBits(); l.Op.Name {
	case "load", "load_format", "load_transposed":
		l.loaded(size)
	case "store", "store_format":
		l.stored(size)
	default:
		l.stored(size << count(l.Op.Name == "cmpswap"))
		l.result(registers(size) * count(atomicReturns))
	}
}

var components = map[string]int{"x": 1, "xy": 2, "xyz": 3, "xyzw": 4}

// valueBits returns the size of what a memory instruction moves for each lane and address.
func (l *lister) valueBits() int {
	if len(l.Op.Args) != 1 {
		return 0
	}
	switch arg := l.Op.Args[0]; l.Op.Name {
	case "load_format", "store_format":
		return components[arg] * 32 >> count(l.Op.Has(optable.HalfChannels))
	case "load_transposed":
		var rows, columns, size int
		if _, err := fmt.Sscanf(arg, "%dx%dxb%d", &rows, &columns, &size); err != nil {
			return 0
		}
		if l.Format == GLOBAL { // a wave of 64 lanes loads no more than one of 32
			return rows * size * 32 / l.lanes
		}
		return rows * size
	default:
		return typeBits[arg]
	}
}

func (l *lister) loaded(size int) {
	if size > 16 || !l.Op.Has(optable.LowHalf|optable.HighHalf|optable.HalfChannels) || l.chip.D16ClearsOtherHalf() {
		l.result(registers(size))
		return
	}
	l.partialResult(l.Dst, 1, half(uint8(count(l.Op.Has(optable.HighHalf)))).bytes())
}

func (l *lister) stored(size int) {
	bytes := Bytes(1)<<min(size/8, 4) - 1
	if l.Op.Has(optable.HighHalf) {
		bytes <<= 2
	}
	l.add(Use{First: l.Src[0], Count: registers(size), Place: InSrc0, Bytes: bytes})
}
