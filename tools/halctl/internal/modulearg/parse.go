package modulearg

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/hostmem"
	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// parseElements returns the size bytes of an array whose elements are listed in text.
// One element stands for all, and no text for zeros. Brackets only separate.
func parseElements(a element.Array, size int64, text string) ([]byte, error) {
	if text == "" {
		return hostmem.Make[byte](size)
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",[]", r) })
	wanted := int(size) / element.Width(a.Type)
	if len(words) != wanted && (len(words) != 1 || wanted == 0) {
		return nil, fmt.Errorf("%w: %s takes %d values, and there are %d", hal.ErrInvalidArgument, layout(a), wanted, len(words))
	}
	var data []byte
	for _, word := range words {
		one, err := parseElement(a.Type, word)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", hal.ErrInvalidArgument, err)
		}
		data = append(data, one...)
	}
	if len(words) == 1 {
		return element.Repeat(data, size)
	}
	return data, nil
}

// parseElement reads one element, or one byte of those that are packed.
func parseElement(t hal.ElementType, word string) ([]byte, error) {
	raw, err := hex.DecodeString(word)
	isHex, packed := err == nil && len(raw) == element.Width(t), t.Bits() < 8
	switch {
	case isHex && (packed || writtenInHex(t)):
		return raw, nil
	case packed:
		return nil, fmt.Errorf("%.40q is not two hexadecimal digits; elements of %s are given as their packed bytes", word, typeName(t))
	case t.IsFloat():
		return parseFloat(t, word)
	case t.IsInteger():
		// As in C, and unlike in element.Parse, a leading zero means octal.
		if n, ok := new(big.Int).SetString(word, 0); ok {
			word = n.String()
		}
	}
	number, err := element.Parse(t, word)
	return number.Data, err
}

// parseFloat gives the bits that IREE does: a narrow float is rounded from a
// float32, and a number past the type's range is no error.
func parseFloat(t hal.ElementType, word string) ([]byte, error) {
	v, err := strconv.ParseFloat(word, max(t.Bits(), 32))
	switch {
	case strings.EqualFold(word, "-nan"):
		v = math.Copysign(math.NaN(), -1)
	case errors.Is(err, strconv.ErrSyntax):
		return nil, fmt.Errorf("%.40q is not a number, such as 0.5 or 1e-3", word)
	}
	if math.IsNaN(v) { // C's NaN has no payload, and Go's has one.
		v = math.Float64frombits(math.Float64bits(v) &^ 1)
	}
	return element.FromFloats(t, []float64{v}).Data, nil
}
