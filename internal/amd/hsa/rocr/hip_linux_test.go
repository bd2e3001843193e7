package rocr_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/hsa"
	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestItSharesROCrAndMemoryWithHIP(t *testing.T) {
	const deviceToDevice = 3
	on(t, testenv.ROCr6, gpus(1), func(t *testing.T, r rig) {
		lib, err := ffi.Open(filepath.Join(testenv.ROCm(t), "lib/libamdhip64.so"))
		require.NoError(t, err)
		hip := func(name string, args ...ffi.Arg) { require.Zero(t, int32(lib.Func(name).Call(args...)), name) }
		var theirs uint64
		hip("hipMalloc", ffi.Ref(&theirs), ffi.Int(page))

		// HIP goes on working when our last runtime is closed.
		for seed := range uint32(2) {
			rt := r.open(t)
			ours := own(rt.Allocate(hsa.Request{Size: page}))(t)
			require.NoError(t, hsatest.Fill(rt, ours.Address(), seed))
			hip("hipMemcpy", ffi.Int(theirs), ffi.Int(ours.Address()), ffi.Int(1024), ffi.Int(deviceToDevice))
			hip("hipDeviceSynchronize")

			adopted := own(rt.Adopt(theirs, page))(t)
			assert.Equal(t, 0, adopted.GPU())
			require.NoError(t, hsatest.Check(rt, adopted.Address(), seed))
			require.NoError(t, errors.Join(adopted.Close(), ours.Close(), rt.Close()))
		}
		hip("hipFree", ffi.Int(theirs))
	})
}
