package vmfb_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
	"github.com/gohal/gohal/internal/iree/ireefb"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

// export is what the exports of both schemas have in common.
type export interface {
	WorkgroupSize(size *ireefb.Size) *ireefb.Size
	ConstantCount() uint32
	BindingFlagsLength() int
	BindingFlags(i int) uint64
}

func readExport(x export) {
	if size := x.WorkgroupSize(nil); size != nil {
		size.Z()
	}
	x.ConstantCount()
	for i := range x.BindingFlagsLength() {
		x.BindingFlags(i)
	}
}

func readModules(n int, at func(*ireefb.Module, int) bool) {
	for i := range n {
		var module ireefb.Module
		at(&module, i)
		module.Image()
	}
}

func readAMD1(data []byte) error {
	root, err := vmfb.VerifyAMD1(data)
	if err != nil {
		return err
	}
	root.Isa()
	for i := range root.ExportsLength() {
		var x ireefb.AMDExport
		root.Exports(&x, i)
		x.Symbol()
		readExport(&x)
	}
	readModules(root.ModulesLength(), root.Modules)
	return nil
}

func readHIP1(data []byte) error {
	root, err := vmfb.VerifyHIP1(data)
	if err != nil {
		return err
	}
	for i := range root.ExportsLength() {
		var x ireefb.HIPExport
		root.Exports(&x, i)
		x.ModuleIndex()
		x.Kernel()
		x.DynamicLds()
		readExport(&x)
	}
	readModules(root.ModulesLength(), root.Modules)
	return nil
}

// A slot that a shape lacks, or gets wrong, lets some changed byte send an accessor out of bounds.
func TestAccessorsStayInsideWhatWasVerified(t *testing.T) {
	x := cot.SaxpyExport()
	x.Module, x.DynamicLDS = 1, 1024 // a builder leaves out slots that are zero
	for name, format := range map[string]struct {
		sound []byte
		read  func([]byte) error
	}{
		"AMD1":    {cot.AMD1([]cot.Export{x}, []byte("code")), readAMD1},
		"HIP1":    {cot.HIP1([]cot.Export{x}, []byte("code")), readHIP1},
		"program": {cot.PlainVMFB([]byte("code"), []byte("more")), checkArchive},
	} {
		require.NoError(t, format.read(format.sound), name)
		for at := range format.sound {
			data := slices.Clip(slices.Clone(format.sound))
			for value := range 256 {
				data[at] = byte(value)
				var err error
				require.NotPanics(t, func() { err = format.read(data) }, "%s with %#x at %d", name, value, at)
				if err != nil {
					require.True(t, errors.Is(err, hal.ErrMalformed) || errors.Is(err, hal.ErrOutOfRange), "%v", err)
				}
			}
		}
	}
}
