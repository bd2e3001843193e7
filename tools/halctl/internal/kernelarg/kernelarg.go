// Package kernelarg reads the arguments of "halctl run", checks them against a
// kernel's parameters, and prints or saves the results.
package kernelarg

import (
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
	"github.com/gohal/gohal/tools/halctl/internal/element"
	"github.com/gohal/gohal/tools/halctl/internal/npy"
)

// Form is how an argument is written.
type Form uint8

// The forms.
const (
	Scalar Form = iota
	Hex
	In
	Out
	InOut
	LDS
	Null
)

// Arg is one argument.
type Arg struct {
	// Index is its place among the kernel's parameters, and Text what the user typed.
	Index int
	Text  string
	Form  Form
	// Source is the file to read. Target is the file to write, or empty to print.
	Source, Target string

	// Type, Shape and Size describe a scalar or a buffer, after [Arg.Load] if it
	// has a Source. Shared memory has only a Size.
	Type  element.Type
	Shape []int
	Size  int64
	// Data holds a value, a buffer's input, or its result.
	Data []byte
}

// IsOutput reports whether the argument is a buffer whose contents are wanted afterwards.
func (a *Arg) IsOutput() bool { return a.Form == Out || a.Form == InOut }

// Explain says which argument an error is about.
func (a *Arg) Explain(err error) error {
	return fmt.Errorf("argument %d, %q: %w", a.Index, a.Text, err)
}

// Parse reads arguments. It opens no file.
func Parse(texts []string) ([]*Arg, error) {
	args := make([]*Arg, len(texts))
	for i, text := range texts {
		args[i] = &Arg{Index: i, Text: text}
		if err := args[i].parse(); err != nil {
			return nil, args[i].Explain(err)
		}
	}
	return args, nil
}

func (a *Arg) parse() (err error) {
	word, rest, hasRest := strings.Cut(a.Text, ":")
	word = strings.ToLower(strings.TrimSpace(word))
	if t, ok := element.Lookup(word); ok {
		a.Form, a.Type, a.Size = Scalar, t, int64(t.Size())
		a.Data, err = t.Parse(rest)
		return err
	}
	switch {
	case word == "null" && !hasRest:
		a.Form = Null
	case word == "hex":
		a.Form = Hex
		if a.Data, err = hex.DecodeString(rest); err != nil || rest == "" {
			return errors.New("hex takes two digits for each byte, in memory's order")
		}
		a.Size = int64(len(a.Data))
	case word == "lds":
		var size bytesize.Size
		err = size.Set(rest)
		a.Form, a.Size = LDS, int64(size)
	case word == "in":
		a.Form, a.Source = In, rest
	case word == "inout":
		a.Form = InOut
		a.Source, a.Target, err = cutTarget(rest)
	case word == "out":
		var shape string
		shape, a.Target, err = cutTarget(rest)
		a.Form, err = Out, errors.Join(err, a.parseShape(shape))
	default:
		return unknownForm(a.Text, hasRest)
	}
	if a.Source == "" && (a.Form == In || a.Form == InOut) {
		return fmt.Errorf("a file's name must follow, as in %s:a.npy", word)
	}
	return err
}

func unknownForm(text string, hasColon bool) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return fmt.Errorf("a number needs its type, as in f32:%s or i32:5", text)
	}
	if !hasColon && filepath.Ext(text) != "" {
		return fmt.Errorf("a file needs its direction, as in in:%s", text)
	}
	return errors.New("an argument is TYPE:NUMBER, in:FILE, out:SHAPExTYPE[:FILE], inout:FILE[:FILE], lds:BYTES, hex:DIGITS or null; " +
		"the types are " + element.Names)
}

// cutTarget splits off the output's name, at the first colon that is no drive letter's.
func cutTarget(text string) (before, target string, err error) {
	volume := filepath.VolumeName(text)
	before, target, found := strings.Cut(text[len(volume):], ":")
	if found && target == "" {
		err = errors.New("a file's name must follow the last colon")
	}
	return volume + before, target, err
}

func (a *Arg) parseShape(text string) error {
	malformed := fmt.Errorf("%q is not a shape and a type, such as 4x64xf32; the types are %s", text, element.Names)
	parts := strings.Split(strings.ToLower(text), "x")
	lengths, name := parts[:len(parts)-1], strings.TrimSpace(parts[len(parts)-1])
	t, ok := element.Lookup(name)
	if !ok {
		return malformed
	}
	if len(lengths) > npy.MaxDimensions {
		return fmt.Errorf("a shape has at most %d dimensions", npy.MaxDimensions)
	}
	// Zeros are left out of the product that is held to the limit, as in NumPy.
	size, empty := int64(t.Size()), false
	for _, length := range lengths {
		n, err := strconv.Atoi(strings.TrimSpace(length))
		if n < 0 || errors.Is(err, strconv.ErrSyntax) {
			return malformed
		}
		if int64(n) > npy.MaxDataSize/size {
			return fmt.Errorf("a buffer holds at most %v", bytesize.Size(npy.MaxDataSize))
		}
		a.Shape, size, empty = append(a.Shape, n), size*int64(max(n, 1)), empty || n == 0
	}
	if a.Type = t; !empty {
		a.Size = size
	}
	return nil
}
