package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/weights"
)

// openCodeOrWeights returns one of the two, or the error of whichever the path is more like.
func openCodeOrWeights(path string) (*executable.Inspection, *weights.File, error) {
	source, isTriton := sourceAt(path)
	code, codeErr := executable.Inspect(source)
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
