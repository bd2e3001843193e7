// Package weights reads a model's tensors from safetensors files and IREE's
// parameter archives (.irpa), and loads them onto a device.
//
// Opening a file reads only its headers. The tensors' bytes go through the device's
// staging memory, so a file may be larger than the host's memory.
package weights

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/semaphore"
)

// Info describes a tensor of a file.
type Info struct {
	Name string
	// Type and Shape are u8[Size] for an entry of an .irpa that states none.
	Type  hal.ElementType
	Shape []int
	// Size is the length in bytes.
	Size int64
	// Splat is nil, or the 1, 2, 4, 8 or 16 bytes that the tensor repeats. An .irpa
	// may hold those in place of the data.
	Splat []byte
}

// entry is a tensor and the place of its bytes.
type entry struct {
	Info
	source io.ReaderAt
	offset int64
	// ordinal is the index in File.entries.
	ordinal int
}

func (e *entry) info() Info {
	info := e.Info
	info.Shape, info.Splat = slices.Clone(e.Shape), slices.Clone(e.Splat)
	return info
}

// File is a set of named tensors, in one file or in the shards of a model. It is
// safe for concurrent use.
type File struct {
	path, format string
	metadata     map[string]string
	entries      []*entry
	byName       map[string]*entry

	// mu guards the rest. The files are closed once closed is set and no load is left.
	mu     sync.Mutex
	files  []fs.File
	loads  int
	closed bool
}

var errNoFile = fmt.Errorf("%w: the weights file is nil, or was never opened", hal.ErrInvalidArgument)

// Format returns "safetensors" or "irpa".
func (f *File) Format() string {
	if f == nil {
		return ""
	}
	return f.format
}

// Metadata returns the __metadata__ of a safetensors file. Where shards disagree
// on a key, the last one counts.
func (f *File) Metadata() map[string]string {
	if f == nil {
		return nil
	}
	return maps.Clone(f.metadata)
}

// Tensors lists the tensors in the order in which they are stored.
func (f *File) Tensors() []Info {
	if f == nil {
		return nil
	}
	infos := make([]Info, len(f.entries))
	for i, e := range f.entries {
		infos[i] = e.info()
	}
	return infos
}

// Lookup describes the tensor of that name, or returns [hal.ErrNotFound].
func (f *File) Lookup(name string) (Info, error) {
	e, err := f.find(name)
	if err != nil {
		return Info{}, err
	}
	return e.info(), nil
}

func (f *File) find(name string) (*entry, error) {
	if f.Format() == "" {
		return nil, errNoFile
	}
	e := f.byName[name]
	if e == nil {
		return nil, fmt.Errorf("the tensor %.200q is %w among the %d of %q", name, hal.ErrNotFound, len(f.entries), f.path)
	}
	return e, nil
}

// Reader returns a tensor's bytes, for the host, or to read a part of them with
// [device.Queue.ReadFile]. It works until the file is closed.
func (f *File) Reader(name string) (*io.SectionReader, error) {
	e, err := f.find(name)
	if err != nil {
		return nil, err
	}
	if err := f.retain(); err != nil {
		return nil, err
	}
	defer f.release()
	return io.NewSectionReader(e.source, e.offset, e.Size), nil
}

// retain keeps the files open until release.
func (f *File) retain() error {
	if f.Format() == "" {
		return errNoFile
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return fmt.Errorf("%q is %w", f.path, hal.ErrClosed)
	}
	f.loads++
	return nil
}

// retainUntil keeps the files open until end is reached or fails. The caller has retained them.
func (f *File) retainUntil(end semaphore.Point) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.loads++
	go func() {
		defer f.release()
		_ = end.Wait(context.Background()) // Whoever started the work reports its failure.
	}()
}

func (f *File) release() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.loads--
	_ = f.closeIfIdle() // Close has returned, and the files were only read.
}

// Close ends the use of the file, without waiting. Loads that have been started
// still finish, and loaded tensors stay open. It is safe twice.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	return f.closeIfIdle()
}

func (f *File) closeIfIdle() (err error) {
	if !f.closed || f.loads > 0 {
		return nil
	}
	for _, file := range f.files {
		err = errors.Join(err, file.Close())
	}
	f.files = nil
	return err
}
