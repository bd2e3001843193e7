// Package target reads and writes LLVM's target ids, which name a processor and the
// settings of its features, and decides which code runs on which device.
package target

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
)

// Triple is what precedes a target id in its full form, the ISA name of HSA.
const Triple = "amdgcn-amd-amdhsa--"

// triple matches every spelling of it. From LLVM 23 on the architecture may be "amdgpu" with
// a version, such as amdgpu9.42. The empty environment may be "unknown", or left out.
var triple = regexp.MustCompile(`^(amdgcn|amdgpu[^-]*)-amd-amdhsa-([a-z]*-)?`)

// processorName and featureSetting take names that this package does not know.
var (
	processorName  = regexp.MustCompile(`^gfx\d[\da-z-]*$`)
	featureSetting = regexp.MustCompile(`^[a-z][\w-]*[+-]$`)
)

// Processor is LLVM's name for a chip, such as "gfx90a", or for a generic family
// of chips, such as "gfx11-generic". It may be one that the table of chips lacks.
type Processor string

// Chip looks the processor up.
func (p Processor) Chip() chip.Chip { return chip.ByName(string(p)) }

// Feature is the setting of a target feature.
type Feature uint8

const (
	// Any marks code that runs with either setting, and a processor without the feature.
	Any Feature = iota
	// Off is written "-".
	Off
	// On is written "+".
	On
)

// ID is a target id, such as gfx90a:sramecc+:xnack-. It describes what code
// needs, or what a device is; a device has each feature of its processor On or Off.
type ID struct {
	Processor Processor
	SRAMECC   Feature
	XNACK     Feature
	// Others holds the settings of features that are newer than this package, as in ":new+".
	Others string
	// Family is the generic processor whose code a device runs, if its runtime names one.
	// It wins over the table of chips, which can only guess for a newer chip.
	Family Processor
}

// Device returns the id of a device. It ignores the setting of a feature that p lacks.
// A chip that the table lacks is known to have only the features that are on.
func Device(p Processor, srameccOn, xnackOn bool) ID {
	c := p.Chip()
	if !c.Listed() {
		c.SRAMECC, c.XNACK = srameccOn, xnackOn
	}
	return ID{Processor: p, SRAMECC: setting(c.SRAMECC, srameccOn), XNACK: setting(c.XNACK, xnackOn)}
}

func setting(present, on bool) Feature {
	switch {
	case !present:
		return Any
	case on:
		return On
	default:
		return Off
	}
}

// Parse parses [TRIPLE-]PROCESSOR[:FEATURE±]..., with the features in any order.
// The processor and the features need only be well formed, not known.
func Parse(s string) (ID, error) {
	id, err := parse(s)
	if err != nil {
		return ID{}, fmt.Errorf("%w: target id %.100q: %w", hal.ErrInvalidArgument, s, err)
	}
	return id, nil
}

func parse(s string) (ID, error) {
	parts := strings.Split(triple.ReplaceAllString(s, ""), ":")
	if !processorName.MatchString(parts[0]) {
		return ID{}, fmt.Errorf("%.100q is not a processor such as gfx942 or gfx11-generic", parts[0])
	}
	id, seen := ID{Processor: Processor(parts[0])}, make(map[string]bool)
	for _, part := range slices.Sorted(slices.Values(parts[1:])) {
		if !featureSetting.MatchString(part) {
			return ID{}, fmt.Errorf("%.100q is not a feature's setting such as sramecc+ or xnack-", part)
		}
		name, feature := part[:len(part)-1], setting(true, strings.HasSuffix(part, "+"))
		switch {
		case seen[name]:
			return ID{}, fmt.Errorf("%.100s is given twice", name)
		case name == "sramecc":
			id.SRAMECC = feature
		case name == "xnack":
			id.XNACK = feature
		default:
			id.Others += ":" + part
		}
		seen[name] = true
	}
	return id, nil
}

// String returns the id in LLVM's canonical form, without the [Triple].
func (id ID) String() string {
	return string(id.Processor) + id.SRAMECC.suffix("sramecc") + id.XNACK.suffix("xnack") + id.Others
}

func (f Feature) suffix(name string) string {
	switch f {
	case On:
		return ":" + name + "+"
	case Off:
		return ":" + name + "-"
	default:
		return ""
	}
}

// RunsOn reports whether code built for id runs on device.
func (id ID) RunsOn(device ID) bool { return id.Rank(device) > 0 }

// Rank says how well code built for id suits device: 0 if it does not run there,
// and otherwise the higher the better. Code for the very chip beats generic code;
// after that, the more features it fixes the better.
func (id ID) Rank(device ID) int {
	const genericRank, exactRank = 1, 4 // further apart than the number of features

	var rank int
	switch id.Processor {
	case "":
		return 0
	case device.Processor:
		rank = exactRank
	case cmp.Or(device.Family, Processor(device.Processor.Chip().Family)):
		rank = genericRank
	default:
		return 0
	}
	if id.Others != "" && id.Others != device.Others {
		return 0
	}
	for _, f := range [...]struct{ need, have Feature }{{id.SRAMECC, device.SRAMECC}, {id.XNACK, device.XNACK}} {
		if f.need == Any {
			continue
		}
		if f.have == Any && !device.Processor.Chip().Listed() {
			f.have = Off
		}
		if f.need != f.have {
			return 0
		}
		rank++
	}
	return rank
}
