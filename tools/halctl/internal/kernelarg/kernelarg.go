// Package kernelarg reads the arguments of "halctl run", checks them against a
// kernel's parameters, and prints, saves or compares the results.
package kernelarg

import (
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gohal/gohal/tools/halctl/internal/bytesize"
	"github.com/gohal/gohal/tools/halctl/internal/compare"
	"github.com/gohal/gohal/tools/halctl/internal/element"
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
	Expect
	LDS
	Null
)

// Arg is one argument.
type Arg struct {
	// Index is its place among the kernel's parameters, and Text what the user typed.
	Index int
	Text  string
	Form  Form
	// Target is the file to write, or empty.
	Target string

	// Array is a scalar, or a buffer's contents: after [Arg.Load] those that it starts
	// with, and then its result. Hex has only Data, and Out no Data until it has a result.
	element.Array
	// Size is the bytes of a value, a buffer or shared memory.
	Size int64

	source, expected *input
	// untyped is set for raw bytes whose type nobody gave.
	untyped   bool
	reference *compare.Reference
	// before is what a compared buffer starts with.
	before []byte
}

// IsOutput reports whether the argument is a buffer whose contents are wanted afterwards.
func (a *Arg) IsOutput() bool { return a.Form == Out || a.Form == InOut || a.Form == Expect }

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
		a.Form, a.Size = Scalar, int64(element.Width(t))
		a.Array, err = element.Parse(t, rest)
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
		a.Form = In
		a.source, err = parseInput(rest)
	case word == "inout":
		a.Form, err = InOut, a.parseInOut(rest)
	case word == "out":
		a.Form, err = Out, a.parseOut(rest)
	case word == "expect":
		a.Form = Expect
		a.expected, err = parseInput(rest)
	default:
		return unknownForm(a.Text, hasRest)
	}
	return err
}

// thenExpect follows an in-place buffer's input, instead of a file to write.
const thenExpect = "expect:"

func (a *Arg) parseInOut(text string) error {
	source, target, err := cutTarget(text)
	if err != nil {
		return err
	}
	if a.source, err = parseInput(source); err != nil {
		return err
	}
	if expected, ok := strings.CutPrefix(target, thenExpect); ok {
		a.expected, err = parseInput(expected)
		return err
	}
	a.Target = target
	return nil
}

func (a *Arg) parseOut(text string) error {
	layout, target, err := cutTarget(text)
	if err != nil {
		return err
	}
	if strings.HasPrefix(target, thenExpect) {
		return fmt.Errorf("write %s alone, or inout:%s=0:%[1]s for a buffer that must start zeroed", target, layout)
	}
	if a.Array, err = element.ParseLayout(layout); err != nil {
		return err
	}
	a.Target = target
	a.Size, err = element.Size(a.Type, a.Shape)
	return err
}

func unknownForm(text string, hasColon bool) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return fmt.Errorf("a number needs its type, as in f32:%s or i32:5", text)
	}
	if !hasColon && (filepath.Ext(text) != "" || strings.Contains(text, "=")) {
		return fmt.Errorf("a buffer needs its direction, as in in:%s", text)
	}
	return errors.New("an argument is TYPE:NUMBER, in:FILE, out:SHAPExTYPE[:FILE], inout:FILE[:FILE], expect:FILE, lds:BYTES, hex:DIGITS or null; " +
		"the types are " + element.Names)
}

// cutTarget splits off the output's name, at the first colon that is no drive letter's.
func cutTarget(text string) (before, target string, err error) {
	start := 0
	if i := strings.Index(text, "=@"); i >= 0 && !strings.Contains(text[:i], ":") {
		start = i + len("=@")
	}
	start += len(filepath.VolumeName(text[start:]))
	before, target, found := strings.Cut(text[start:], ":")
	if found && target == "" {
		err = errors.New("a file's name must follow the last colon")
	}
	return text[:start] + before, target, err
}
