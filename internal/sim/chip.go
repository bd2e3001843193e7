package sim

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/gohal/gohal/internal/amd/target"
)

// chip is the fixed design of a GPU.
type chip struct {
	version         uint32 // as gfx_target_version
	deviceID        uint32
	family          uint32 // AMDGPU_FAMILY_*
	cus             uint32
	simdsPerCU      uint32
	wavesPerSIMD    uint32
	waveSize        uint32
	arrays          uint32
	arraysPerEngine uint32
	xccs            uint32
	sramECC         bool
}

// The geometry of an MI210, an MI300X and a Radeon RX 7900 XTX.
var chips = map[string]chip{
	"gfx90a": {
		deviceID: 0x740f, family: 141, cus: 104, simdsPerCU: 4, wavesPerSIMD: 8, waveSize: 64,
		arrays: 8, arraysPerEngine: 1, xccs: 1, sramECC: true,
	},
	"gfx942": {
		deviceID: 0x74a1, family: 141, cus: 304, simdsPerCU: 4, wavesPerSIMD: 8, waveSize: 64,
		arrays: 32, arraysPerEngine: 1, xccs: 8, sramECC: true,
	},
	"gfx1100": {
		deviceID: 0x744c, family: 145, cus: 96, simdsPerCU: 2, wavesPerSIMD: 16, waveSize: 32,
		arrays: 12, arraysPerEngine: 2, xccs: 1,
	},
}

var (
	targetPattern = regexp.MustCompile(`^gfx(9|1[0-2])([0-9])([0-9a-f])$`)
	families      = map[uint64]uint32{9: 141, 10: 143, 11: 145, 12: 152}
)

// lookupChip returns the chip with LLVM's name. One that is not in the table gets a small geometry.
func lookupChip(name string) (chip, error) {
	parts := targetPattern.FindStringSubmatch(name)
	if parts == nil {
		return chip{}, fmt.Errorf("%w: unknown target %q; gfx90a, gfx942 and gfx1100 run kernels", ErrConfig, name)
	}
	// The pattern admits only digits.
	major, _ := strconv.ParseUint(parts[1], 10, 8)
	minor, _ := strconv.ParseUint(parts[2], 16, 8)
	stepping, _ := strconv.ParseUint(parts[3], 16, 8)

	c, known := chips[name]
	if !known {
		// No real device has this id, so runtimes go by the version.
		c = chip{
			deviceID: 0x7fff, family: families[major], cus: 16, simdsPerCU: 2, wavesPerSIMD: 16, waveSize: 32,
			arrays: 2, arraysPerEngine: 2, xccs: 1,
		}
		if major == 9 {
			c.simdsPerCU, c.wavesPerSIMD, c.waveSize, c.arraysPerEngine = 4, 8, 64, 1
		}
	}
	c.version = uint32(major*10000 + minor*100 + stepping)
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
	has := target.Device(target.Processor(name), c.sramECC, false)
	if asked, err := target.Parse(id); err != nil || !asked.RunsOn(has) {
		return "", fmt.Errorf("%w: %q was asked for, and the only %s is %v", ErrConfig, id, name, has)
	}
	return name, nil
}

// partition returns one of n equal parts of the chip.
func (c chip) partition(n uint32) chip {
	c.cus, c.arrays, c.xccs = c.cus/n, c.arrays/n, c.xccs/n
	return c
}
