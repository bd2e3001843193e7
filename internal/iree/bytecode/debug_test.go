package bytecode_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	bt "github.com/gohal/gohal/internal/iree/bytecode/bytecodetest"
	"github.com/gohal/gohal/internal/iree/ireefb"
)

// locatedModule has a source map for each function. In the first, offset i has location i.
func locatedModule() bt.Module {
	m := bt.Module{
		Functions: []bt.Function{{Source: "return []"}, {Name: "public", Source: "return []"}, {Source: "return []"}},
		Locations: []bt.Location{
			0: {Kind: ireefb.LocationKindFile, File: "model.py", Line: 12, Column: 5},
			1: {Kind: ireefb.LocationKindNone},
			2: {Kind: ireefb.LocationKindNamed},
			3: {Kind: ireefb.LocationKindNamed, Children: []uint32{0}},
			4: {Kind: ireefb.LocationKindCall, Children: []uint32{3}},
			5: {Kind: ireefb.LocationKindFused, Children: []uint32{1, 2, 4}},
			6: {Kind: ireefb.LocationKindFused, Children: []uint32{6, 6, 6}},
			7: {Kind: 99},
		},
		SourceMaps: []bt.SourceMap{{Name: "private"}, {Name: "inner name"}, {}},
	}
	for i := range uint32(9) {
		m.SourceMaps[0].Marks = append(m.SourceMaps[0].Marks, [2]uint32{i, i})
	}
	return m
}

func TestALocationIsTheFirstPlaceInAFile(t *testing.T) {
	const place = "model.py:12:5"
	m := locatedModule().Load(t)
	for offset, want := range [10]string{0: place, 3: place, 4: place, 5: place} {
		assert.Equal(t, want, m.Location(0, uint32(offset)), "offset %d", offset)
	}
	assert.Empty(t, m.Location(1, 0))
}

func TestFunctionNames(t *testing.T) {
	names := func(source bt.Module) []string {
		m := source.Load(t)
		return []string{m.FunctionName(0), m.FunctionName(1), m.FunctionName(2)}
	}
	m := locatedModule()
	assert.Equal(t, []string{"m.private", "m.public", "m@2"}, names(m))
	m.SourceMaps = m.SourceMaps[:1]
	assert.Equal(t, []string{"m@0", "m.public", "m.private"}, names(m), "a single map is the last function's")
	m.SourceMaps = nil
	assert.Equal(t, []string{"m@0", "m.public", "m@2"}, names(m))
}
