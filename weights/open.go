package weights

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/base/input"
)

// Open opens a safetensors file, the JSON index of a sharded one, an .irpa, or a
// model's folder that holds one of those. The content tells the format, not the name.
//
// A file that has nothing to do with weights is [ErrNotWeights]. Weights in another
// format are [hal.ErrUnsupported], and a damaged file or a failed download is
// [hal.ErrMalformed].
func Open(path string) (*File, error) { return OpenFS(hostFS{}, filepath.ToSlash(path)) }

// OpenFS is [Open] for a name in files, such as an [embed.FS]. Its files must
// implement [io.ReaderAt].
func OpenFS(files fs.FS, name string) (*File, error) {
	if files == nil {
		return nil, fmt.Errorf("open weights: %w: the file system is nil", hal.ErrInvalidArgument)
	}
	o := opener{
		fsys:    files,
		file:    &File{path: name, byName: map[string]*entry{}, metadata: map[string]string{}},
		sources: map[string]*source{},
		tensors: budget{what: "the number of tensors", limit: maxTensors},
		text:    budget{what: "the size of all headers", limit: maxTextBytes},
		data:    budget{what: "the size of all tensors", limit: maxTotalBytes},
	}
	if err := o.read(name); err != nil {
		return nil, errors.Join(fmt.Errorf("open weights %q: %w", o.file.path, err), o.file.Close())
	}
	return o.file, nil
}

// hostFS takes any path of the host, which [os.DirFS] does not.
type hostFS struct{}

func (hostFS) Open(name string) (fs.File, error)     { return os.Open(name) }
func (hostFS) Stat(name string) (fs.FileInfo, error) { return os.Stat(name) }

// opener builds a File from the files of a model.
type opener struct {
	fsys                fs.FS
	file                *File
	sources             map[string]*source
	tensors, text, data budget
}

func (o *opener) read(name string) (err error) {
	if info, statErr := fs.Stat(o.fsys, name); statErr == nil && info.IsDir() {
		if name, err = findInFolder(o.fsys, name); err != nil {
			return err
		}
		o.file.path = name
	}
	src, err := o.open(name)
	if err != nil {
		return err
	}
	found, err := sniff(src)
	if err != nil {
		return err
	}
	switch found {
	case irpaFile:
		o.file.format = "irpa"
		return o.readArchives(src)
	case jsonFile:
		o.file.format = "safetensors"
		return o.readIndex(src)
	default:
		o.file.format = "safetensors"
		return o.readSafetensors(src, nil)
	}
}

// open opens a file once, however many entries name it.
func (o *opener) open(name string) (*source, error) {
	if src := o.sources[name]; src != nil {
		return src, nil
	}
	if err := input.Limit("the number of files", uint64(len(o.sources))+1, maxFiles); err != nil {
		return nil, err
	}
	// Look first, since opening a pipe would block.
	info, err := fs.Stat(o.fsys, name)
	if err != nil {
		return nil, withoutPath(err)
	}
	if !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%w: it is not a regular file", hal.ErrInvalidArgument)
	}
	file, err := o.fsys.Open(name)
	if err != nil {
		return nil, withoutPath(err)
	}
	o.file.files = append(o.file.files, file)
	r, ok := file.(io.ReaderAt)
	if !ok {
		return nil, input.Unsupported("a %T cannot be read at an offset", file)
	}
	o.sources[name] = &source{name: name, file: r, size: info.Size()}
	return o.sources[name], nil
}

// openBeside opens a file that from names. The name may not lead out of from's
// folder, but a symbolic link may: Hugging Face's cache is made of those.
func (o *opener) openBeside(from *source, name string) (*source, error) {
	if !filepath.IsLocal(name) {
		return nil, input.Damaged("the path leads out of the model's folder")
	}
	folder, _ := path.Split(from.name)
	return o.open(folder + path.Clean(name))
}

// add lists a tensor whose name is new.
func (o *opener) add(e *entry) error {
	e.ordinal = len(o.file.entries)
	o.file.entries, o.file.byName[e.Name] = append(o.file.entries, e), e
	return o.data.charge(uint64(e.Size))
}
