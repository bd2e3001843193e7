package modulearg

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/gohal/gohal/tools/halctl/internal/element"
)

// Print writes the value as iree-run-module does, with dots for the elements after the first limit.
func (v Value) Print(w io.Writer, limit int) error {
	p := printer{Writer: bufio.NewWriter(w), array: v.Array, left: limit}
	if v.Scalar {
		fmt.Fprintf(p, "%v=%s", v.Type, strings.ToLower(elementText(v.Array, 0)))
	} else {
		fmt.Fprintf(p, "hal.buffer_view\n%s=", layout(v.Array))
		p.axes(v.Shape)
	}
	fmt.Fprintln(p)
	return p.Flush()
}

// printer writes an array's elements in order.
type printer struct {
	*bufio.Writer
	array element.Array
	// next is the index of an element, and left is how many more may be written.
	next, left int
}

// axes writes the elements along the last axes. Each axis but the first has brackets.
func (p *printer) axes(shape []int) {
	switch len(shape) {
	case 0:
		p.row(1)
	case 1:
		p.row(shape[0])
	default:
		for range shape[0] {
			if p.WriteByte('[') != nil {
				return
			}
			p.axes(shape[1:])
			fmt.Fprint(p, "]")
		}
	}
}

func (p *printer) row(length int) {
	shown := min(length, p.left)
	for i := range shown {
		if i > 0 && p.WriteByte(' ') != nil {
			return
		}
		fmt.Fprint(p, elementText(p.array, p.next+i))
	}
	if shown < length {
		fmt.Fprint(p, "...")
	}
	p.next, p.left = p.next+length, p.left-shown
}

// elementText writes a float as C's %G does.
func elementText(a element.Array, i int) string {
	switch {
	case writtenInHex(a.Type):
		return fmt.Sprintf("%X", a.Element(i))
	case a.Type.IsInteger():
		return a.Text(i)
	}
	v, sign := element.Array{Type: a.Type, Data: a.Element(i)}.Floats()[0], ""
	if math.Signbit(v) {
		sign = "-"
	}
	switch {
	case math.IsNaN(v):
		return sign + "NAN"
	case math.IsInf(v, 0):
		return sign + "INF"
	}
	return strconv.FormatFloat(v, 'G', 6, 64)
}
