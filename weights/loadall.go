package weights

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/device"
)

// LoadOptions adjusts [File.LoadAll].
type LoadOptions struct {
	// Names are the tensors to load. Nil means all of them.
	Names []string
	// Progress, if set, is told how many bytes are on the device: first 0, then after
	// every few megabytes, and last total. It runs on the goroutine that called
	// LoadAll, and the load goes no further until it returns.
	Progress func(done, total int64)
}

// Set holds loaded tensors by name. Each has memory of its own, which closing it frees.
type Set map[string]*buffer.Tensor

// Close closes all the tensors. It is safe twice.
func (s Set) Close() error {
	var errs []error
	for _, t := range s {
		if err := t.Close(); err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// LoadAll loads tensors onto the stream's GPU after the stream's earlier work, and
// returns when they are there. It allocates them all before it reads any.
//
// If memory runs out, a read fails or ctx ends, it closes the tensors and returns
// the cause. The stream can still be used.
func (f *File) LoadAll(ctx context.Context, s *device.Stream, options LoadOptions) (Set, error) {
	if err := f.retain(); err != nil {
		return nil, fmt.Errorf("load: %w", err)
	}
	defer f.release()
	entries, err := f.choose(options.Names)
	if err != nil {
		return nil, fmt.Errorf("load: %w", err)
	}
	set := make(Set, len(entries))
	l := loader{file: f, stream: s, progress: options.Progress}
	if err := l.run(ctx, entries, set); err != nil {
		return nil, errors.Join(fmt.Errorf("load: %w", err), set.Close())
	}
	return set, nil
}

// choose returns the named entries once each, in the order that reads the files from start to end.
func (f *File) choose(names []string) ([]*entry, error) {
	if names == nil {
		return f.entries, nil
	}
	chosen := make([]*entry, len(names))
	for i, name := range names {
		var err error
		if chosen[i], err = f.find(name); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(chosen, func(a, b *entry) int { return cmp.Compare(a.ordinal, b.ordinal) })
	return slices.Compact(chosen), nil
}
