package cp

import (
	"strings"

	"github.com/gohal/gohal/internal/amd/chip"
)

// Targets names the chips whose kernels the virtual GPU executes.
func Targets() []string {
	var names []string
	for _, c := range chip.All() {
		if c.ISA != nil {
			names = append(names, c.Name)
		}
	}
	return names
}

// ListTargets returns [Targets] as part of a sentence.
func ListTargets() string {
	names := Targets()
	last := len(names) - 1
	return strings.Join(names[:last], ", ") + " and " + names[last]
}
