package program

import (
	"errors"
	"fmt"
	"io"

	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
	"github.com/gohal/gohal/internal/front/seal"
	"github.com/gohal/gohal/internal/iree/bytecode"
	"github.com/gohal/gohal/internal/iree/vmfb"
)

// ErrNotProgram reports a file that does not even start as a .vmfb does. It comes
// with [hal.ErrMalformed].
var ErrNotProgram = errors.New("not an IREE program (.vmfb)")

// module is an open .vmfb.
type module struct {
	*bytecode.Module
	// source is the name of its source, for errors.
	source string
	// file is nil if there is none to close.
	file io.Closer
}

func openModule(source executable.Source) (*module, error) {
	open := seal.Open(&source).Open
	if open == nil {
		return nil, fmt.Errorf("%w: the source is empty", hal.ErrInvalidArgument)
	}
	opened, file, err := open()
	if err != nil {
		return nil, err
	}
	m := &module{source: opened.Name, file: file}
	if m.Module, err = decode(opened); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", m.source, err), m.close())
	}
	return m, nil
}

func decode(source hal.Source) (*bytecode.Module, error) {
	const magicBytes = 16
	var head []byte
	r := io.NewSectionReader(source.Data, 0, source.Size)
	if source.Data != nil {
		var err error
		if head, err = input.Head(r, magicBytes); err != nil {
			return nil, err
		}
	}
	if !vmfb.IsModule(head) {
		return nil, fmt.Errorf("%w: %w; iree-compile makes one from a model", hal.ErrMalformed, ErrNotProgram)
	}
	return bytecode.Load(r)
}

func (m *module) close() error {
	if m.file == nil {
		return nil
	}
	return m.file.Close()
}
