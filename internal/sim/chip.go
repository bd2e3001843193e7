package sim

import (
	"fmt"
	"strings"

	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/amd/target"
	"github.com/gohal/gohal/internal/sim/cp"
)

// drmFamilies has an AMDGPU_FAMILY_* for each generation that the virtual GPU can pose as.
var drmFamilies = map[chip.Generation]uint32{chip.GFX9: 141, chip.GFX10: 143, chip.GFX11: 145, chip.GFX12: 152}

// lookupChip returns the chip with LLVM's name. If the table has no board for it, it gets a small one.
func lookupChip(name string) (chip.Chip, error) {
	c := chip.ByName(name)
	family, ok := drmFamilies[c.Generation]
	if !ok || c.Generic {
		return chip.Chip{}, fmt.Errorf("%w: unknown target %q; %s run kernels", ErrConfig, name, cp.ListTargets())
	}
	if c.Board != nil {
		return c, nil
	}
	c.LDSBytes = chip.CommonLDSBytes
	// No real device has this id, so runtimes go by the version.
	c.Board = &chip.Board{
		DeviceID: 0x7fff, DRMFamily: family, ComputeUnits: 16, SIMDsPerCU: 4, WavesPerSIMD: 8,
		Arrays: 2, ArraysPerEngine: 1, XCCs: 1,
	}
	if c.PairedCUs {
		c.Board.SIMDsPerCU, c.Board.WavesPerSIMD, c.Board.ArraysPerEngine = 2, 16, 2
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
