package cp

import (
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
)

// ListTargets names the chips whose kernels the virtual GPU executes, as part of a sentence.
func ListTargets() string {
	var names []string
	for _, c := range chip.All() {
		if c.ISA != nil {
			names = append(names, c.Name)
		}
	}
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " or " + names[last]
}

// CheckExecutes returns a [hal.UnsupportedError] if the virtual GPU cannot execute a chip's kernels.
func CheckExecutes(c *chip.Chip) error {
	if c.ISA != nil {
		return nil
	}
	return &hal.UnsupportedError{Feature: "the virtual GPU cannot execute " + c.Name + " code, only that of " + ListTargets()}
}
