// Package onnx reads the one fact of an ONNX model that decides how it is imported.
package onnx

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/gohal/gohal/hal"
)

// The numbers of fields in onnx.proto, and protobuf's kinds of field.
const (
	modelOpsetImport = 8
	opsetDomain      = 1
	opsetVersion     = 2

	wireVarint = 0
	wireBytes  = 2
)

// maxOpsetSize is in bytes. An entry is only a domain's name and a number.
const maxOpsetSize = 64 << 10

// Opset returns the version of the standard operators that a model uses, or 0 if it
// uses none. An error for what is no model matches [hal.ErrMalformed].
func Opset(r io.Reader) (version int, err error) {
	isModel := false
	err = fields(r, func(number, _ uint64, contents []byte) error {
		if number != modelOpsetImport {
			return nil
		}
		domain, stated := "", 0
		err := fields(bytes.NewReader(contents), func(number, value uint64, contents []byte) error {
			switch number {
			case opsetDomain:
				domain = string(contents)
			case opsetVersion:
				stated = int(min(value, math.MaxInt32))
			}
			return nil
		})
		if isModel = true; domain == "" || domain == "ai.onnx" {
			version = stated
		}
		return err
	})
	if err == nil && !isModel {
		err = fmt.Errorf("%w: it is no ONNX model, as it names no operator set", hal.ErrMalformed)
	}
	return version, err
}

// fields visits a message's integers and strings. A long string, such as the graph, comes without its contents.
func fields(message io.Reader, visit func(number, value uint64, contents []byte) error) error {
	for r := bufio.NewReader(message); ; {
		tag, err := binary.ReadUvarint(r)
		if errors.Is(err, io.EOF) {
			return nil
		}
		number, wire := tag>>3, tag&7
		if err == nil && (number == 0 || wire != wireVarint && wire != wireBytes) {
			return fmt.Errorf("%w: it is no ONNX model; a failed download may leave a web page or a Git LFS pointer", hal.ErrMalformed)
		}
		var value uint64
		if err == nil {
			value, err = binary.ReadUvarint(r)
		}
		var contents []byte
		switch {
		case err != nil, wire == wireVarint:
		case value > maxOpsetSize:
			_, err = r.Discard(int(min(value, math.MaxInt)))
		default:
			contents = make([]byte, value)
			_, err = io.ReadFull(r, contents)
		}
		if err != nil {
			return fmt.Errorf("%w: it is no ONNX model, or is cut short: %w", hal.ErrMalformed, err)
		}
		if err := visit(number, value, contents); err != nil {
			return err
		}
	}
}
