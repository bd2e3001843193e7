package executable_test

import (
	"context"
	"io/fs"
	"path"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

// slowFiles holds back the opening of one file until release is closed.
type slowFiles struct {
	fs.FS
	name    string
	held    func()
	release chan struct{}
}

func (f slowFiles) Open(name string) (fs.File, error) {
	if path.Base(name) == f.name {
		f.held()
		<-f.release
	}
	return f.FS.Open(name)
}

func (f slowFiles) Stat(name string) (fs.FileInfo, error) { return fs.Stat(f.FS, name) }

func TestATritonKernelThatLoadsSlowlyHoldsUpNoOther(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	files := slowFiles{FS: tritonFiles, name: "tile.hsaco", held: cancel, release: make(chan struct{})}
	r := newTritonRig(t, "vgpu://gfx942?check=on", files)
	_, err := r.exe.FunctionContext(ctx, "tile")
	assert.ErrorIs(t, err, context.Canceled)

	var patient sync.WaitGroup
	patient.Go(func() {
		tile, err := r.exe.FunctionContext(t.Context(), "tile")
		assert.NoError(t, err)
		assert.Equal(t, "tile", tile.Name())
	})
	assert.Equal(t, "passed", r.function("passed").Name())
	close(files.release)
	patient.Wait()
}
