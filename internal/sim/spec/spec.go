// Package spec reads the URIs that describe virtual machines, such as
//
//	vgpu://gfx942?gpus=2&vram=4GiB&exec=off&check=on&bar=large&peer=off&strict=off&seed=7
package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/sim"
	"github.com/gohal/gohal/internal/sim/access"
)

// The driver's name in URIs, and the target of a URI that names none.
const (
	Driver        = "vgpu"
	defaultTarget = "gfx942"
)

// machine is what a URI can say.
type machine struct {
	config sim.Config
	gpu    sim.GPU
	gpus   uint64

	check, stopAtNaN bool
	ignored          access.Checks
}

var options = map[string]func(m *machine, value string) error{
	"gpus": func(m *machine, v string) (err error) {
		if m.gpus, err = strconv.ParseUint(v, 10, 64); err != nil || m.gpus < 1 || m.gpus > sim.MaxGPUs {
			return fmt.Errorf("give a number from 1 to %d", sim.MaxGPUs)
		}
		return nil
	},
	"vram": func(m *machine, v string) error {
		if m.gpu.VRAM = input.ParseSize(v); m.gpu.VRAM < sim.MinVRAM || m.gpu.VRAM > sim.MaxVRAM {
			return fmt.Errorf("give a size from %dMiB to %dGiB", sim.MinVRAM>>20, sim.MaxVRAM>>30)
		}
		return nil
	},
	"seed": func(m *machine, v string) (err error) {
		if m.config.Seed, err = strconv.ParseUint(v, 10, 64); err != nil {
			return errors.New("give a number from 0 to 2^64-1")
		}
		return nil
	},
	"ignore": func(m *machine, v string) error {
		for name := range strings.SplitSeq(v, ",") {
			check := access.CheckNamed(name)
			if !check.Has(access.CheckMistakes) {
				return fmt.Errorf("give some of %v", access.CheckMistakes)
			}
			m.ignored |= check
		}
		return nil
	},
	"exec":   func(m *machine, v string) error { return choose(&m.config.ExecOff, v, "off", "on") },
	"check":  func(m *machine, v string) error { return choose(&m.check, v, "on", "off") },
	"nan":    func(m *machine, v string) error { return choose(&m.stopAtNaN, v, "stop", "pass") },
	"strict": func(m *machine, v string) error { return choose(&m.config.Lenient, v, "off", "on") },
	"peer":   func(m *machine, v string) error { return choose(&m.config.NoPeerAccess, v, "off", "on") },
	"bar":    func(m *machine, v string) error { return choose(&m.gpu.LargeBAR, v, "large", "small") },
	"hdp":    func(m *machine, v string) error { return choose(&m.gpu.NoFlushRegister, v, "off", "on") },
}

// Parse returns the machine that uri describes. URIs that mean the same give equal results.
// The options in others are for the caller to read. An error matches [hal.ErrInvalidArgument].
func Parse(uri hal.URI, others ...string) (sim.Config, error) {
	if uri.Driver != Driver {
		return sim.Config{}, fmt.Errorf("%w: %q is not the virtual GPU's driver; give a URI such as %s://%s",
			hal.ErrInvalidArgument, uri.Driver, Driver, defaultTarget)
	}
	target, err := sim.TargetFor(cmp.Or(strings.ToLower(uri.Path), defaultTarget))
	if err != nil {
		return sim.Config{}, fmt.Errorf("%w: %w", hal.ErrInvalidArgument, err)
	}
	m := machine{gpus: 1, gpu: sim.GPU{Target: target, VRAM: sim.DefaultVRAM}}
	for _, key := range slices.Sorted(maps.Keys(uri.Options)) {
		if slices.Contains(others, key) {
			continue
		}
		set, ok := options[key]
		if !ok {
			known := append(slices.Collect(maps.Keys(options)), others...)
			slices.Sort(known)
			return sim.Config{}, fmt.Errorf("%w: %s has no option %q; it has %s", hal.ErrInvalidArgument, Driver, key, strings.Join(known, ", "))
		}
		if err := set(&m, strings.ToLower(uri.Options[key])); err != nil {
			return sim.Config{}, fmt.Errorf("%w: %s option %s=%q: %w", hal.ErrInvalidArgument, Driver, key, uri.Options[key], err)
		}
	}
	if m.check {
		m.config.Checks = access.CheckMistakes &^ m.ignored
	}
	m.config.IgnoreConflicts = m.ignored.Has(access.CheckConflict)
	if m.stopAtNaN {
		m.config.Checks |= access.CheckNaN
	}
	if board := chip.ByName(target).Board; board != nil && board.APU {
		m.shareHostMemory()
	}
	m.config.GPUs = slices.Repeat([]sim.GPU{m.gpu}, int(m.gpus))
	return m.config, nil
}

// shareHostMemory gives an APU its memory as most are set up: beyond a small carve-out, it is a share of the host's.
func (m *machine) shareHostMemory() {
	const carveOut = 512 << 20
	if size := m.gpu.VRAM; size > carveOut {
		m.gpu.VRAM, m.gpu.GTT, m.config.HostMemory = carveOut, size, max(sim.DefaultHostMemory, 2*size)
	} else {
		m.gpu.GTT = size // Linux then reports the carve-out, which is no smaller.
	}
}

func choose(flag *bool, value, yes, no string) error {
	if *flag = value == yes; value != yes && value != no {
		return fmt.Errorf("give %s or %s", yes, no)
	}
	return nil
}
