package program

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
)

// A declaration is a function's signature in MLIR, such as
//
//	sync func @main(%x: tensor<?x3xf32>, %n: i32) -> (%output0: tensor<3xi8>)
var (
	declaredLists  = regexp.MustCompile(`^[^(]*\((.*?)\) -> \((.*)\)$`)
	declaredName   = regexp.MustCompile(`(?:^|, )%([^%]*?): `)
	declaredTensor = regexp.MustCompile(`^tensor<((?:(?:\?|\d+)x)*)(complex<\w+>|\w+)[,>]`)
)

// parseDeclaration returns nothing for a text that it does not understand.
func parseDeclaration(text string) (params, results []Param) {
	lists := declaredLists.FindStringSubmatch(text)
	if lists == nil {
		return nil, nil
	}
	return parseParams(lists[1]), parseParams(lists[2])
}

func parseParams(list string) []Param {
	names, types := declaredName.FindAllStringSubmatch(list, -1), declaredName.Split(list, -1)
	params := make([]Param, len(names))
	for i := range params {
		params[i] = parseType(types[len(types)-len(names)+i])
		params[i].Name = names[i][1]
	}
	return params
}

// parseType reads a type and its attributes. The signature, not this, tells a scalar.
func parseType(text string) Param {
	typeName, _, _ := strings.Cut(text, " ")
	switch {
	case typeName == "!hal.buffer":
		return Param{Kind: KindBuffer}
	case typeName != "!hal.buffer_view" && !strings.HasPrefix(typeName, "tensor<"):
		return Param{Kind: KindOther}
	}
	tensor := declaredTensor.FindStringSubmatch(text)
	// With that attribute, the caller passes another type than the one declared.
	if tensor == nil || strings.Contains(text, "iree.abi.encoding") || parseElement(tensor[2]) == 0 {
		return Param{Kind: KindTensor}
	}
	shape := []int{}
	for extent := range strings.FieldsFuncSeq(tensor[1], func(r rune) bool { return r == 'x' }) {
		n, err := strconv.Atoi(extent)
		if err != nil {
			n = Dynamic
		}
		shape = append(shape, n)
	}
	return Param{Kind: KindTensor, Type: parseElement(tensor[2]), Shape: shape}
}

// elementNames turns the start of MLIR's name for a type into gohal's.
var elementNames = strings.NewReplacer("si", "i", "ui", "u", "i", "signless", "complex<f32>", "c64", "complex<f64>", "c128")

// parseElement returns zero for a type that gohal lacks.
func parseElement(name string) (element hal.ElementType) {
	if name == "i1" {
		return hal.Bool
	}
	_ = element.UnmarshalText([]byte(elementNames.Replace(name)))
	return element
}
