package rocr

import "github.com/gohal/gohal/internal/hsa"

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
