package amdgpu

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/hsa"
)

// choose returns the indices of the GPUs that a URI's path names.
func choose(gpus []hsa.GPU, path string) ([]int, error) {
	var chosen []int
	switch path {
	case "":
		return []int{max(0, slices.IndexFunc(gpus, func(gpu hsa.GPU) bool { return !gpu.Unified }))}, nil
	case "*":
		for i := range gpus {
			chosen = append(chosen, i)
		}
	default:
		for item := range strings.SplitSeq(path, ",") {
			i, err := find(gpus, item)
			if err != nil {
				return nil, err
			}
			if slices.Contains(chosen, i) {
				return nil, fmt.Errorf("%w: %q names GPU %d a second time", hal.ErrInvalidArgument, item, i)
			}
			chosen = append(chosen, i)
		}
	}
	for _, i := range chosen {
		if first := &gpus[chosen[0]]; gpus[i].Target != first.Target {
			return nil, fmt.Errorf("%w: one device's GPUs need one target, but GPU %d is %s and GPU %d is %s; open them one by one",
				hal.ErrInvalidArgument, chosen[0], first.Target, i, gpus[i].Target)
		}
	}
	return chosen, nil
}

var pciAddress = regexp.MustCompile(`^([[:xdigit:]]{4,8}:)?[[:xdigit:]]{2}:[[:xdigit:]]{2}\.[0-7]$`)

// find returns the index of the GPU with an ordinal, a UUID or a PCI address.
func find(gpus []hsa.GPU, item string) (int, error) {
	var matches func(gpu hsa.GPU) bool
	if ordinal, err := strconv.ParseUint(item, 10, 31); err == nil {
		matches = func(gpu hsa.GPU) bool { return gpu.Ordinal == int(ordinal) }
	} else if parts := pciAddress.FindStringSubmatch(item); parts != nil {
		// Monitoring tools print the domain with four digits, eight or none.
		domain, _ := strconv.ParseUint(strings.TrimSuffix(parts[1], ":"), 16, 32)
		address := fmt.Sprintf("%04x:%s", domain, item[len(parts[1]):])
		matches = func(gpu hsa.GPU) bool { return strings.EqualFold(gpu.PCI, address) }
	} else if strings.HasPrefix(strings.ToUpper(item), "GPU-") {
		matches = func(gpu hsa.GPU) bool { return strings.EqualFold(gpu.UUID, item) }
	} else {
		return 0, fmt.Errorf("%w: %q is no ordinal, UUID (GPU-...) or PCI address (0000:c1:00.0)", hal.ErrInvalidArgument, item)
	}
	i := slices.IndexFunc(gpus, matches)
	switch {
	case i < 0:
		return 0, fmt.Errorf("%w: the GPU %s was %w; there are %s", hal.ErrNoDevice, item, hal.ErrNotFound, enumerate(gpus))
	case slices.ContainsFunc(gpus[i+1:], matches):
		return 0, fmt.Errorf("%w: %s names several partitions; pick one of %s", hal.ErrInvalidArgument, item, enumerate(gpus))
	}
	return i, nil
}

func enumerate(gpus []hsa.GPU) string {
	items := make([]string, len(gpus))
	for i, gpu := range gpus {
		items[i] = fmt.Sprintf("%d (%s, %s, %s)", gpu.Ordinal, gpu.Target, cmp.Or(gpu.UUID, "no UUID"), gpu.PCI)
	}
	return strings.Join(items, ", ")
}
