package isa

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/sim/isa/decode"
	"github.com/gohal/gohal/internal/sim/isa/optable"
)

// instructionSets returns one chip for each opcode table.
func instructionSets() []chip.Chip {
	return slices.DeleteFunc(chip.All(), func(c chip.Chip) bool { return c.ISA == nil || c.ISA.Opcodes != c.Name })
}

func TestEveryOpcodeIsImplementedOrHasAReason(t *testing.T) {
	for _, target := range instructionSets() {
		decoder, err := decode.New(target)
		require.NoError(t, err)
		missing := map[string]bool{}
		for format, op := range decoder.Operations() {
			v0 := decode.V0
			in := decode.Inst{Name: op.Mnemonic, Op: op, Format: format, Src: [3]decode.Operand{v0, v0, v0}, Dst: v0}
			c := newCompiler(&target, int(target.WaveSize))
			// A reason, or a message or hardware register of number 0, gives a wrapped error.
			if _, err := c.compile(&in); err != nil && err.Error() == errUnsupported.Error() {
				missing[op.Mnemonic] = true
			}
		}
		assert.Empty(t, slices.Sorted(maps.Keys(missing)), target.Name)
	}
}

func TestEveryRowHasAnOpcode(t *testing.T) {
	unused := map[chip.Generation]optable.Table{}
	for _, target := range instructionSets() {
		decoder, err := decode.New(target)
		require.NoError(t, err)
		if unused[target.Generation] == nil {
			unused[target.Generation], err = optable.For(target.Generation)
			require.NoError(t, err)
		}
		for _, op := range decoder.Operations() {
			delete(unused[target.Generation], op.Mnemonic)
		}
	}
	for generation, rows := range unused {
		assert.Empty(t, slices.Sorted(maps.Keys(rows)), "gfx%d", generation)
	}
}
