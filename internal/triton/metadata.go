// Package triton reads the files that Triton's compiler writes for a kernel:
// NAME.json, which says how to launch it, its code in NAME.hsaco or NAME.cubin,
// and NAME.ttir, which alone has its signature.
package triton

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

// Backend is Triton's name for a family of GPUs.
type Backend string

// The backends.
const (
	HIP  Backend = "hip"
	CUDA Backend = "cuda"
)

var codeExtensions = map[Backend]string{HIP: ".hsaco", CUDA: ".cubin"}

// Metadata is what a kernel's JSON says about launching it.
type Metadata struct {
	// Symbol is the kernel's name in its code. Its variants share it.
	Symbol  string
	Backend Backend
	// Target is the chip, as a device names it: "gfx942" or "sm_90".
	Target                  string
	Warps, WarpSize, Stages uint32
	// SharedBytes is the dynamic shared memory that each launch must ask for.
	SharedBytes uint32
	// Cooperative is set if each launch must be a cooperative one.
	Cooperative bool
	// Scratch has an entry for each pointer that follows the kernel's own parameters.
	Scratch []Scratch
	// Refusal says why no driver can launch the kernel, or is nil.
	Refusal error
}

// Scratch is a pointer to memory that the launcher provides.
type Scratch struct {
	Name string
	// BytesPerGroup is zero if the kernel does not use it.
	BytesPerGroup uint32
}

// GroupItems returns the size of a workgroup.
func (m *Metadata) GroupItems() uint32 { return m.Warps * m.WarpSize }

// document is the part of the JSON that matters. A pointer tells whether its key is there.
type document struct {
	Name   string `json:"name"`
	Target struct {
		Backend Backend `json:"backend"`
		// Arch is a string for AMD, and a number for NVIDIA.
		Arch     json.RawMessage `json:"arch"`
		WarpSize uint8           `json:"warp_size"`
	} `json:"target"`
	Version *string `json:"triton_version"`

	// WarpSize, where it is given, is the one that the kernel was built for.
	WarpSize    uint8   `json:"warp_size"`
	Warps       uint16  `json:"num_warps"`
	Stages      uint32  `json:"num_stages"`
	Shared      *uint32 `json:"shared"`
	CTAs        uint32  `json:"num_ctas"`
	Cooperative bool    `json:"launch_cooperative_grid"`

	GlobalScratch       uint32  `json:"global_scratch_size"`
	GlobalScratchAlign  uint32  `json:"global_scratch_align"`
	ProfileScratch      *uint32 `json:"profile_scratch_size"`
	ProfileScratchAlign uint32  `json:"profile_scratch_align"`
}

func parseMetadata(data []byte) (Metadata, error) {
	var d document
	if err := json.Unmarshal(data, &d); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return Metadata{}, input.Damaged("it is not the JSON that Triton writes: %q has a JSON %s", wrong.Field, wrong.Value)
		}
		return Metadata{}, input.Damaged("it is not JSON: %w", err)
	}
	if key := d.missingKey(); key != "" {
		return Metadata{}, input.Damaged("it is not the JSON that Triton writes: it has no %q", key)
	}
	m := Metadata{
		Symbol: d.Name, Backend: d.Target.Backend, Target: strings.Trim(string(d.Target.Arch), `"`),
		Warps: uint32(d.Warps), WarpSize: uint32(cmp.Or(d.WarpSize, d.Target.WarpSize)), Stages: d.Stages,
		SharedBytes: *d.Shared, Cooperative: d.Cooperative, Scratch: d.scratch(), Refusal: d.refusal(),
	}
	if _, known := codeExtensions[m.Backend]; !known {
		return Metadata{}, input.Unsupported("it is for Triton's backend %.40q", m.Backend)
	}
	if m.Backend == CUDA {
		m.Target = "sm_" + m.Target
	}
	return m, nil
}

func (d *document) missingKey() string {
	switch {
	case d.Name == "":
		return "name"
	case d.Target.Backend == "" || len(d.Target.Arch) == 0 || d.Target.WarpSize == 0:
		return "target"
	case d.Warps == 0:
		return "num_warps"
	case d.Shared == nil:
		return "shared"
	}
	return ""
}

// scratch lists the trailing pointers. Triton 3.3 added the first, along with the key
// for its own version, and 3.5 the second. On AMD the first long had no key of its own.
func (d *document) scratch() []Scratch {
	global := Scratch{Name: "global_scratch", BytesPerGroup: d.GlobalScratch}
	switch {
	case d.ProfileScratch != nil:
		return []Scratch{global, {Name: "profile_scratch", BytesPerGroup: *d.ProfileScratch}}
	case d.Version != nil:
		return []Scratch{global}
	}
	return nil
}

func (d *document) refusal() error {
	switch align := max(d.GlobalScratchAlign, d.ProfileScratchAlign); {
	case d.CTAs > 1:
		return &hal.UnsupportedError{Feature: fmt.Sprintf("a launch in clusters (num_ctas=%d)", d.CTAs)}
	case align > hal.Alignment:
		return &hal.UnsupportedError{Feature: fmt.Sprintf("scratch memory that is aligned to %d bytes", align)}
	}
	return nil
}
