package cts

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
)

// The kinds of memory that cases allocate.
var (
	onDevice  = buffer.Params{}
	pinned    = buffer.Params{Type: hal.HostPinned}
	shareable = buffer.Params{Flags: hal.Shareable}
)

// mappable returns every kind of memory on this device that the host can map.
func (c *env) mappable() []buffer.Params {
	kinds := []buffer.Params{pinned}
	if c.dev.Supports(hal.CapHostVisible) {
		kinds = append(kinds, buffer.Params{Type: hal.HostVisible})
	}
	if c.dev.Supports(hal.CapUncached) {
		kinds = append(kinds, buffer.Params{Type: hal.HostPinned, Flags: hal.Uncached})
	}
	return kinds
}

// eachMemory calls f for every kind of memory on this device.
func (c *env) eachMemory(f func(buffer.Params)) {
	each(append([]buffer.Params{onDevice}, c.mappable()...), f)
}

// each calls f for every row of a table, and names the row in a breach.
func each[T any](rows []T, f func(T)) {
	for _, row := range rows {
		during(row, func() { f(row) })
	}
}

// noise returns bytes that differ from those of every other call in the case, so
// that neither stale nor misplaced data passes for them.
func (c *env) noise(size int64) []byte {
	c.mu.Lock()
	c.noises++
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], c.noises)
	c.mu.Unlock()
	data := make([]byte, size)
	must(rand.NewChaCha8(seed).Read(data))
	return data
}

func (c *env) allocate(size int64, params buffer.Params) *buffer.Buffer {
	return own(c, must(c.dev.Allocate(c.ctx, size, params)))
}

// holding returns a new buffer with data in it.
func (c *env) holding(data []byte, params buffer.Params) *buffer.Buffer {
	b := c.allocate(int64(len(data)), params)
	c.write(b, data)
	return b
}

// noisy returns a new buffer of noise, and a copy for the case to keep in step.
func (c *env) noisy(size int64, params buffer.Params) (*buffer.Buffer, []byte) {
	data := c.noise(size)
	return c.holding(data, params), data
}

// words returns a new device-local buffer of values.
func (c *env) words(values ...uint32) *buffer.Buffer {
	return own(c, must(device.Upload(c.ctx, c.dev, values)))
}

// write puts data at the start of b, and returns when it is there.
func (c *env) write(b *buffer.Buffer, data []byte) {
	c.wait(c.readFile(part(b, 0, int64(len(data))), memoryFile(data), 0))
}

func (c *env) read(b *buffer.Buffer) []byte { return must(device.Download[byte](c.ctx, c.dev, b)) }

func (c *env) holds(b *buffer.Buffer, want []byte) { same(c.read(b), want) }

func (c *env) holdsWords(b *buffer.Buffer, want ...uint32) {
	same(must(device.Download[uint32](c.ctx, c.dev, b)), want)
}

func (c *env) mapped(b *buffer.Buffer) []byte { return own(c, must(b.Map())).Bytes() }

func part(b *buffer.Buffer, offset, length int64) *buffer.Buffer {
	return must(b.Subspan(offset, length))
}

// bytesOf returns numbers as a device stores them.
func bytesOf[T buffer.Element](values ...T) []byte {
	return must(binary.Append(nil, binary.LittleEndian, values))
}

// mapWords returns data with f applied to each of its words.
func mapWords(data []byte, f func(uint32) uint32) []byte {
	var result []byte
	for i := 0; i < len(data); i += 4 {
		result = binary.LittleEndian.AppendUint32(result, f(binary.LittleEndian.Uint32(data[i:])))
	}
	return result
}

func inverted(data []byte) []byte {
	result := make([]byte, len(data))
	for i, b := range data {
		result[i] = ^b
	}
	return result
}

// repeated returns size bytes of a pattern.
func repeated[T buffer.Element](value T, size int64) []byte {
	pattern := bytesOf(value)
	return bytes.Repeat(pattern, int(size)/len(pattern))
}
