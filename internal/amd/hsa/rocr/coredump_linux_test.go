package rocr_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gohal/gohal/internal/amd/hsa/hsatest"
	"github.com/gohal/gohal/internal/base/ffi"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

func TestWhenATrapDumpsTheGPUsCore(t *testing.T) {
	const disable = "HSA_DISABLE_COREDUMP_ON_EXCEPTION"
	for name, c := range map[string]struct {
		version string
		limit   uint64
		env     []string
		dumps   bool
	}{
		"never under 5":                  {testenv.ROCr5, 1 << 20, nil, false},
		"under 6 as doctor says":         {testenv.ROCr6, 1 << 20, nil, true},
		"not under 6 with its remedy":    {testenv.ROCr6, 0, nil, false},
		"not under 7":                    {testenv.ROCr7, 1 << 20, nil, false},
		"under 7 if given a file's name": {testenv.ROCr7, 1 << 20, []string{"HSA_COREDUMP_PATTERN=gpu.%p"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, c.version, gpus(1), func(t *testing.T, r rig) {
				var limit unix.Rlimit
				require.NoError(t, unix.Getrlimit(unix.RLIMIT_CORE, &limit))
				if limit.Cur = c.limit; limit.Cur > limit.Max {
					t.Skip("this process may not dump cores")
				}
				require.NoError(t, unix.Setrlimit(unix.RLIMIT_CORE, &limit))
				t.Chdir(t.TempDir())
				setting := func() uintptr { return ffi.Process.Func("getenv").Call(ffi.String(disable)) }
				before := setting()

				hsatest.Trap().Run(t, r.open(t))
				files, err := os.ReadDir(".")
				require.NoError(t, err)
				assert.Equal(t, c.dumps, len(files) > 0, "%v", files)
				assert.Equal(t, before, setting())
			}, c.env...)
		})
	}
}
