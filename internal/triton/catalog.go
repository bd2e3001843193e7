package triton

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
)

// Catalog holds the kernels for one chip, and finds them by name.
type Catalog struct {
	Kernels []*Kernel
	// byPath has each kernel under every trailing part of its path.
	byPath, bySymbol map[string][]*Kernel
}

// Catalogs sorts kernels by their targets.
func Catalogs(kernels []*Kernel) map[string]*Catalog {
	catalogs := make(map[string]*Catalog)
	for _, k := range kernels {
		c := catalogs[k.Target]
		if c == nil {
			c = &Catalog{byPath: make(map[string][]*Kernel), bySymbol: make(map[string][]*Kernel)}
			catalogs[k.Target] = c
		}
		c.Kernels, c.bySymbol[k.Symbol] = append(c.Kernels, k), append(c.bySymbol[k.Symbol], k)
		for _, tail := range tails(k.Path) {
			c.byPath[tail] = append(c.byPath[tail], k)
		}
	}
	// A whole path means its own kernel, which could otherwise have no name.
	for _, k := range kernels {
		catalogs[k.Target].byPath[k.Path] = []*Kernel{k}
	}
	return catalogs
}

// tails returns the trailing parts of a path, shortest first.
func tails(path string) []string {
	var parts []string
	for i := len(path) - 1; i >= 0; i-- {
		if path[i] == '/' {
			parts = append(parts, path[i+1:])
		}
	}
	return append(parts, path)
}

// ForGPU returns the catalog of the kernels that a GPU runs.
func ForGPU(kernels []*Kernel, gpu hal.GPUInfo) (*Catalog, error) {
	catalogs := Catalogs(kernels)
	chip, _, _ := strings.Cut(gpu.Target, ":")
	for _, target := range targetsFor(chip) {
		if c := catalogs[target]; c != nil {
			return c, nil
		}
	}
	advice := "they run on AMD's and NVIDIA's GPUs"
	if number, isCUDA := strings.CutPrefix(chip, "sm_"); isCUDA {
		advice = fmt.Sprintf(`compile them for GPUTarget("cuda", %s, 32)`, number)
	} else if strings.HasPrefix(chip, "gfx") {
		advice = fmt.Sprintf(`compile them for GPUTarget("hip", %q, %d)`, chip, gpu.WavefrontSize)
	}
	return nil, fmt.Errorf("%w: the kernels are for %.40q, and the device is %s; %s",
		hal.ErrIncompatible, slices.Sorted(maps.Keys(catalogs)), chip, advice)
}

// targetsFor lists the targets whose code runs on a chip, best first. A cubin runs on
// the later chips of its generation, but from sm_90 on Triton builds for one chip only.
func targetsFor(chip string) []string {
	const firstExact = 90
	targets := []string{chip}
	if n, err := strconv.Atoi(strings.TrimPrefix(chip, "sm_")); err == nil && n < firstExact {
		for earlier := n - 1; earlier >= n-n%10; earlier-- {
			targets = append(targets, "sm_"+strconv.Itoa(earlier))
		}
	}
	return targets
}

func (c *Catalog) candidates(name string) []*Kernel {
	if kernels := c.byPath[name]; kernels != nil {
		return kernels
	}
	return c.bySymbol[name]
}

// Name returns the plainest name that finds k alone.
func (c *Catalog) Name(k *Kernel) string {
	for _, name := range append([]string{k.Symbol}, tails(k.Path)...) {
		if found := c.candidates(name); len(found) == 1 && found[0] == k {
			return name
		}
	}
	return k.Path
}

// mostListed bounds the kernels that an error names, since a cache has thousands.
const mostListed = 12

// Lookup returns the one kernel whose path ends in name, or else whose symbol is name.
func (c *Catalog) Lookup(name string) (*Kernel, error) {
	switch found := c.candidates(name); len(found) {
	case 0:
		return nil, fmt.Errorf("kernel %q: %w; for %s there are %s", name, hal.ErrNotFound, c.Kernels[0].Target,
			list(c.Kernels, ", ", func(k *Kernel) string { return strconv.Quote(c.Name(k)) }))
	case 1:
		return found[0], nil
	default:
		return nil, fmt.Errorf("%w: the kernel %q has %d variants; ask for one of:\n\t%s",
			hal.ErrInvalidArgument, name, len(found), list(found, "\n\t", c.describe))
	}
}

func list(kernels []*Kernel, separator string, text func(*Kernel) string) string {
	var items []string
	for _, k := range kernels[:min(len(kernels), mostListed)] {
		items = append(items, text(k))
	}
	if more := len(kernels) - len(items); more > 0 {
		items = append(items, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(items, separator)
}

// describe gives what tells a variant from the others.
func (c *Catalog) describe(k *Kernel) string {
	text := fmt.Sprintf("%q: num_warps=%d, num_stages=%d, shared=%d", c.Name(k), k.Warps, k.Stages, k.SharedBytes)
	params, _ := k.signature() // Damage is reported if this variant is chosen.
	if params == nil {
		return text
	}
	signature := make([]string, len(params))
	for i, p := range params {
		signature[i] = strings.TrimSpace(p.TypeAndDivisor() + " " + p.Name)
	}
	return text + ", (" + strings.Join(signature, ", ") + ")"
}
