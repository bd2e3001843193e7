package isa

import (
	"fmt"
	"math/bits"

	"github.com/gohal/gohal/internal/sim/access"
)

// Memory has no atomics of 8 or 16 bits. A compiler uses one of 32 bits on the aligned word, with operands
// that leave the other bytes as they are. Those bytes may belong to another buffer, or to none.

// changeMask returns the bits of a word that an atomic operation can change, given its operands.
type changeMask func(data, compared uint32) uint32

// changeMask returns nil for an operation that is not widened.
func (t *transfer) changeMask(name string, value valueType) changeMask {
	switch {
	case value.size != 4:
	case name == "or", name == "xor":
		return func(data, _ uint32) uint32 { return data }
	case name == "and":
		return func(data, _ uint32) uint32 { return ^data }
	case name == "cmpswap" && t.mayBeNarrow:
		return func(data, compared uint32) uint32 { return data ^ compared }
	case value.number == numberHalves, value.number == numberBFloats: // The other half gets a zero added.
		return func(data, _ uint32) uint32 {
			return choose[uint32](data&0x7fff != 0, 0xffff, 0) | choose[uint32](data&0x7fff_0000 != 0, 0xffff_0000, 0)
		}
	}
	return nil
}

// mayBeWidened reports whether t may stand for an access to fewer bytes.
func (t *transfer) mayBeWidened() bool {
	return t.changes != nil || t.isGuess && t.mayBeNarrow && t.size == 4
}

// meant returns the bytes that a lane's access stands for: all of its own, or the one or two that a
// widened atomic can change. If that changes nothing, size is zero: any one byte of the word may be meant.
func (t *transfer) meant(w *wave, lane int) (addr, size uint64) {
	addr = w.addresses[lane]
	switch {
	case !t.mayBeWidened() || addr%4 != 0:
		return addr, t.size
	case t.isGuess:
		return addr, 0
	}
	mask := t.changes(w.reg(t.data)[lane], w.reg(t.compared)[lane])
	first, last := uint64(bits.TrailingZeros32(mask)/8), uint64(bits.Len32(mask)-1)/8
	switch {
	case mask == 0:
		return addr, 0
	case first/2 != last/2:
		return addr, t.size
	}
	return addr + first, last - first + 1
}

// noteMeant keeps those bytes for [transfer.means], as the result may overwrite the operands.
func (t *transfer) noteMeant(w *wave, lanes uint64) {
	if t.changes == nil {
		return
	}
	for i := range lanesOf(lanes) {
		addr, size := t.meant(w, i)
		w.watch.meant[i] = uint8(lowLanes(int(size)) << (addr - w.addresses[i]))
	}
}

// means reports whether a lane's access stands for the nth of its bytes. The others need not have been written.
func (t *transfer) means(w *wave, lane int, n uint64) bool {
	return !t.mayBeWidened() || t.changes != nil && w.watch.meant[lane]>>n&1 != 0
}

// observeWidened is observeLanes for an access that may be widened.
func (t *transfer) observeWidened(w *wave, lanes uint64) {
	for i := range lanesOf(lanes) {
		a := access.Access{Kind: t.kind, Scope: t.scope}
		if a.Addr, a.Size = t.meant(w, i); a.Size != 0 {
			w.observe(i, a)
			continue
		}
		if a.Size = t.size; w.launch.Check != nil && !w.allowsAnyByte(a) {
			w.observe(i, a)
		}
		a.Kind = access.Read // It sees the latest value, and changes nothing.
		w.record(a)
	}
}

func (w *wave) allowsAnyByte(word access.Access) bool {
	for i := range word.Size {
		if w.launch.Check(access.Access{Addr: word.Addr + i, Size: 1, Kind: word.Kind, Scope: word.Scope}) == nil {
			return true
		}
	}
	return false
}

// checkLDSBounds reports a write or an atomic past the bytes of LDS that the launch asked for.
func (t *transfer) checkLDSBounds(w *wave, lanes uint64) {
	asked := uint64(w.launch.GroupSegmentSize)
	for i := range lanesOf(lanes) {
		if w.addresses[i]+t.size <= asked {
			continue
		}
		if offset, size := t.meant(w, i); offset+max(size, 1) > asked {
			w.report(access.CheckBounds, i, fmt.Errorf("out of bounds: %s of %d bytes at offset %d of LDS, of which the launch asked for %d bytes",
				choose(t.kind == access.Write, "a write", "an atomic"), choose(size == 0, t.size, size), offset, asked))
		}
	}
}
