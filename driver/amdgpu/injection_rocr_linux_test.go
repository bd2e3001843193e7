package amdgpu_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// failVar tells a subprocess which ioctl to fail, and noneLeft is its answer if there are fewer.
const failVar, noneLeft = "GOHAL_TEST_FAIL_IOCTL", "no ioctl was left to fail"

// ROCr itself crashes or hangs after some failures, so each gets a process, which is judged by how
// it ended. Whenever ROCr returns, the driver must give an error or the right result.
func TestFailingAnyIoctlOfROCr(t *testing.T) {
	testenv.RequireFull(t)
	if n, err := strconv.ParseInt(os.Getenv(failVar), 10, 64); err == nil {
		s, config := &saboteur{n: n, cause: syscall.ENOMEM}, gpusOf("gfx90a")
		config.Intercept = s.intercept
		machine, uri := machineFor(t, rig.Platform{Runtime: "rocr"}, config)
		if !s.judge(t, session(t.Context(), driverOn(machine, nil), uri)) {
			fmt.Println(noneLeft)
		}
		return
	}
	pattern := "-test.run=^" + t.Name() + "$"
	for _, version := range testenv.ROCrVersions() {
		t.Run(version, func(t *testing.T) {
			self := testenv.Command(t, []string{"GOHAL_HSA_LIBRARY=" + testenv.ROCr(t, version).Library}, rig.Must(os.Executable())(t))
			var survived, crashed, hung int
			for n := 1; ; n++ {
				ctx, cancel := context.WithTimeout(t.Context(), rig.Patience*5/4)
				cmd := exec.CommandContext(ctx, self.Path, pattern)
				cmd.Env = append(self.Environ(), fmt.Sprint(failVar, "=", n))
				out, err := cmd.CombinedOutput()
				timedOut := ctx.Err() != nil
				cancel()
				require.NotRegexp(t, `(?m)^(--- FAIL|panic:|fatal error:)`, string(out), "ioctl %d", n)
				if bytes.Contains(out, []byte(noneLeft)) {
					break
				}
				switch {
				case timedOut:
					hung++
				case err != nil:
					crashed++
				default:
					survived++
				}
			}
			t.Logf("ROCr survived %d failed ioctls, crashed after %d and hung after %d", survived, crashed, hung)
			assert.Greater(t, survived, 100)
			assert.Less(t, hung, 10)
		})
	}
}
