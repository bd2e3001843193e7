package program

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/bytecode"
	"github.com/gohal/gohal/internal/iree/vm"
	"github.com/gohal/gohal/program/internal/survey"
)

// export is a function, as far as its file describes it.
type export struct {
	Function
	// labels names each argument for errors.
	labels   []string
	function *vm.Function
	// index is its place among the program's functions.
	index int
}

func newExport(from bytecode.Export) *export {
	// The files of ONNX and PyTorch models have no attributes. Only its name marks their async function.
	params, hasFences := strings.CutSuffix(from.Signature.Params, "rr")
	async := hasFences && (from.Attributes["iree.abi.model"] == "coarse-fences" || strings.HasSuffix(from.Name, "$async"))
	if !async {
		params = from.Signature.Params
	}
	declaredParams, declaredResults := parseDeclaration(from.Attributes["iree.abi.declaration"])
	e := &export{Function: Function{
		Name: from.Name, Async: async,
		Params:  newParams("input", params, declaredParams),
		Results: newParams("output", from.Signature.Results, declaredResults),
	}}
	for i, p := range e.Params {
		e.labels = append(e.labels, fmt.Sprintf("argument %d (%s)", i, p.Name))
	}
	return e
}

// newParams describes the letters of a signature, with what the declaration adds.
func newParams(prefix, letters string, declared []Param) []Param {
	if len(declared) != len(letters) {
		declared = nil
	}
	params := make([]Param, len(letters))
	for i, kind := range []vm.Kind(letters) {
		p := Param{Name: fmt.Sprint(prefix, i), Kind: KindTensor}
		if declared != nil {
			p = declared[i]
		}
		if scalar, ok := scalarTypes[kind]; ok {
			p = Param{Name: p.Name, Kind: KindScalar, Type: scalar}
		}
		params[i] = p
	}
	return params
}

// completed returns f with the types that its file leaves out, and that a survey found.
func (f Function) completed(found survey.Signature) Function {
	f = f.clone()
	complete := func(params []Param, tensors []survey.Tensor) {
		for i := range min(len(params), len(tensors)) {
			if p := &params[i]; p.Kind == KindTensor && p.Type == 0 && slices.Contains(hal.ElementTypes(), tensors[i].Type) {
				p.Type, p.Shape = tensors[i].Type, tensors[i].Shape
			}
		}
	}
	complete(f.Params, found.Params)
	complete(f.Results, found.Results)
	return f
}

func (f Function) isComplete() bool {
	return !slices.ContainsFunc(slices.Concat(f.Params, f.Results), func(p Param) bool { return p.Kind == KindTensor && p.Type == 0 })
}

// surveyFunctions describes the exports, in their order.
func (p *Program) surveyFunctions() []Function {
	surveys := make(map[*bytecode.Module]*survey.Survey)
	functions := make([]Function, len(p.exports))
	for i, e := range p.exports {
		if functions[i] = e.Function; e.isComplete() {
			continue
		}
		m := e.function.Module
		if surveys[m] == nil {
			surveys[m], _ = survey.Run(m) // After an error the types stay unknown.
		}
		functions[i] = e.completed(surveys[m].Signatures[e.function.Name])
	}
	return functions
}
