package codeobject_test

import (
	"bytes"
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
)

func parse(tb testing.TB, data []byte) *codeobject.Object {
	tb.Helper()
	object, err := codeobject.Parse(data)
	require.NoError(tb, err)
	return object
}

func TestVersionsAndTargets(t *testing.T) {
	for name, want := range map[string]struct{ version, wavefront int }{
		"gfx90a:xnack+": {4, 64}, "gfx942": {5, 64}, "gfx1100": {5, 32}, "gfx11-generic": {6, 32},
	} {
		object := parse(t, codeobjecttest.Saxpy(t, name))
		assert.Equal(t, name, object.Target.String())
		assert.Equal(t, want.version, object.Version)
		assert.EqualValues(t, want.wavefront, object.Kernel("saxpy").WavefrontSize)
		assert.False(t, object.Stripped)
	}
}

func TestKernelMatchesItsSource(t *testing.T) {
	object := parse(t, codeobjecttest.Saxpy(t, "gfx942"))
	k := object.Kernel("saxpy")
	require.NotNil(t, k)
	assert.Equal(t, "saxpy.kd", k.Symbol)
	assert.Equal(t, [3]uint32{64, 1, 1}, k.RequiredWorkgroupSize)
	assert.Equal(t, []codeobject.Arg{
		{
			Name: "x", TypeName: "float*", Kind: codeobject.ArgGlobalBuffer, Size: 8,
			AddressSpace: "global", ActualAccess: codeobject.ReadOnly, Const: true, Restrict: true,
		},
		{Name: "y", TypeName: "float*", Kind: codeobject.ArgGlobalBuffer, Offset: 8, Size: 8, AddressSpace: "global", Restrict: true},
		{Name: "a", TypeName: "float", Kind: codeobject.ArgByValue, Offset: 16, Size: 4},
		{Name: "n", TypeName: "uint", Kind: codeobject.ArgByValue, Offset: 20, Size: 4},
	}, k.Args)
	assert.EqualValues(t, 24, k.ExplicitSize())
	assert.Nil(t, object.Kernel("saxpy.kd"))
}

func TestResourcesAndKinds(t *testing.T) {
	object := parse(t, codeobjecttest.Features(t, "gfx1100"))
	assert.EqualValues(t, 256*4, object.Kernel("reverse").GroupSegmentSize)
	assert.EqualValues(t, 8, object.Kernel("reverse").ExplicitSize(), "hidden arguments do not count")
	assert.True(t, object.Kernel("recurse").DynamicStack)
	assert.False(t, object.Kernel("globals").DynamicStack)
	assert.Equal(t, codeobject.KernelNormal, object.Kernel("globals").Kind)
	assert.Equal(t, codeobject.KernelInit, object.Kernel("amdgcn.device.init").Kind)
	assert.Equal(t, codeobject.KernelFini, object.Kernel("amdgcn.device.fini").Kind)
	assert.EqualValues(t, 4000, object.Global("zeros").Size)
	assert.Nil(t, object.Global("globals.kd"))
}

func TestLayout(t *testing.T) {
	const base = 0x7f12_3456_0000
	object := parse(t, codeobjecttest.Features(t, "gfx942"))
	image := bytes.Repeat([]byte{0xcc}, int(object.ImageSize))
	require.NoError(t, object.Layout(image, base))

	third := binary.LittleEndian.Uint64(image[object.Global("third").Offset:])
	require.Equal(t, base+object.Global("table").Offset+8, third)
	assert.EqualValues(t, 30, binary.LittleEndian.Uint32(image[third-base:]))
	assert.Equal(t, make([]byte, 4000), image[object.Global("zeros").Offset:][:4000])
	assert.EqualValues(t, 1024, binary.LittleEndian.Uint32(image[object.Kernel("reverse").DescriptorOffset:]), "the descriptor starts with the LDS size")

	text, _ := codeobjecttest.Section(t, object.ELF, ".text")
	assert.Equal(t, object.ELF[text.Offset:][:text.Size], image[text.Addr:][:text.Size])

	assert.ErrorIs(t, object.Layout(image[1:], base), hal.ErrInvalidArgument)
	assert.ErrorIs(t, object.Layout(image, base+256), hal.ErrInvalidArgument)
}

func TestPartialUnalignedHiddenBlock(t *testing.T) {
	k := parse(t, codeobjecttest.PartialHidden(t, "gfx942")).Kernel("echo")
	assert.EqualValues(t, 216, k.KernargSize)
	assert.Equal(t, []codeobject.Arg{
		{Kind: codeobject.HiddenBlockCountX, Offset: 201, Size: 4},
		{Kind: codeobject.HiddenGroupSizeX, Offset: 205, Size: 2},
		{Kind: codeobject.HiddenGridDims, Offset: 207, Size: 2},
	}, k.Args[1:])
}

func TestHiddenArgumentsPastTheBlockAreDropped(t *testing.T) {
	data := codeobjecttest.EditMetadata(t, codeobjecttest.Echo(t, "gfx942"), func(m codeobjecttest.Map) {
		codeobjecttest.FirstKernel(t, m)[".args"] = []codeobjecttest.Map{
			{".value_kind": "hidden_queue_ptr", ".offset": 216, ".size": 8},
			{".value_kind": "hidden_shared_base", ".offset": 214, ".size": 4},
			{".value_kind": "hidden_grid_dims", ".offset": 212, ".size": 2},
			{".value_kind": "hidden_from_the_future", ".offset": 0, ".size": 2, ".new_key": []int{1}},
		}
	})
	assert.Equal(t, []codeobject.Arg{
		{Kind: codeobject.HiddenGridDims, Offset: 212, Size: 2},
		{Kind: "hidden_from_the_future", Size: 2},
	}, parse(t, data).Kernel("echo").Args)
}
