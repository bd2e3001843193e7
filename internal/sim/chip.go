package sim

import (
	"fmt"
	"strings"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/sim/cp"
)

// lookupChip returns the chip with LLVM's name. If the table has no board for it, it gets a small one.
func lookupChip(name string) (chip.Chip, error) {
	c := chip.ByName(name)
	if c.Board == nil {
		c.Board, c.LDSBytes = c.SmallBoard(), chip.CommonLDSBytes
	}
	if c.Board == nil {
		return chip.Chip{}, fmt.Errorf("%w: unknown target %q; kernels run on %s", ErrConfig, name, cp.ListTargets())
	}
	return c, nil
}

// TargetFor returns the [GPU.Target] for a target id, which may name the features that the chip
// has, as in gfx942:sramecc+:xnack-.
func TargetFor(id string) (string, error) {
	name, _, _ := strings.Cut(id, ":")
	c, err := lookupChip(name)
	if err != nil {
		return "", err
	}
	has := target.Device(target.Processor(name), c.Board.ECCEnabled, false)
	if asked, err := target.Parse(id); err != nil || !asked.RunsOn(has) {
		return "", fmt.Errorf("%w: %q was asked for, and the only %s is %v", ErrConfig, id, name, has)
	}
	return name, nil
}

// partOf returns one of n equal parts of a board.
func partOf(b chip.Board, n uint32) chip.Board {
	b.ComputeUnits, b.Arrays, b.XCCs = b.ComputeUnits/n, b.Arrays/n, b.XCCs/n
	return b
}
