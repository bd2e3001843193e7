package container_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/hal"
	cot "github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
)

func TestModuleWithSeveralExecutables(t *testing.T) {
	saxpy := func(target string) []byte { return cot.AMD1([]cot.Export{cot.SaxpyExport()}, cot.Saxpy(t, target)) }
	reverse := cot.Export{Name: "reverse", WorkgroupSize: [3]uint32{256, 1, 1}, BindingFlags: []uint64{0}}
	f := open(t, cot.VMFB(t,
		cot.File{Name: "generic.bin", Data: cot.WithHeader(t, saxpy("gfx11-generic"))},
		cot.File{Name: "_const.bin", Data: []byte("weights")},
		cot.File{Name: "exact.bin", Data: saxpy("gfx1100")},
		cot.File{Name: "other.bin", Data: saxpy("gfx942")},
		cot.File{Name: "second.fb", Data: cot.HIP1([]cot.Export{reverse}, cot.Features(t, "gfx1100"))},
	))
	assert.Len(t, f.Entries, 4)
	assert.Equal(t, []string{"exact.bin/module0", "second.fb/module0"}, entryNames(pick(t, f, "gfx1100").Entries))
	assert.Equal(t, []string{"generic.bin/module0"}, entryNames(pick(t, f, "gfx1151").Entries))
}

func TestABadExecutableDoesNotHideTheOthers(t *testing.T) {
	f := open(t, cot.VMFB(t,
		cot.File{Name: "damaged.fb", Data: cot.HIP1(nil)[:10]},
		cot.File{Name: "a.fb", Data: cot.HIP1(nil, []byte("\x03\x02\x23\x07"), cot.Saxpy(t, "gfx942"))}))
	assert.Equal(t, []string{"a.fb/module1"}, entryNames(f.Entries))
}

func TestBadExecutables(t *testing.T) {
	object := cot.Saxpy(t, "gfx942")
	with := func(edit func(*cot.Export)) []byte {
		x := cot.SaxpyExport()
		edit(&x)
		return cot.HIP1([]cot.Export{x}, object)
	}
	sound := with(func(*cot.Export) {})
	assertRefused(t, []refusal{
		{set(t, sound, 0, uint32(1<<31)), hal.ErrMalformed, "flatbuffer's table"},
		{cot.AMD1(nil, object, object), hal.ErrUnsupported, "2 modules"},
		{cot.HIP1(nil, nil), hal.ErrMalformed, "module0"},
		{with(func(x *cot.Export) { x.Module = 1 }), hal.ErrMalformed, "module 1 of 1"},
		{with(func(x *cot.Export) { x.Name = "" }), hal.ErrMalformed, "no name"},
		{with(func(x *cot.Export) { x.Name = "axpy" }), hal.ErrMalformed, `"axpy" is not a kernel`},
		{with(func(x *cot.Export) { x.Constants = 1 }), hal.ErrMalformed, "takes 24 bytes"},
		{with(func(x *cot.Export) { x.WorkgroupSize[0] = 32 }), hal.ErrMalformed, "requires [64 1 1]"},
		{with(func(x *cot.Export) { x.Name, x.WorkgroupSize[2] = "is_generic", 0 }), hal.ErrMalformed, "allows 1 to"},
		{with(func(x *cot.Export) { x.Name, x.WorkgroupSize[2] = "is_generic", 1<<26 }), hal.ErrMalformed, "allows 1 to"},
		{with(func(x *cot.Export) { x.Constants = 1 << 16 }), hal.ErrOutOfRange, "constants is 65536"},
		{with(func(x *cot.Export) { x.BindingFlags = make([]uint64, 1<<16) }), hal.ErrOutOfRange, "bindings is 65536"},
	})
	assert.NoError(t, loadAll(with(func(x *cot.Export) { x.Constants = 5 })), "a kernel may have lost unused arguments")
}

func TestOnlyExecutablesHaveTheirCRCChecked(t *testing.T) {
	sound := cot.VMFB(t, cot.File{Name: "_const.bin", Data: []byte("weights")}, cot.File{Name: "a.bin", Data: cot.Saxpy(t, "gfx942")})
	assertRefused(t, []refusal{{set(t, sound, uint64(len(sound)/2), sound[len(sound)/2]^1), hal.ErrMalformed, "CRC"}})
	assert.NoError(t, loadAll(bytes.Replace(sound, []byte("weights"), []byte("damaged"), 1)))
}
