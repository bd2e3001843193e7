package program

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program/internal/survey"
)

// Function describes a function of a program.
type Function struct {
	Name    string  `json:"name"`
	Params  []Param `json:"params"`
	Results []Param `json:"results"`
	// Async is set if it was compiled to take fences. A call supplies those, so they
	// are not among Params.
	Async bool `json:"async"`
}

// String returns the signature, as in "main(input0 f32[? 64]) (output0 f32[? 32])".
func (f Function) String() string {
	signature := f.Name + formatParams(f.Params)
	if len(f.Results) > 0 {
		signature += " " + formatParams(f.Results)
	}
	return signature
}

func formatParams(params []Param) string {
	texts := make([]string, len(params))
	for i, p := range params {
		texts[i] = p.Name + " " + p.typeName()
	}
	return "(" + strings.Join(texts, ", ") + ")"
}

func (f Function) clone() Function {
	f.Params, f.Results = slices.Clone(f.Params), slices.Clone(f.Results)
	for _, params := range [][]Param{f.Params, f.Results} {
		for i := range params {
			params[i].Shape = slices.Clone(params[i].Shape)
		}
	}
	return f
}

// Kind says what a parameter takes, or what a result is.
type Kind string

// The kinds.
const (
	// KindTensor is a [*buffer.Tensor].
	KindTensor Kind = "tensor"
	// KindScalar is a [Scalar].
	KindScalar Kind = "scalar"
	// KindBuffer is the memory of a tensor of any type, such as the place for a result.
	KindBuffer Kind = "buffer"
	// KindOther is something that no call can pass or return, such as a list.
	KindOther Kind = "other"
)

// Dynamic is an extent that may differ from call to call.
const Dynamic = survey.Dynamic

// Param describes a parameter or a result.
type Param struct {
	// Name is "input0", "output0" and so on, unless the model gave a name.
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Type is zero, and Shape nil, where the program does not tell.
	Type  hal.ElementType `json:"type,omitzero"`
	Shape []int           `json:"shape"`
}

// typeName returns the type as a tensor prints its own, with ? for a dynamic extent.
func (p *Param) typeName() string {
	switch {
	case p.Type == 0:
		return string(p.Kind)
	case p.Kind == KindScalar:
		return p.Type.String()
	}
	extents := make([]string, len(p.Shape))
	for axis, extent := range p.Shape {
		if extents[axis] = strconv.Itoa(extent); extent == Dynamic {
			extents[axis] = "?"
		}
	}
	return fmt.Sprintf("%v%v", p.Type, extents)
}

// check refuses an argument that does not suit what is known of the parameter.
func (p *Param) check(arg Value, label string) error {
	if p.Kind == KindOther {
		return &hal.UnsupportedError{Feature: label + ", which is neither a tensor nor a scalar"}
	}
	var given string
	switch arg := arg.(type) {
	case Scalar:
		if p.Kind == KindScalar && arg.Type() == p.Type {
			return nil
		}
		given = fmt.Sprintf("the %v scalar %v", arg.Type(), arg)
	case *buffer.Tensor:
		if arg != nil && p.Kind != KindScalar && (p.Type == 0 || p.admits(arg)) {
			return nil
		}
		given = arg.String()
	case nil:
		given = "nil"
	default:
		given = fmt.Sprintf("a %T", arg)
	}
	wanted := p.typeName()
	if p.Kind == KindScalar {
		wanted = "a scalar of type " + wanted
	} else if p.Type == 0 {
		wanted = "a tensor"
	}
	return fmt.Errorf("%w: %s is %s, and the function takes %s", hal.ErrInvalidArgument, label, given, wanted)
}

func (p *Param) admits(t *buffer.Tensor) bool {
	return t.Type().Matches(p.Type) &&
		slices.EqualFunc(p.Shape, t.Shape(), func(wanted, given int) bool { return wanted == Dynamic || wanted == given })
}
