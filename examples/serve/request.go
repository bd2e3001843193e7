package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
)

// request asks for count tokens after the server's prefix and a prompt.
type request struct {
	name   string
	prompt []uint32
	count  int
	// out gets each token as soon as it is decoded.
	out chan<- uint32
}

// reply is what the device did for a request, even one that was cancelled.
type reply struct {
	// tokens is the whole sequence, and logits has a row for each step, the last of which picked the last token.
	tokens []uint32
	logits [][]float32
	// took is the time from the first step's start to the last one's end, by the device's clock.
	took time.Duration
}

// decode serves a request. If ctx ends, the steps that the device does not have yet are dropped.
func (s *server) decode(ctx context.Context, req request) (_ reply, err error) {
	given := slices.Concat(s.prefix, req.prompt)
	if len(req.prompt) == 0 || len(given)+req.count > maxLength {
		return reply{}, fmt.Errorf("a prompt and its answer have 1 to %d tokens", maxLength-len(s.prefix))
	}
	seq, err := s.newSequence(ctx, req.name, given)
	if err != nil {
		return reply{}, err
	}
	defer func() { err = errors.Join(err, seq.close()) }()
	defer context.AfterFunc(ctx, func() { seq.stream.Cancel(context.Cause(ctx)) })()

	mapping, err := seq.tokens.Map()
	if err != nil {
		return reply{}, err
	}
	defer func() { err = errors.Join(err, mapping.Close()) }()
	tokens, err := buffer.View[uint32](mapping)
	if err != nil {
		return reply{}, err
	}

	stamps, err := s.submit(ctx, seq, req, tokens)
	if err != nil {
		seq.stream.Cancel(cmp.Or(context.Cause(ctx), err))
	}
	// Once this returns, nothing of the request is running, whether or not it was cancelled.
	lasting := context.WithoutCancel(ctx)
	outcome := seq.stream.Sync(lasting)
	result, err := s.collect(lasting, seq, stamps, tokens)
	return result, errors.Join(outcome, err)
}

// submit gives the stream all of a request's work, and waits for none of it. It returns
// a timestamp from before the first step, and one from after each.
func (s *server) submit(ctx context.Context, seq *sequence, req request, tokens []uint32) (stamps []*device.Timestamp, err error) {
	stamp := func() error {
		t, err := seq.stream.Timestamp(ctx)
		if err == nil {
			stamps = append(stamps, t)
		}
		return err
	}
	if err = seq.inherit(ctx, s.cache, len(s.prefix)); err == nil {
		err = stamp()
	}
	for pos := len(s.prefix); err == nil && pos < seq.known-1+req.count; pos++ {
		if err = seq.step(ctx, pos); err == nil {
			err = stamp()
		}
		if err == nil && pos+1 >= seq.known {
			err = seq.stream.Call(ctx, func(ctx context.Context) error {
				select {
				case req.out <- tokens[pos+1]:
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			})
		}
	}
	return stamps, err
}

// collect gathers the steps that ran, which are those whose timestamps were taken.
func (s *server) collect(ctx context.Context, seq *sequence, stamps []*device.Timestamp, tokens []uint32) (result reply, _ error) {
	logits, err := device.Download[float32](ctx, s.dev, seq.logits)
	if err != nil {
		return result, err
	}
	for i := 1; i < len(stamps); i++ {
		took, dropped := stamps[i].Since(ctx, stamps[0])
		if dropped != nil {
			break
		}
		pos := len(s.prefix) + i - 1
		result.took, result.logits = took, append(result.logits, logits[pos*len(alphabet):][:len(alphabet)])
	}
	result.tokens = slices.Clone(tokens[:len(s.prefix)+len(result.logits)+1])
	return result, nil
}
