package bounds

import (
	"encoding/binary"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gohal/gohal/internal/sim/access"
)

// allowed returns which of some addresses a kernel with these arguments may read a byte of.
func allowed(c *Checker, args []uint64, own []Range, addrs ...uint64) (ok []uint64) {
	raw, _ := binary.Append(nil, binary.LittleEndian, args)
	check := c.Dispatch(raw, own...)
	for _, addr := range addrs {
		if check(access.Access{Addr: addr, Size: 1}) == nil {
			ok = append(ok, addr)
		}
	}
	return ok
}

func TestBindingsAreCounted(t *testing.T) {
	var c Checker
	b, args := c.Track(1000, 100, ""), []uint64{7, 1010}
	short, long, again := b.Bind(10, 5, ""), b.Bind(10, 20, ""), b.Bind(10, 20, "")
	long()
	assert.Equal(t, []uint64{1010, 1029}, allowed(&c, args, nil, 1009, 1010, 1029, 1030))
	again()
	assert.Equal(t, []uint64{1014}, allowed(&c, args, nil, 1014, 1015))
	short()
	assert.Empty(t, allowed(&c, args, nil, 1010))
	assert.Empty(t, c.bindings)
}

func TestExposedBuffer(t *testing.T) {
	var c Checker
	b := c.Track(1000, 100, "")
	b.Bind(0, 10, "")
	assert.Empty(t, allowed(&c, []uint64{1050}, nil, 1050), "its address is not known yet")
	b.Expose()
	assert.Equal(t, []uint64{1099}, allowed(&c, nil, nil, 1099, 1100))
	assert.Empty(t, allowed(&c, []uint64{1000}, nil, 1099), "the kernel was given a part")
	assert.Equal(t, []uint64{1099}, allowed(&c, []uint64{1000, 1050}, nil, 1099), "and a raw pointer too")
	b.Free()
	assert.Empty(t, allowed(&c, []uint64{1000, 1050}, nil, 1000, 1050))
}

func TestBufferInTheMappingOfTheCode(t *testing.T) {
	var c Checker
	c.Track(0x2000, 100, "").Bind(0, 100, "")
	assert.Equal(t, []uint64{0x1fff, 0x2063, 0x3000},
		allowed(&c, []uint64{0x2000}, []Range{{0x1000, 0x4000}}, 0x1fff, 0x2063, 0x2064, 0x3000, 0x5000))
}
