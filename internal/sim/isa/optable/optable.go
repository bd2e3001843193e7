// Package optable says which operation each instruction stands for, in each generation.
//
// AMD renames instructions between generations, and now and then gives an old name
// a new meaning. So nothing is derived from how a name is spelled: every mnemonic has
// a row, and one that has none does not run. A row in a file of the folder operations is
//
//	mnemonic  generations  operation  attributes...
//
// such as
//
//	v_fmac_f32             9-12  v_fma_f32  acc
//	global_load_d16_hi_u8  11-12  load(u8)  high
//
// The operation names the code that implements it, which all generations share. It may
// have arguments. The file unsupported.txt lists the rest, with the reason for each.
package optable

import (
	"embed"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/gohal/gohal/internal/amd/chip"
)

//go:embed operations/*.txt unsupported.txt
var files embed.FS

// Operation is what an instruction does.
type Operation struct {
	// Mnemonic is LLVM's name for the instruction.
	Mnemonic string
	// Name and Args choose the implementation. Name is empty if there is none.
	Name string
	Args []string
	// Reason says why there is none, unless the instruction is in no list at all.
	Reason string

	attributes Attribute
}

// Has reports whether the operation has any of the attributes.
func (o *Operation) Has(a Attribute) bool { return o.attributes&a != 0 }

// Table holds the operations of one generation, by their mnemonics.
type Table map[string]*Operation

// Lookup returns the operation of a mnemonic. If that is not listed, the result has no Name.
func (t Table) Lookup(mnemonic string) *Operation {
	if op, ok := t[mnemonic]; ok {
		return op
	}
	return &Operation{Mnemonic: mnemonic}
}

// For returns the table of a generation.
func For(g chip.Generation) (Table, error) {
	paths, err := fs.Glob(files, "operations/*.txt")
	if err != nil {
		return nil, err
	}
	t := Table{}
	for _, path := range append(paths, "unsupported.txt") {
		text, err := files.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if err := t.read(string(text), g); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return t, nil
}

// read adds the rows of a file that apply to g. After a line that starts with "reason:",
// rows have only a mnemonic and its generations.
func (t Table) read(text string, g chip.Generation) error {
	var reason string
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, "reason:"); ok {
			reason = strings.TrimSpace(rest)
			continue
		}
		columns := strings.Fields(line)
		if len(columns) == 0 || strings.HasPrefix(line, "#") {
			continue
		}
		if err := t.add(columns, reason, g); err != nil {
			return fmt.Errorf("%s: %w", columns[0], err)
		}
	}
	return nil
}

func (t Table) add(columns []string, reason string, g chip.Generation) error {
	if len(columns) < 2 || (len(columns) == 2) != (reason != "") {
		return fmt.Errorf("a row of %d columns", len(columns))
	}
	first, last, err := parseGenerations(columns[1])
	if err != nil || g < first || g > last {
		return err
	}
	op := &Operation{Mnemonic: columns[0], Reason: reason}
	if t[op.Mnemonic] != nil {
		return fmt.Errorf("a second row for gfx%d", g)
	}
	t[op.Mnemonic] = op
	if reason != "" {
		return nil
	}
	name, args, hasArgs := strings.Cut(strings.TrimSuffix(columns[2], ")"), "(")
	if op.Name = name; hasArgs {
		op.Args = strings.Split(args, ",")
	}
	for _, word := range columns[3:] {
		a, ok := attributes[word]
		if !ok {
			return fmt.Errorf("unknown attribute %q", word)
		}
		op.attributes |= a
	}
	return nil
}

// parseGenerations reads a number such as 9, or a range such as 10-12.
func parseGenerations(text string) (first, last chip.Generation, err error) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	low, err := strconv.ParseUint(from, 10, 32)
	if err != nil {
		return 0, 0, err
	}
	high, err := strconv.ParseUint(to, 10, 32)
	return chip.Generation(low), chip.Generation(high), err
}
