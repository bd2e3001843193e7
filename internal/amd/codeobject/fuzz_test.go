package codeobject_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/codeobject"
	"github.com/gohal/gohal/internal/amd/codeobject/codeobjecttest"
)

// checkSafeToUse requires that data is refused, or keeps the promises that loaders and launches rely on.
func checkSafeToUse(t *testing.T, data []byte) {
	t.Helper()
	object, err := codeobject.Parse(data)
	if err != nil {
		codeobjecttest.RequireRefusal(t, err)
		return
	}
	for _, k := range object.Kernels {
		require.LessOrEqual(t, k.DescriptorOffset+64, object.ImageSize)
		require.Less(t, k.EntryOffset, object.ImageSize)
		for _, a := range k.Args {
			require.LessOrEqual(t, uint64(a.Offset)+uint64(a.Size), uint64(k.KernargSize))
		}
	}
	for _, g := range object.Globals {
		require.LessOrEqual(t, g.Offset+g.Size, object.ImageSize)
	}
	_, err = object.Functions()
	require.NoError(t, err)
	if object.ImageSize < 1<<20 && len(object.Undefined) == 0 {
		require.NoError(t, object.Layout(make([]byte, object.ImageSize), 1<<40))
	}
}

func FuzzParse(f *testing.F) {
	f.Add(codeobjecttest.Features(f, "gfx942"))
	f.Add(codeobjecttest.Saxpy(f, "gfx11-generic"))
	f.Add(codeobjecttest.PartialHidden(f, "gfx1100"))
	f.Fuzz(checkSafeToUse)
}

func FuzzMetadata(f *testing.F) {
	const noteHeaderSize = 20
	object := codeobjecttest.Saxpy(f, "gfx942")
	note, _ := codeobjecttest.Section(f, object, ".note")
	f.Add(object[note.Offset:][noteHeaderSize:note.Size])
	f.Fuzz(func(t *testing.T, document []byte) {
		checkSafeToUse(t, codeobjecttest.WithMetadata(t, object, document))
	})
}
