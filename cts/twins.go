package cts

import (
	"math"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/hal"
)

// groupSize is the workgroup size of most dispatches, and the one that the
// kernels with shared memory require.
const groupSize = 64

// goKernels returns the twins of kernels/cts.cl. Go functions have no variables
// that a driver could find by name, so exchange has none. Nor has meet, which is for cooperative launches.
func goKernels() []hal.GoKernel {
	in, out, word := local.ReadOnlyParam[uint32]("in"), local.BufferParam[uint32]("out"), local.ValueParam[uint32]
	restrict := func(p hal.Param) hal.Param {
		p.Restrict = true
		return p
	}
	withShared := func(k hal.GoKernel) hal.GoKernel {
		k.GroupSize, k.SharedBytes = [3]uint32{groupSize, 1, 1}, 4*groupSize
		return k
	}
	return []hal.GoKernel{
		local.Kernel("affine", goAffine, in, out, word("scale"), word("offset"), word("count")),
		local.Kernel("invert", goInvert, local.ReadOnlyParam[byte]("in"), local.BufferParam[byte]("out"), word("count")),
		local.Kernel("absolute", goAbsolute, restrict(local.ReadOnlyParam[float32]("in")), restrict(local.BufferParam[float32]("out"))),
		local.Kernel("stir", goStir, in, out, word("rounds")),
		local.Kernel("tally", goTally, local.BufferParam[uint32]("counter")),
		local.Kernel("hold", goHold, local.BufferParam[uint32]("gate")),
		local.Kernel("trap", func(*hal.Workgroup) { panic(errBroken) }),
		local.Kernel("echo", goEcho, local.ValueParam[uint8]("a"), local.ValueParam[uint64]("b"), local.ValueParam[uint16]("c"),
			local.BufferParam[uint64]("out"), local.ValueParam[float32]("d"), hal.Param{Name: "e", Size: 12}, local.ReadOnlyParam[uint32]("optional")),
		local.Kernel("locate", goLocate, out),
		local.Kernel("origin", goOrigin, out),
		withShared(local.Kernel("mirror", goMirror, in, out, word("count"))),
		withShared(local.Kernel("blend", goBlend, in, local.SharedParam[byte]("low"), local.SharedParam[uint32]("square"), out)),
		local.Kernel("spill", goSpill, in, out),
	}
}

// eachItem calls f with the workgroup's global ids that are below count.
func eachItem(wg *hal.Workgroup, count uint32, f func(i uint32)) {
	for i := wg.ID[0] * wg.Size[0]; i < min((wg.ID[0]+1)*wg.Size[0], count); i++ {
		f(i)
	}
}

func goAffine(wg *hal.Workgroup) {
	in, out := local.Slice[uint32](wg, 0), local.Slice[uint32](wg, 1)
	scale, offset := local.Value[uint32](wg, 2), local.Value[uint32](wg, 3)
	eachItem(wg, local.Value[uint32](wg, 4), func(i uint32) { out[i] = in[i]*scale + offset })
}

func goInvert(wg *hal.Workgroup) {
	eachItem(wg, local.Value[uint32](wg, 2), func(i uint32) { wg.Args[1][i] = ^wg.Args[0][i] })
}

func goAbsolute(wg *hal.Workgroup) {
	in, out := local.Slice[float32](wg, 0), local.Slice[float32](wg, 1)
	eachItem(wg, math.MaxUint32, func(i uint32) { out[i] = max(in[i], -in[i]) })
}

func goStir(wg *hal.Workgroup) {
	in, out := local.Slice[uint32](wg, 0), local.Slice[uint32](wg, 1)
	eachItem(wg, math.MaxUint32, func(i uint32) { out[i] = stirred(in[i], local.Value[uint32](wg, 2)) })
}

func stirred(x, rounds uint32) uint32 {
	for range rounds {
		x = (x^x>>15)*0x2c1b3c6d + 1
	}
	return x
}

func goTally(wg *hal.Workgroup) { atomic.AddUint32(&local.Slice[uint32](wg, 0)[0], 1) }

func goHold(wg *hal.Workgroup) {
	gate := local.Slice[uint32](wg, 0)
	atomic.StoreUint32(&gate[1], 1)
	for atomic.LoadUint32(&gate[0]) == 0 {
		runtime.Gosched()
	}
}

func goEcho(wg *hal.Workgroup) {
	out, e := local.Slice[uint64](wg, 3), local.Slice[uint32](wg, 5)
	out[0], out[1], out[2] = uint64(local.Value[uint8](wg, 0)), local.Value[uint64](wg, 1), uint64(local.Value[uint16](wg, 2))
	out[3] = uint64(math.Float32bits(local.Value[float32](wg, 4)))
	out[4], out[5], out[6], out[7] = uint64(e[0]), uint64(e[1]), uint64(e[2]), 0
	if optional := local.Slice[uint32](wg, 6); optional != nil {
		out[7] = uint64(optional[0])
	}
}

func goLocate(wg *hal.Workgroup) {
	items := volume(wg.Size)
	group := wg.ID[0] + wg.Count[0]*(wg.ID[1]+wg.Count[1]*wg.ID[2])
	out := local.Slice[uint32](wg, 0)[4*group*items:]
	for item := range items {
		copy(out[4*item:4*item+4], []uint32{packed(wg.ID), packed(unravel(item, wg.Size)), packed(wg.Count), packed(wg.Size)})
	}
}

func packed(v [3]uint32) uint32 { return v[0] | v[1]<<10 | v[2]<<20 }

func volume(v [3]uint32) uint32 { return v[0] * v[1] * v[2] }

// unravel returns the coordinates of the i-th element of a box.
func unravel(i uint32, box [3]uint32) [3]uint32 {
	return [3]uint32{i % box[0], i / box[0] % box[1], i / box[0] / box[1]}
}

func goOrigin(wg *hal.Workgroup) { copy(local.Slice[uint32](wg, 0), wg.Offset[:]) }

func goMirror(wg *hal.Workgroup) {
	count := local.Value[uint32](wg, 2)
	first, all := wg.ID[0]*count, local.Shared[uint32](wg)
	for i := range count {
		all[i] = local.Slice[uint32](wg, 0)[first+i]
	}
	slices.Reverse(all[:count])
	copy(local.Slice[uint32](wg, 1)[first:], all[:count])
}

func goBlend(wg *hal.Workgroup) {
	in, out := local.Slice[uint32](wg, 0), local.Slice[uint32](wg, 3)
	own, low, square := local.Shared[uint32](wg), wg.Args[1], local.Slice[uint32](wg, 2)
	for i, x := range in[:groupSize] {
		own[i], low[i], square[i] = x, byte(x), x*x
	}
	for j := range groupSize {
		out[groupSize-1-j] = own[j] + uint32(low[j]) + square[j]
	}
}

func goSpill(wg *hal.Workgroup) {
	in, out := local.Slice[uint32](wg, 0), local.Slice[uint32](wg, 1)
	eachItem(wg, math.MaxUint32, func(i uint32) { out[i] = in[i] * (in[i] % 32) })
}
