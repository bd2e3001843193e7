package main

import (
	"context"
	_ "embed"
	"errors"

	"gonum.org/v1/gonum/mat"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
)

//go:generate go run ../../internal/devtools/kernelgen -targets all -bundle -o decoder.hipfb decoder.cl

//go:embed decoder.hipfb
var image []byte

// The sizes of a sequence's buffers, in bytes.
const (
	vectorBytes = 4 * width
	// entryBytes is a token's key and value. A real model's would fill larger pages.
	entryBytes = 2 * vectorBytes
	pageBytes  = 4 << 10
	cacheBytes = maxLength * entryBytes
	// The last step picks one more token.
	tokensBytes = 4 * (maxLength + 1)
	logitsBytes = int64(4 * maxLength * len(alphabet))
)

// server decodes any number of requests at once. They share the weights, one list, and
// the cache of a prefix. All that it makes is closed with its device.
type server struct {
	dev *device.Device
	// step decodes one position. Its slots are those that [sequence.step] binds.
	step   *command.List
	prefix []uint32
	// cache holds the keys and values of the prefix.
	cache *device.Reservation
}

func newServer(ctx context.Context, dev *device.Device, m *model, prefix []uint32) (*server, error) {
	step, err := recordStep(ctx, dev, m)
	if err != nil {
		return nil, err
	}
	s := &server{dev: dev, step: step, prefix: prefix}
	seq, err := s.newSequence(ctx, "prefix", prefix)
	if err != nil {
		return nil, err
	}
	for pos := range prefix {
		if err := seq.step(ctx, pos); err != nil {
			return nil, err
		}
	}
	if err := seq.stream.Sync(ctx); err != nil {
		return nil, err
	}
	s.cache, seq.cache = seq.cache, nil
	return s, seq.close()
}

// recordStep uploads the weights, and records one step for any sequence and position.
func recordStep(ctx context.Context, dev *device.Device, m *model) (*command.List, error) {
	exe, err := dev.Load(ctx, executable.Bytes(image))
	if err != nil {
		return nil, err
	}
	// The recording reads best without a check after each call, so its errors are gathered.
	var errs []error
	weights := func(matrix *mat.Dense) command.Arg {
		var values []float32
		for _, v := range matrix.RawMatrix().Data {
			values = append(values, float32(v))
		}
		b, err := device.Upload(ctx, dev, values)
		errs = append(errs, err)
		return command.Buffer(b)
	}
	return dev.Capture(func(r *command.Recorder) error {
		slot := func(size int64) command.Arg {
			b, err := r.Slot(size)
			errs = append(errs, err)
			return command.Buffer(b)
		}
		scalar := func() command.Arg {
			arg, err := command.Scalar[int32](r)
			errs = append(errs, err)
			return arg
		}
		launch := func(name string, items int, args ...command.Arg) {
			kernel, err := exe.FunctionContext(ctx, name)
			if err == nil {
				err = r.Dispatch(ctx, kernel, command.Groups(1).Size(items), args...)
			}
			errs = append(errs, err)
		}
		cache, tokens, logits, x, query := slot(cacheBytes), slot(tokensBytes), slot(logitsBytes), slot(vectorBytes), slot(vectorBytes)
		pos, known := scalar(), scalar()
		launch("embed", width, weights(m.words), weights(m.places), tokens, x, pos)
		launch("project", width, weights(m.query), x, query, command.Value(int32(0)))
		launch("project", 2*width, weights(m.keyValue), x, cache, pos)
		launch("attend", width, query, cache, x, pos)
		launch("project", len(alphabet), weights(m.output), x, logits, pos)
		launch("pick", 1, logits, tokens, pos, known)
		return errors.Join(errs...)
	})
}

// sequence is the stream and the memory of one request.
type sequence struct {
	list   *command.List
	stream *device.Stream
	// cache has addresses for the longest sequence, and memory for its first mapped bytes.
	cache  *device.Reservation
	mapped int64
	// tokens is pinned, so that the host can read each as it comes. Known counts those that were given.
	tokens, logits, x, query *buffer.Buffer
	known                    int
}

func (s *server) newSequence(ctx context.Context, name string, tokens []uint32) (*sequence, error) {
	seq := &sequence{list: s.step, known: len(tokens)}
	var errs [6]error
	// With a hardware queue of its own, a request waits for no other, and a trap fails it alone.
	seq.stream, errs[0] = s.dev.NewStream(device.WithName(name), device.Dedicated())
	seq.cache, errs[1] = s.dev.Reserve(ctx, cacheBytes, device.ReserveParams{PageSize: pageBytes})
	seq.tokens, errs[2] = s.dev.Allocate(ctx, tokensBytes, buffer.Params{Type: hal.HostPinned})
	seq.logits, errs[3] = s.dev.Allocate(ctx, logitsBytes, buffer.Params{})
	seq.x, errs[4] = s.dev.Allocate(ctx, vectorBytes, buffer.Params{})
	seq.query, errs[5] = s.dev.Allocate(ctx, vectorBytes, buffer.Params{})
	err := errors.Join(errs[:]...)
	if err == nil {
		err = device.Write(ctx, seq.stream, seq.tokens, tokens)
	}
	if err != nil {
		return nil, errors.Join(err, seq.close())
	}
	return seq, nil
}

// inherit starts the cache with that many tokens of another. It shares the pages that
// are full, and copies the last, which this sequence will go on to write.
func (seq *sequence) inherit(ctx context.Context, from *device.Reservation, tokens int) error {
	used := int64(tokens) * entryBytes
	shared := used / pageBytes * pageBytes
	if err := seq.cache.Share(ctx, 0, from, 0, shared); err != nil {
		return err
	}
	seq.mapped = shared
	if err := seq.grow(ctx, used); err != nil {
		return err
	}
	target, targetErr := seq.cache.Buffer().Subspan(shared, used-shared)
	source, sourceErr := from.Buffer().Subspan(shared, used-shared)
	if err := errors.Join(targetErr, sourceErr); err != nil {
		return err
	}
	return seq.stream.Copy(ctx, target, source)
}

// grow maps pages until the cache has size bytes. In the stream's order, a request that
// is cancelled never takes the pages that it did not get to.
func (seq *sequence) grow(ctx context.Context, size int64) error {
	for ; seq.mapped < size; seq.mapped += pageBytes {
		if err := seq.stream.Map(ctx, seq.cache, seq.mapped, pageBytes); err != nil {
			return err
		}
	}
	return nil
}

// step submits the decoding of one position.
func (seq *sequence) step(ctx context.Context, pos int) error {
	if err := seq.grow(ctx, int64(pos+1)*entryBytes); err != nil {
		return err
	}
	return seq.stream.ExecuteArgs(ctx, seq.list,
		command.Buffer(seq.cache.Buffer()), command.Buffer(seq.tokens), command.Buffer(seq.logits),
		command.Buffer(seq.x), command.Buffer(seq.query), command.Value(int32(pos)), command.Value(int32(seq.known)))
}

func (seq *sequence) close() error {
	return errors.Join(seq.stream.Close(), seq.cache.Close(), seq.tokens.Close(), seq.logits.Close(), seq.x.Close(), seq.query.Close())
}
