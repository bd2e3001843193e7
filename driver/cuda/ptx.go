package cuda

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gohal/gohal/hal"
)

// ptx is what PTX says and CUDA does not pass on. Sizes and offsets are CUDA's to give.
type ptx struct {
	target  string
	kernels []hal.FunctionInfo
}

var (
	ptxIgnored   = regexp.MustCompile(`"[^"\n]*"|(?://|#)[^\n]*|(?s:/\*.*?\*/)`)
	ptxHeader    = regexp.MustCompile(`^\s*\.version\s+[\d.]+\s+\.target\s+(\w+)`)
	ptxKernel    = regexp.MustCompile(`\.entry\s+([\w$%]+)\s*(?:\(([^)]*)\))?((?:[^{;]|\.pragma\s*;)*)\{`)
	ptxGroupSize = regexp.MustCompile(`\.reqntid\s+(\d+)(?:\s*,\s*(\d+))?(?:\s*,\s*(\d+))?`)
	ptxParam     = regexp.MustCompile(`\.([bsuf]\d+\w*)\b.*?([\w$%]+)\s*(\[\s*\d*\s*\])?\s*$`)
)

func parsePTX(data []byte) (*ptx, error) {
	// A file may end as a C string does. A zero before that would hide the rest from CUDA.
	data = bytes.TrimRight(data, "\x00")
	var text string
	if bytes.IndexByte(data, 0) < 0 {
		text = ptxIgnored.ReplaceAllLiteralString(string(data), " ")
	}
	header := ptxHeader.FindStringSubmatch(text)
	// CUDA guesses the format from the first bytes, and follows the pointers in some.
	if header == nil {
		return nil, fmt.Errorf("%w: it is neither a cubin, a fatbin, nor PTX that starts with .version and .target", hal.ErrMalformed)
	}
	p := &ptx{target: strings.Clone(header[1])}
	for _, match := range ptxKernel.FindAllStringSubmatch(text, -1) {
		kernel := hal.FunctionInfo{Name: strings.Clone(match[1])}
		for declaration := range strings.SplitSeq(match[2], ",") {
			if param, ok := parseParam(strings.Join(strings.Fields(declaration), " ")); ok {
				kernel.Params = append(kernel.Params, param)
			}
		}
		if sizes := ptxGroupSize.FindStringSubmatch(match[3]); sizes != nil {
			for axis, size := range sizes[1:] {
				n, _ := strconv.ParseUint(size, 10, 32) // An axis that is left out is 1.
				kernel.GroupSize[axis] = max(1, uint32(n))
			}
		}
		p.kernels = append(p.kernels, kernel)
	}
	return p, nil
}

func parseParam(declaration string) (hal.Param, bool) {
	match := ptxParam.FindStringSubmatch(declaration)
	if match == nil {
		return hal.Param{}, false
	}
	param := hal.Param{Name: strings.Clone(match[2]), Type: strings.Clone(match[1] + match[3]), Kind: hal.ParamUntyped}
	switch {
	case !slices.Contains([]string{"u64", "s64", "b64", "b8[8]"}, param.Type):
		param.Kind = hal.ParamValue
	case strings.Contains(declaration, ".ptr") && !strings.Contains(declaration, ".shared"):
		param.Kind = hal.ParamBuffer
	}
	return param, true
}

// annotate adds to what CUDA says of a kernel.
func (p *ptx) annotate(info *hal.FunctionInfo) {
	i := slices.IndexFunc(p.kernels, func(kernel hal.FunctionInfo) bool { return kernel.Name == info.Name })
	if i < 0 || len(p.kernels[i].Params) != len(info.Params) {
		return
	}
	info.GroupSize = p.kernels[i].GroupSize
	for j, declared := range p.kernels[i].Params {
		param := &info.Params[j]
		param.Name, param.Type, param.Kind = declared.Name, declared.Type, declared.Kind
	}
}
