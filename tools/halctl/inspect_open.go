package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/program"
	"github.com/gohal/gohal/weights"
)

// programFormat is what an inspection calls a .vmfb.
const programFormat = "iree-vmfb"

// codeFile is a file of AMDGPU code, or an IREE program, or both.
type codeFile struct {
	format  string
	targets []string
	// inspection is nil for a program that has no AMDGPU code.
	inspection *executable.Inspection
	// A .vmfb has a program, or else the reason why that cannot be read.
	program        *program.Description
	programProblem error
}

func openCode(source executable.Source, isTriton bool) (*codeFile, error) {
	inspection, err := executable.Inspect(source)
	if errors.Is(err, hal.ErrIncompatible) && !isTriton {
		description, programErr := program.Inspect(source)
		if errors.Is(programErr, program.ErrNotProgram) {
			return nil, err
		}
		return &codeFile{format: programFormat, targets: []string{}, program: description}, programErr
	}
	if err != nil {
		return nil, err
	}
	file := &codeFile{format: inspection.Format(), targets: inspection.Targets(), inspection: inspection}
	if file.format == programFormat { // One of another release of IREE still has kernels to list.
		file.program, file.programProblem = program.Inspect(source)
	}
	return file, nil
}

func (f *codeFile) objects(yield func(executable.Object, error) bool) {
	if f.inspection != nil {
		f.inspection.Objects()(yield)
	}
}

func (f *codeFile) close() error {
	if f.inspection == nil {
		return nil
	}
	return f.inspection.Close()
}

// openCodeOrWeights returns one of the two, or the error of whichever the path is more like.
func openCodeOrWeights(path string) (*codeFile, *weights.File, error) {
	source, isTriton := sourceAt(path)
	code, codeErr := openCode(source, isTriton)
	if codeErr == nil {
		return code, nil, nil
	}
	if isTriton { // Its errors have only the paths within the folder.
		codeErr = fmt.Errorf("%s: %w", path, codeErr)
	}
	info, err := os.Stat(path)
	// A folder that has kernels is not searched for weights, even if they are damaged.
	if err != nil || !info.Mode().IsRegular() && !errors.Is(codeErr, hal.ErrNotFound) {
		return nil, nil, codeErr
	}
	tensors, err := weights.Open(path)
	switch {
	case err == nil:
		return nil, tensors, nil
	case errors.Is(err, weights.ErrNotWeights) && info.IsDir():
		return nil, nil, fmt.Errorf("%s has no weights, and no kernels of Triton's: a NAME.json with NAME.hsaco beside it", path)
	case errors.Is(err, weights.ErrNotWeights), isTriton && !info.IsDir() && !strings.HasSuffix(path, ".index.json"):
		return nil, nil, codeErr
	}
	return nil, nil, err
}
