package halmodule

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/iree/vm"
)

// Weights gives the bytes of a key, or [hal.ErrNotFound].
type Weights interface {
	Reader(key string) (*io.SectionReader, error)
}

// writableWeights is [Weights] that a program can scatter to.
type writableWeights interface {
	Writer(key string) (io.WriterAt, error)
}

// Span is a part of a weight, and its place in a buffer.
type Span struct {
	Key                          string
	Offset, BufferOffset, Length int64
}

// ParseSpans reads the three tables that each import of io_parameters takes.
func ParseSpans(keyTable, keyData, spanTable []byte) ([]Span, error) {
	const keyBytes, spanBytes = 8, 24
	count := len(spanTable) / spanBytes
	if len(spanTable)%spanBytes != 0 || len(keyTable) < count*keyBytes {
		return nil, fmt.Errorf("%w: the tables of weights have %d bytes of keys for %d of spans", hal.ErrMalformed, len(keyTable), len(spanTable))
	}
	spans, le := make([]Span, count), binary.LittleEndian
	for i := range spans {
		key, span := keyTable[i*keyBytes:], spanTable[i*spanBytes:]
		start := uint64(le.Uint32(key))
		end := start + uint64(le.Uint32(key[4:]))
		if end > uint64(len(keyData)) {
			return nil, fmt.Errorf("%w: the key of weight %d ends at byte %d of %d", hal.ErrMalformed, i, end, len(keyData))
		}
		spans[i] = Span{
			Key:    string(keyData[start:end]),
			Offset: int64(le.Uint64(span)), BufferOffset: int64(le.Uint64(span[8:])), Length: int64(le.Uint64(span[16:])),
		}
	}
	return spans, nil
}

// weight is a span with its bytes found.
type weight struct {
	Span
	scope    string
	provider Weights
	contents *io.SectionReader
	// abandoned is closed if the weight is no longer wanted.
	abandoned <-chan struct{}
}

// ReadAt names the weight in an error, since that comes later and through a fence.
func (w *weight) ReadAt(p []byte, offset int64) (int, error) {
	select {
	case <-w.abandoned:
		return 0, w.failed(context.Canceled)
	default:
	}
	n, err := w.contents.ReadAt(p, offset)
	if n == len(p) {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, w.failed(err)
}

func (w *weight) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("weight %q of scope %q: %w", w.Key, w.scope, err)
}

// weights reads the tables, and finds every weight before any is moved.
func (c *call) weights(scope string) []weight {
	spans, err := ParseSpans(c.bytes(), c.bytes(), c.bytes())
	c.fail(err)
	weights := make([]weight, len(spans))
	for i := 0; i < len(spans) && c.err == nil; i++ {
		weights[i] = weight{Span: spans[i], scope: scope}
		if c.mode.Initializer { // Otherwise a load that was stopped would go on to read the whole model.
			weights[i].abandoned = c.ctx.Done()
		}
		c.err = weights[i].failed(c.module.find(&weights[i]))
	}
	return weights
}

func (m *Module) find(w *weight) error {
	providers := m.config.Weights[w.scope]
	switch {
	case len(m.config.Weights) == 0:
		return fmt.Errorf("%w: the program was given no weights", hal.ErrNotFound)
	case len(providers) == 0:
		return fmt.Errorf("%w: the program was given weights only for the scopes %q", hal.ErrNotFound, slices.Sorted(maps.Keys(m.config.Weights)))
	}
	for _, w.provider = range providers {
		whole, err := w.provider.Reader(w.Key)
		switch {
		case errors.Is(err, hal.ErrNotFound):
			continue
		case err == nil && whole == nil:
			err = fmt.Errorf("%w: its provider gave a nil reader", hal.ErrInvalidArgument)
		case err == nil:
			w.contents, err = section(whole, w.Offset, w.Length)
		}
		return err
	}
	return fmt.Errorf("%w among the weights given for that scope", hal.ErrNotFound)
}

// moveWeights runs move for each weight and its part of a buffer.
func (s *session) moveWeights(o order, weights []weight, home func(int) *memory, move func(*device.Stream, *weight, *buffer.Buffer) error) error {
	return s.submit(o, func(stream *device.Stream) error {
		for i := range weights {
			w := &weights[i]
			span, err := home(i).span(w.BufferOffset, w.contents.Size())
			if err == nil {
				err = move(stream, w, span)
			}
			if err != nil {
				return w.failed(err)
			}
		}
		return nil
	})
}

func (s *session) readWeight(stream *device.Stream, w *weight, target *buffer.Buffer) error {
	return stream.ReadFile(s.ctx, target, w, 0)
}

func (s *session) writeWeight(stream *device.Stream, w *weight, source *buffer.Buffer) error {
	writable, ok := w.provider.(writableWeights)
	if !ok {
		return fmt.Errorf("the program writes it, and it is %w", hal.ErrReadOnly)
	}
	writer, err := writable.Writer(w.Key)
	if err != nil {
		return err
	}
	return stream.WriteFile(s.ctx, writer, w.Offset, source)
}

// parametersLoad returns a list with a new buffer for each weight.
func parametersLoad(c *call) error {
	o, scope, _, p := c.order(), string(c.bytes()), c.I64(), c.placement()
	weights := c.weights(scope)
	var buffers []*memory
	var refs []vm.Ref
	for i := 0; i < len(weights) && c.err == nil; i++ {
		w := &weights[i]
		mem, err := c.allocate(&o.gpu.allocator, p, w.BufferOffset+w.contents.Size())
		if c.err = w.failed(err); err == nil {
			buffers, refs = append(buffers, mem), append(refs, mem)
		}
	}
	c.ReturnRef(vm.NewList(refs...))
	if c.err != nil {
		return c.err
	}
	return c.moveWeights(o, weights, func(i int) *memory { return buffers[i] }, c.readWeight)
}

func parametersGather(c *call) error {
	o, scope, target := c.order(), string(c.bytes()), required[*memory](c)
	weights := c.weights(scope)
	if c.err != nil {
		return c.err
	}
	return c.moveWeights(o, weights, func(int) *memory { return target }, c.readWeight)
}

func parametersScatter(c *call) error {
	o, source := c.order(), required[*memory](c)
	weights := c.weights(string(c.bytes()))
	if c.err != nil {
		return c.err
	}
	return c.moveWeights(o, weights, func(int) *memory { return source }, c.writeWeight)
}
