package hal_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/hal"
)

func TestFaultText(t *testing.T) {
	fault := &hal.FaultError{
		Kind: hal.FaultCheck, Check: hal.CheckRace, Detail: "a read meets a write", Address: 0x10, Buffer: "offset 0 of x", Kernels: []string{"k"},
		Site: &hal.FaultSite{
			Kernel: "k", Offset: 8, Instruction: "load", WorkItem: [3]uint32{64, 0, 0},
			Frames: []hal.SourceFrame{{Function: "reduce", File: "a.h", Line: 3, Column: 5}, {Function: "k", File: "k.hip", Line: 9}},
		},
		Earlier: &hal.FaultSite{Kernel: "k", Offset: 4, Instruction: "store"},
	}
	assert.EqualError(t, fault, "device lost: check failed (race) at address 0x10 (offset 0 of x): a read meets a write; "+
		"at k+0x8 load, workgroup [0 0 0], work-item [64 0 0], in reduce (a.h:3:5); "+
		"earlier at k+0x4 store, workgroup [0 0 0], work-item [0 0 0]; kernels in flight: k")
	assert.Equal(t, `device lost: check failed (race)
  a read meets a write
  address 0x10 (offset 0 of x)

at workgroup [0 0 0], work-item [64 0 0]:
  reduce  a.h:3:5
  k       k.hip:9
  k+0x8: load

earlier at workgroup [0 0 0], work-item [0 0 0]:
  k+0x4: store

kernels in flight: k
`, fault.Report())
}
