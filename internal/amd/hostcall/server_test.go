package hostcall

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/raw"
)

// wave plays a kernel. It finds all that it uses by the addresses and offsets that the device library has.
type wave struct {
	*Server
	memory  []uint64
	printed []string
}

const bufferAddress, heapAddress = 0x7000_0000, 1 << 32

func newWave(waves int) *wave {
	w := &wave{memory: make([]uint64, BufferSize(waves)/8)}
	w.Server = &Server{Buffer: NewBuffer(raw.Bytes(w.memory), bufferAddress, 0x40), Heap: NewHeap(heapAddress, SlabBytes)}
	w.Print = func(text []byte) error {
		w.printed = append(w.printed, string(text))
		return nil
	}
	return w
}

func (w *wave) at(address uint64) []uint64  { return w.memory[(address-bufferAddress)/8:] }
func (w *wave) header(link uint64) []uint64 { return w.at(w.memory[0] + link&w.memory[5]*24) }
func (w *wave) slot(link uint64, lane int) []uint64 {
	return w.at(w.memory[1] + link&w.memory[5]*4096 + uint64(lane)*64)[:8]
}

// send takes a packet and makes it ready, with one active lane.
func (w *wave) send(service uint64, lane int, call ...uint64) (link uint64) {
	link = w.memory[3]
	header := w.header(link)
	w.memory[3] = header[0]
	copy(w.slot(link, lane), call)
	header[0], header[1], header[2], w.memory[4] = w.memory[4], 1<<lane, 1<<32|service, link
	return link
}

func (w *wave) call(service uint64, call ...uint64) (uint64, error) {
	link := w.send(service, 63, call...)
	err := w.Serve()
	w.header(link)[0], w.memory[3] = w.memory[3], link
	return w.slot(link, 63)[0], err
}

// fprintf sends a message in parts of seven words.
func (w *wave) fprintf(stream int64, values ...value) (answer uint64, err error) {
	all, _ := raw.Slice[uint64](join(integer(stream), join(values...)))
	for answer = 1; len(all) > 0 && err == nil; {
		part := all[:min(7, len(all))]
		if all = all[len(part):]; len(all) == 0 {
			answer |= 2
		}
		answer, err = w.call(2, append([]uint64{answer | uint64(len(part))<<5}, part...)...)
	}
	return answer, err
}

func TestEveryWaveGetsAPacketOfItsOwn(t *testing.T) {
	const waves = 5
	w := newWave(waves)
	var links, blocks []uint64
	for lane := range waves {
		require.NotZero(t, w.memory[3], "the free list is empty")
		links = append(links, w.send(3, lane, 0, 4096))
	}
	require.NoError(t, w.Serve())
	for lane, link := range links {
		assert.EqualValues(t, 3, w.header(link)[2], "the wave still waits")
		blocks = append(blocks, (w.slot(link, lane)[0]-heapAddress)/4096)
	}
	assert.Equal(t, []uint64{0, 1, 2, 3, 4}, blocks)
	assert.EqualValues(t, 0x40, w.memory[2])
}

func TestPrintfReturnsItsLengthOrAFailure(t *testing.T) {
	w, long := newWave(2), strings.Repeat("long", 50)
	n, err := w.fprintf(0, text("%s %d\n"), text(long), integer(7))
	require.NoError(t, err)
	assert.Equal(t, []string{long + " 7\n"}, w.printed)
	assert.EqualValues(t, 203, n)
	assert.Zero(t, w.messages.held)

	w.Print = func([]byte) error { return errors.New("full") }
	n, err = w.fprintf(0, text("x"))
	require.NoError(t, err)
	assert.EqualValues(t, -1, int32(n))
}

func TestTheFirstAssertionIsKept(t *testing.T) {
	hip := []value{text("%s:%u: %s: Device-side assertion `%s' failed.\n"), text("a.hip"), integer(12), text("void f(int)"), text("i < n")}
	triton := []value{value("device assertion failed: 'i % 2, in x', in unknown at /a:b.py:4\n")}
	for want, message := range map[hal.Assertion][]value{
		{Text: "i < n", File: "a.hip", Line: 12, Function: "void f(int)"}:    hip,
		{Text: "i % 2, in x", File: "/a:b.py", Line: 4, Function: "unknown"}: triton,
	} {
		w := newWave(2)
		for _, call := range []struct {
			stream int64
			values []value
		}{{0, hip}, {1, []value{text("a warning")}}, {1, message}, {1, hip}, {1, triton}} {
			_, err := w.fprintf(call.stream, call.values...)
			require.NoError(t, err)
		}
		assert.Equal(t, &want, w.Assertion())
	}
}

func TestABrokenProtocolIsAnError(t *testing.T) {
	only := func(_ uint64, err error) error { return err }
	for words, breach := range map[string]func(*wave) error{
		"service 0":        func(w *wave) error { return only(w.call(0)) },
		"service 99":       func(w *wave) error { return only(w.call(99)) },
		"by its address":   func(w *wave) error { return only(w.call(1, 0x1000)) },
		"AddressSanitizer": func(w *wave) error { return only(w.call(4)) },
		"freed 0x1000":     func(w *wave) error { return only(w.call(3, 0x1000)) },
		"reserved bits":    func(w *wave) error { return only(w.call(2, 1|4)) },
		"had not begun":    func(w *wave) error { return only(w.call(2, 5<<8)) },
		"neither standard": func(w *wave) error { return only(w.call(2, 3)) },
		"nor standard":     func(w *wave) error { return only(w.fprintf(2, text("x"))) },
		"over 1048576":     func(w *wave) error { return only(w.fprintf(0, make(value, 1<<20))) },
		"not ended":        func(w *wave) error { w.messages.held = maxHeldBytes; return only(w.call(2, 1)) },
		"packet 3, of 3":   func(w *wave) error { w.memory[4] = math.MaxUint64; return w.Serve() },
		"cycle": func(w *wave) error {
			first := w.send(3, 0, 0, 1)
			w.header(first)[0] = w.send(3, 0, 0, 1)
			return w.Serve()
		},
	} {
		assert.ErrorContains(t, breach(newWave(3)), words)
	}
}

// FuzzServe overwrites the list and the headers, and the start of each payload.
func FuzzServe(f *testing.F) {
	f.Add(raw.Bytes([]uint64{2, 0, 3, 2, 0, 0, 0, 3 | 3<<5, 0, '%' | 'd'<<8, 5}))
	f.Fuzz(func(t *testing.T, data []byte) {
		w := newWave(2)
		for round := range slices.Chunk(data, 8*(7+2*16)) {
			w.printed = nil
			round = round[copy(raw.Bytes(w.memory[4:5]), round):]
			round = round[copy(raw.Bytes(w.Buffer.headers), round):]
			round = round[copy(raw.Bytes(w.Buffer.payloads[:16]), round):]
			copy(raw.Bytes(w.Buffer.payloads[payloadWords:]), round)
			if w.Serve() != nil {
				return
			}
			assert.LessOrEqual(t, len(w.printed), 2*lanes)
			assert.GreaterOrEqual(t, w.messages.held, len(w.messages.open)*messageOverhead)
		}
	})
}
