package piglit

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"strings"
)

// maxBufferSize bounds one argument; piglit's largest has 3 MiB.
const maxBufferSize = 16 << 20

// argument is one arg_in or arg_out line:
//
//	INDEX TYPE VALUES
//	INDEX buffer TYPE[LENGTH] (VALUES | repeat VALUES | random | NULL) [tolerance AMOUNT [ulp]]
type argument struct {
	Arg
	index     int
	scalar    scalar
	lanes     int // 3 for int3
	tolerance tolerance
}

var typePattern = regexp.MustCompile(`^([a-z]+)(2|3|4|8|16)?(?:\[(\d+)\])?$`)

func parseArgument(text string) (argument, error) {
	var a argument
	words := strings.Fields(text)
	if len(words) < 3 {
		return a, errors.New("an argument needs an index, a type and a value")
	}
	index, err := strconv.ParseUint(words[0], 10, 8)
	if err != nil {
		return a, err
	}
	a.index, words = int(index), words[1:]
	if words[0] == "buffer" {
		a.Kind, words = Buffer, words[1:]
	}
	length, err := a.parseType(words[0])
	if err != nil {
		return a, err
	}
	values, err := a.cutTolerance(words[1:])
	if err != nil {
		return a, err
	}
	err = a.fill(length, values)
	return a, err
}

// parseType reads a type such as int4[8] and returns its length.
func (a *argument) parseType(text string) (int, error) {
	m := typePattern.FindStringSubmatch(text)
	if m == nil || scalars[m[1]].size == 0 || (m[3] != "") != (a.Kind == Buffer) {
		return 0, fmt.Errorf("unknown type %q", text)
	}
	a.scalar, a.lanes = scalars[m[1]], 1
	if lanes, err := strconv.Atoi(m[2]); err == nil {
		a.lanes = lanes
	}
	if a.Kind != Buffer {
		return 1, nil
	}
	length, err := strconv.Atoi(m[3])
	if err != nil || length == 0 || length > maxBufferSize/a.stride() {
		return 0, fmt.Errorf("%s is empty or over %d bytes", text, maxBufferSize)
	}
	return length, nil
}

// cutTolerance reads the tolerance, if there is one, and returns the words before it.
func (a *argument) cutTolerance(words []string) ([]string, error) {
	n := len(words)
	if n >= 3 && words[n-3] == "tolerance" && words[n-1] == "ulp" && a.scalar.class == float {
		a.tolerance.ulp = true
		n--
	}
	if n < 2 || words[n-2] != "tolerance" {
		return words, nil
	}
	var err error
	a.tolerance.amount, err = parseFloat(words[n-1])
	return words[:n-2], err
}

func (a *argument) fill(length int, words []string) error {
	size, count := length*a.stride(), length*a.lanes
	if len(words) == 0 {
		return errors.New("no values")
	}
	switch first := strings.ToLower(words[0]); {
	case first == "null" && len(words) == 1:
		// OpenCL takes a size with no value as a request for local memory.
		if a.Kind == Buffer {
			a.Arg = Arg{Kind: Local, Size: size}
		} else {
			a.Kind = Null
		}
		return nil
	case first == "random" && len(words) == 1:
		a.Data = make([]byte, size)
		_, err := rand.NewChaCha8([32]byte{byte(a.index)}).Read(a.Data)
		return err
	case first == "repeat" && len(words) > 1:
		words = words[1:]
	case len(words) != count:
		return fmt.Errorf("%d values for %d elements", len(words), count)
	}
	values := make([]uint64, len(words))
	for i, word := range words {
		var err error
		if values[i], err = a.scalar.parse(word); err != nil {
			return err
		}
	}
	a.Data = make([]byte, size)
	for i := range count {
		a.scalar.store(a.Data[a.offset(i):], values[i%len(values)])
	}
	return nil
}

// stride returns the size of an element; three lanes take the room of four.
func (a *argument) stride() int {
	if a.lanes == 3 {
		return 4 * a.scalar.size
	}
	return a.lanes * a.scalar.size
}

// offset returns where the i-th scalar lies.
func (a *argument) offset(i int) int {
	return i/a.lanes*a.stride() + i%a.lanes*a.scalar.size
}

// check compares a buffer with the argument's data, padding aside.
func (a *argument) check(data []byte) error {
	if len(data) != len(a.Data) {
		return fmt.Errorf("argument %d came back with %d bytes, want %d", a.index, len(data), len(a.Data))
	}
	const shown = 4
	var details string
	wrong, count := 0, len(data)/a.stride()*a.lanes
	for i := range count {
		got, want := a.scalar.load(data[a.offset(i):]), a.scalar.load(a.Data[a.offset(i):])
		if a.scalar.matches(got, want, a.tolerance) {
			continue
		}
		if wrong++; wrong <= shown {
			details += fmt.Sprintf("\n[%d] is %s, want %s", i, a.scalar.format(got), a.scalar.format(want))
		}
	}
	if wrong > 0 {
		return fmt.Errorf("argument %d: %d of %d values are wrong:%s", a.index, wrong, count, details)
	}
	return nil
}
