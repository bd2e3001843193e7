package weights

import (
	"encoding/json"
	"strings"

	"github.com/gohal/gohal/hal"
)

// pythonTypes are the names that NumPy and PyTorch share.
var pythonTypes = map[string]hal.ElementType{
	"bool": hal.Bool,
	"int8": hal.Int8, "int16": hal.Int16, "int32": hal.Int32, "int64": hal.Int64,
	"uint8": hal.Uint8, "uint16": hal.Uint16, "uint32": hal.Uint32, "uint64": hal.Uint64,
	"float16": hal.Float16, "bfloat16": hal.BFloat16, "float32": hal.Float32, "float64": hal.Float64,
	"complex64": hal.Complex64, "complex128": hal.Complex128,
	"float8_e5m2": hal.Float8E5M2, "float8_e4m3fn": hal.Float8E4M3FN,
	"float8_e5m2fnuz": hal.Float8E5M2FNUZ, "float8_e4m3fnuz": hal.Float8E4M3FNUZ,
}

// parseDescription reads the type and shape that IREE's Python package (TENSORv0)
// and iree-turbine (PYTORCH) put in the metadata of an .irpa's entry. The format
// leaves metadata to the writer, so anything else is no error, and neither is a
// description that does not fit the entry's size.
func parseDescription(metadata string, size int64) (element hal.ElementType, shape []int, ok bool) {
	writer, text, _ := strings.Cut(metadata, ":")
	if writer != "TENSORv0" && writer != "PYTORCH" {
		return 0, nil, false
	}
	var t struct {
		Dtype string   `json:"dtype"`
		Shape naturals `json:"shape"`
	}
	if json.Unmarshal([]byte(text), &t) != nil || t.Shape == nil {
		return 0, nil, false
	}
	element = pythonTypes[t.Dtype]
	described, err := element.Size(t.Shape...)
	return element, t.Shape, err == nil && described == size
}
