// Package outfile writes a command's output files all at once or not at all.
package outfile

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gohal/gohal/tools/halctl/internal/blocking"
)

// file is an output that is written beside its place, and moved there when it is whole.
type file struct {
	name  string // as the user gave it
	path  string // with links followed
	write func(io.Writer) error
	// special is set for a device, a pipe or a standard stream, which cannot be replaced and is written in place.
	special bool
	// appends is set if the file starts with what the old one held.
	appends bool
	old     fs.FileInfo
	draft   string
}

// Set is the outputs of one command. The zero value is empty.
type Set struct {
	files []*file
}

// Add plans a file that write will fill during [Set.Commit]. It reports at once
// a file that could not be written, and leaves nothing behind.
func (s *Set) Add(name string, write func(io.Writer) error) error {
	return s.add(&file{name: name, write: write})
}

// Append is [Set.Add] for a file that keeps what it holds, if it exists.
func (s *Set) Append(name string, write func(io.Writer) error) error {
	return s.add(&file{name: name, write: write, appends: true})
}

func (s *Set) add(f *file) error {
	if err := f.locate(); err != nil {
		return f.failed(err)
	}
	if !f.special {
		for _, other := range s.files {
			if other.path == f.path {
				return f.failed(errors.New("another output goes to the same file"))
			}
		}
		trial, err := f.create()
		if err != nil {
			return f.failed(err)
		}
		if err := errors.Join(trial.Close(), os.Remove(trial.Name())); err != nil {
			return f.failed(err)
		}
	}
	s.files = append(s.files, f)
	return nil
}

// Commit writes every file, and replaces none unless all could be written.
func (s *Set) Commit(ctx context.Context) error {
	defer func() {
		for _, f := range s.files {
			if f.draft != "" {
				os.Remove(f.draft)
			}
		}
	}()
	for _, f := range s.files {
		var err error
		if f.special {
			err = blocking.Do(ctx, f.fill)
		} else {
			err = f.fill()
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return f.failed(err)
		}
	}
	for _, f := range s.files {
		if f.special {
			continue
		}
		if err := os.Rename(f.draft, f.path); err != nil {
			return f.failed(err)
		}
		f.draft = ""
	}
	return nil
}

// Checkpoint commits the files that can be replaced later, so that they have something
// if the command never ends. A pipe or a device waits for [Set.Commit].
func (s *Set) Checkpoint() error {
	regular := Set{slices.DeleteFunc(slices.Clone(s.files), func(f *file) bool { return f.special })}
	return regular.Commit(context.Background())
}

func (f *file) locate() (err error) {
	if f.name == "-" {
		return errors.New("write /dev/stdout for standard output, or ./- for a file of that name")
	}
	if f.path, err = filepath.Abs(f.name); err != nil {
		return err
	}
	f.old, err = os.Stat(f.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		_, base := filepath.Split(f.name)
		if base == "" {
			return errors.New("that is the name of a folder")
		}
		if target, err := os.Readlink(f.name); err == nil {
			return fmt.Errorf("it is a link to %s, which does not exist", target)
		}
		folder, err := filepath.EvalSymlinks(filepath.Dir(f.path))
		f.path = filepath.Join(folder, base)
		return err
	case err != nil:
		return err
	case f.old.IsDir():
		return errors.New("it is a folder")
	case !f.old.Mode().IsRegular() || isStandardStream(f.old):
		f.special = true
		return nil
	case f.old.Mode().Perm()&0o222 == 0:
		return errors.New("it is read-only")
	}
	f.path, err = filepath.EvalSymlinks(f.path)
	return err
}

// isStandardStream recognises /dev/stdout when the shell has pointed it at a file.
func isStandardStream(info fs.FileInfo) bool {
	return slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(stream *os.File) bool {
		own, err := stream.Stat()
		return err == nil && os.SameFile(info, own)
	})
}

func (f *file) create() (*os.File, error) {
	if f.special {
		return os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	// Unlike os.CreateTemp, this leaves the permissions to the umask.
	return os.OpenFile(filepath.Join(filepath.Dir(f.path), ".halctl-"+rand.Text()), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

func (f *file) fill() (err error) {
	out, err := f.create()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, out.Close()) }()
	if !f.special {
		f.draft = out.Name()
		if f.old != nil {
			if err := f.inherit(out); err != nil {
				return err
			}
		}
	}
	buffered := bufio.NewWriter(out)
	if err := f.write(buffered); err != nil {
		return err
	}
	if err := buffered.Flush(); err != nil || f.special {
		return err
	}
	return out.Sync()
}

// inherit gives a draft the old file's permissions, and its contents if they are kept.
func (f *file) inherit(draft *os.File) error {
	if err := draft.Chmod(f.old.Mode().Perm()); err != nil || !f.appends {
		return err
	}
	return Copy(f.path)(draft)
}

// Copy returns a function that fills an output with the file at path.
func Copy(path string) func(io.Writer) error {
	return func(w io.Writer) error {
		source, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(w, source)
		return errors.Join(err, source.Close())
	}
}

// failed names the file as the user did, and not the draft.
func (f *file) failed(err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return fmt.Errorf("cannot write %s: %w", f.name, err)
}
