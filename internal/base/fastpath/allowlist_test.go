package fastpath_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/base/fastpath"
)

type inner struct {
	listed, flag bool
	sizes        [3]uint32
}

type sample struct {
	inner
	listed  []byte
	count   uint16
	items   []int
	name    string
	pointer *int
	call    func()
	failure error
}

func TestAnAllowlistAdmitsOnlyItsOwnFields(t *testing.T) {
	list := fastpath.Allow[sample]("inner.listed", "listed")
	assert.True(t, list.Admits(&sample{}))
	assert.True(t, list.Admits(&sample{inner: inner{listed: true}, listed: []byte{1}}))
	assert.True(t, list.Admits(&sample{items: make([]int, 0, 8)}), "an emptied scratch slice")

	for name, v := range map[string]sample{
		"a flag in the word of a listed one": {inner: inner{flag: true}},
		"the last byte of an array":          {inner: inner{sizes: [3]uint32{2: 1 << 31}}},
		"a number":                           {count: 1 << 8},
		"a slice of zeros":                   {items: []int{0}},
		"a string":                           {name: "x"},
		"a pointer":                          {pointer: new(int)},
		"a function":                         {call: func() {}},
		"an interface":                       {failure: io.EOF},
	} {
		assert.False(t, list.Admits(&v), name)
	}
}

func TestAllowRefusesAnUnknownField(t *testing.T) {
	assert.PanicsWithValue(t, "fastpath: fastpath_test.sample has no field inner.gone", func() { fastpath.Allow[sample]("inner.gone") })
}
