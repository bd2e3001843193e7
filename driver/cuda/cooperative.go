package cuda

import (
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/ffi"
)

var _ hal.CooperativeFunction = (*function)(nil)

// MaxCooperativeGroups implements [hal.CooperativeFunction].
func (f *function) MaxCooperativeGroups(groupItems, sharedBytes uint32) (int, error) {
	o, err := f.Occupancy(groupItems, sharedBytes)
	return o.Groups * f.primary.info.ComputeUnits, err
}

// cooperate makes a dispatch of f cooperative. CUDA then takes the address of each argument, and no block.
func (l *launch) cooperate(f *function) {
	l.params = l.params[:0]
	for i := range f.info.Params {
		l.params = append(l.params, ffi.AddressOf(&l.args[f.info.Params[i].Offset]))
	}
	l.params = append(l.params, 0) // so that a kernel without arguments has an array too
	l.node.Params, l.node.Extra = ffi.AddressOf(&l.params[0]), 0
}

func (l *launch) isCooperative() bool { return l.node.Params != 0 }

// makeCooperative makes a graph's node so.
func (a *api) makeCooperative(node uintptr) error {
	value := [8]uint64{1} // a CUlaunchAttributeValue
	return a.graphKernelNodeSetAttribute.call(ffi.Int(node), ffi.Int(launchCooperative), ffi.Ref(&value))
}
