package program

import (
	"errors"
	"fmt"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/program/internal/survey"
)

// Description is what a .vmfb offers and needs. None of its own slices is nil.
type Description struct {
	// Module is the name by which other modules import its functions.
	Module string `json:"module"`
	// Dependencies names the modules that it imports. Those other than "hal" and
	// "io_parameters" come from [WithModule].
	Dependencies []string   `json:"dependencies"`
	Functions    []Function `json:"functions"`
	Devices      []Device   `json:"devices"`
	Weights      []Weight   `json:"weights"`
}

// Weight is a weight that a program needs.
type Weight struct {
	Scope string `json:"scope"`
	Key   string `json:"key"`
	// Size is the least that it must have, in bytes.
	Size int64 `json:"size"`
}

// Inspect describes a .vmfb. It needs no device, and runs no kernel: it finds the
// weights, and the types that the file does not state, by a dry run of the bytecode.
func Inspect(source executable.Source) (*Description, error) {
	m, err := openModule(source)
	if err != nil {
		return nil, fmt.Errorf("inspect program: %w", err)
	}
	found, err := survey.Run(m.Module)
	if err = errors.Join(err, m.close()); err != nil {
		return nil, fmt.Errorf("inspect program: %s: %w", m.source, err)
	}
	d := &Description{Module: m.Name, Dependencies: []string{}, Functions: []Function{}, Devices: m.devices(), Weights: []Weight{}}
	for _, dependency := range m.Dependencies {
		d.Dependencies = append(d.Dependencies, dependency.Name)
	}
	for _, e := range m.Exports {
		// The survey has all exports but the initializers.
		if signature, ok := found.Signatures[e.Name]; ok {
			d.Functions = append(d.Functions, newExport(e).completed(signature))
		}
	}
	for _, w := range found.Weights {
		d.Weights = append(d.Weights, Weight(w))
	}
	return d, nil
}
