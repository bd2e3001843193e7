// Package survey learns what a program's file does not state: the weights that it
// needs, and the types of its tensors. It runs the program's bytecode against imports
// that only take notes, so it needs no device and runs no kernel.
package survey

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
	"github.com/gohal/gohal/internal/iree/vm"
)

// Dynamic is an extent that depends on the call.
const Dynamic = -1

// A loop that depends on what kernels compute may never end here. These limits end
// it: one for a run of a function, and one for the whole survey.
const (
	maxImportCalls = 1 << 18
	maxTime        = 2 * time.Second
)

var errTooLong = errors.New("the function calls too many imports")

// probes are the values that stand in turn for whatever depends on the call. An
// extent that is the same with all of them is static.
var probes = [...]int64{2, 64, 1024}

// Survey is what a module showed.
type Survey struct {
	// Weights lists the weights in the order of their first use.
	Weights []Weight
	// Signatures holds the exports by name.
	Signatures map[string]Signature
}

// Weight is a key, and how many of its bytes the program uses.
type Weight struct {
	Scope, Key string
	Size       int64
}

// Signature has an entry for each of a function's parameters and results.
type Signature struct{ Params, Results []Tensor }

// Tensor is a tensor's type. Both fields are zero where nothing was learnt.
type Tensor struct {
	Type  hal.ElementType
	Shape []int
}

// Run surveys a module. A function that fails leaves only what it had shown by then.
func Run(module *bytecode.Module) (*Survey, error) {
	ctx, cancel := context.WithTimeout(context.Background(), maxTime)
	defer cancel()
	s := &surveyor{Survey: Survey{Signatures: make(map[string]Signature)}, weightIndex: make(map[Weight]int), probe: probes[0]}
	instance, err := vm.Link(ctx, s.hostModules(module), module)
	if err != nil {
		return &s.Survey, err
	}
	for _, f := range instance.Functions() {
		s.Signatures[f.Name] = s.signature(ctx, instance, f)
	}
	_ = instance.Close(ctx) // Nothing real is released.
	return &s.Survey, nil
}

type surveyor struct {
	Survey
	// weightIndex finds a weight by its scope and key.
	weightIndex map[Weight]int

	// These describe the present run.
	probe       int64
	probeUsed   bool
	importCalls int
}

func (s *surveyor) signature(ctx context.Context, instance *vm.Instance, f *vm.Function) Signature {
	signature := Signature{Params: make([]Tensor, len(f.Signature.Params)), Results: make([]Tensor, len(f.Signature.Results))}
	successes := 0
	for _, s.probe = range probes {
		s.probeUsed, s.importCalls = false, 0
		results := make([]vm.Value, len(signature.Results))
		if err := instance.Call(ctx, f, s.arguments(f, signature.Params), results); err != nil {
			continue
		}
		for i, result := range results {
			if v, ok := result.Ref.(*view); ok {
				signature.Results[i].merge(*v.Tensor)
			} else if result.Ref != nil {
				result.Ref.Release()
			}
		}
		if successes++; !s.probeUsed {
			return signature
		}
	}
	if successes == 1 {
		for _, result := range signature.Results {
			for axis := range result.Shape {
				result.Shape[axis] = Dynamic
			}
		}
	}
	return signature
}

// arguments returns values whose types the function's assertions will write to params.
func (s *surveyor) arguments(f *vm.Function, params []Tensor) []vm.Value {
	args := make([]vm.Value, len(params))
	for i := range args {
		switch args[i].Kind = vm.Kind(f.Signature.Params[i]); args[i].Kind {
		case vm.Reference:
			args[i].Ref = &view{Tensor: &params[i], isArgument: true}
		case vm.I32, vm.I64:
			args[i].Bits = uint64(s.useProbe())
		}
	}
	return args
}

func (s *surveyor) useProbe() int64 {
	s.probeUsed = true
	return s.probe
}

// merge adds what another run showed.
func (t *Tensor) merge(other Tensor) {
	if t.Type == 0 {
		t.Type, t.Shape = other.Type, slices.Clone(other.Shape)
	}
	for axis := range min(len(t.Shape), len(other.Shape)) {
		if t.Shape[axis] != other.Shape[axis] {
			t.Shape[axis] = Dynamic
		}
	}
}
