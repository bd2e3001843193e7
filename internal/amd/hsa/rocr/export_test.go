package rocr

import (
	"github.com/ebitengine/purego"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/kfd"
	"github.com/gohal/gohal/internal/base/ffi"
)

// UsualPrefixes lets a test stand in for the machine's installations.
var UsualPrefixes = &usualPrefixes

// ListAgentsAndPools has ROCr enumerate everything again, and counts the GPUs.
func ListAgentsAndPools(rt hsa.Runtime) (int, error) {
	q := &query{api: rt.(*client).api}
	_, gpus := q.agents()
	return len(gpus), q.err
}

// IgnorePoolFlags makes rt behave as on a ROCr that puts all device memory in its shared blocks.
func IgnorePoolFlags(rt hsa.Runtime) { rt.(*client).poolFlags = false }

// DescribeReservationsAsROCm70 makes rt's ROCr 6.3 give a reservation the type that it got in ROCm
// 7.0, and go on naming a CPU as its owner.
func DescribeReservationsAsROCm70(rt hsa.Runtime) {
	s := rt.(*client).session
	api, inner := *s.api, s.api.pointerInfo
	api.pointerInfo.Func = ffi.Func(purego.NewCallback(func(address, answer, a, b, c uintptr) uintptr {
		result := inner.Call(ffi.Int(address), ffi.Int(answer), ffi.Int(a), ffi.Int(b), ffi.Int(c))
		if info := ffi.At[pointerInfo](answer); info.Type == pointerUnknown && info.Bytes > 0 {
			info.Type = pointerReserved
		}
		return result
	}))
	s.api = &api
}

// StopQueue returns the fault of a queue that ROCr stops with a status.
func StopQueue(rt hsa.Runtime, s uint32) *hal.FaultError {
	return rt.(*client).api.queueFault(status(s))
}

// NameNPUs makes rt's ROCr give an NPU the UUID of later releases, where 6.3 refuses to give one.
func NameNPUs(rt hsa.Runtime) {
	const deviceAIE = 3
	s := rt.(*client).session
	api, inner := *s.api, s.api.agentInfo
	api.agentInfo.Func = ffi.Func(purego.NewCallback(func(a agent, what attribute, answer uintptr) uintptr {
		if kind, _ := get[uint32](inner, ffi.Int(a), ffi.Int(agentDevice)); kind == deviceAIE && what == agentUUID {
			copy(ffi.At[[7]byte](answer)[:], "AIE-XX\x00")
			return uintptr(statusSuccess)
		}
		return inner.Call(ffi.Int(a), ffi.Int(what), ffi.Int(answer))
	}))
	s.api = &api
}

// RingsDirectly reports whether q's doorbell is a store from Go.
func RingsDirectly(q hsa.Queue) bool { return q.(*queue).doorbell != nil }

// OpenUnseen is Open where ROCr finds GPUs and the survey, of sys, does not.
func (l *Library) OpenUnseen(sys kfd.System) (hsa.Runtime, error) {
	l.under = sys
	return l.Open(sys)
}

// Around makes rt call enter before it creates a queue or starts a copy, and enter's result after.
func Around(rt hsa.Runtime, enter func(function string) (leave func())) {
	s := rt.(*client).session
	api := *s.api
	for _, e := range []*entry{&api.createQueue, &api.copy} {
		inner := *e
		e.Func = ffi.Func(purego.NewCallback(func(a, b, c, d, e, f, g, h uintptr) uintptr {
			defer enter(inner.name)()
			result, _, _ := purego.SyscallN(uintptr(inner.Func), a, b, c, d, e, f, g, h)
			return result
		}))
	}
	s.api = &api
}
