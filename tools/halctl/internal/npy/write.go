package npy

import (
	"encoding/binary"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// dataAlignment is where NumPy lets the data start, so that a file can be mapped.
const dataAlignment = 64

// Write writes a as a version 1 file. A type that NumPy lacks is written as unsigned
// integers, for view to turn into ml_dtypes' type. If a's type, shape and data
// disagree, it writes nothing and the error matches [hal.ErrInvalidArgument].
func Write(w io.Writer, a element.Array) error {
	size, err := element.Size(a.Type, a.Shape)
	if err != nil {
		return err
	}
	if int64(len(a.Data)) != size {
		return errorf(hal.ErrInvalidArgument, "shape %v of %v needs %d bytes, but the data has %d", a.Shape, a.Type, size, len(a.Data))
	}
	if _, err := w.Write(encodeHeader(a)); err != nil {
		return fmt.Errorf("npy: write: %w", err)
	}
	for _, chunk := range a.Chunks() {
		if _, err := w.Write(chunk.Unpack()); err != nil {
			return fmt.Errorf("npy: write: %w", err)
		}
	}
	return nil
}

func encodeHeader(a element.Array) []byte {
	const start = magic + "\x01\x00"
	order := "<"
	if element.Width(a.Type) == 1 {
		order = "|"
	}
	text := fmt.Sprintf("{'descr': '%s', 'fortran_order': False, 'shape': %s, }", order+code(a.Type), tuple(a.Shape))
	unpadded := len(start) + 2 + len(text) + len("\n")
	text += strings.Repeat(" ", -unpadded&(dataAlignment-1)) + "\n"
	return append(binary.LittleEndian.AppendUint16([]byte(start), uint16(len(text))), text...)
}

// tuple formats numbers as Python does.
func tuple(numbers []int) string {
	items := make([]string, len(numbers))
	for i, n := range numbers {
		items[i] = strconv.Itoa(n)
	}
	if len(items) == 1 {
		return "(" + items[0] + ",)"
	}
	return "(" + strings.Join(items, ", ") + ")"
}
