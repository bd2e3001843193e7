package alloc

import (
	"context"
	"sync"

	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
)

// sharedImports counts the opens of each IPC token, so that all give the same memory.
type sharedImports struct {
	mu      sync.Mutex
	byToken map[string]*sharedImport
}

type sharedImport struct {
	token string
	// opens counts the imports, those still waiting too, and the goroutine that asks the driver.
	opens int
	// Imported and err are set before answered is closed.
	answered chan struct{}
	hal.Imported
	err error
}

// OpenIPC imports a part of another process's allocation.
func (m *Import) OpenIPC(ctx context.Context, token []byte, offset, length int64) error {
	a := m.allocator
	sharer, err := extension[hal.IPCSharer](a.device, hal.CapIPC)
	if err != nil {
		return err
	}
	open, err := a.openShared(sharer, string(token))
	if err != nil {
		return err
	}
	m.undo = func() error { return a.shared.close(open) }
	select {
	case <-open.answered:
	case <-ctx.Done():
		return ctx.Err()
	}
	if open.err != nil {
		return open.err
	}
	return m.attach(open.Imported, offset, length, m.undo)
}

// openShared adds an open to a token. The first has a goroutine ask the driver, which
// may have to wait for the other process, and takes no context.
func (a *Allocator) openShared(sharer hal.IPCSharer, token string) (*sharedImport, error) {
	s := &a.shared
	s.mu.Lock()
	defer s.mu.Unlock()
	if open := s.byToken[token]; open != nil {
		open.opens++
		return open, nil
	}
	if err := a.device.Acquire(); err != nil {
		return nil, err
	}
	open := &sharedImport{token: token, opens: 2, answered: make(chan struct{})}
	if s.byToken == nil {
		s.byToken = make(map[string]*sharedImport)
	}
	s.byToken[token] = open
	go func() {
		open.Imported, open.err = core.MakeWithRoom(a.device, func() (hal.Imported, error) { return sharer.ImportIPC([]byte(token)) })
		a.device.DeferError(s.close(open))
		a.device.Release()
		close(open.answered)
	}()
	return open, nil
}

func (s *sharedImports) close(open *sharedImport) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	open.opens--
	if open.opens > 0 {
		return nil
	}
	delete(s.byToken, open.token)
	if open.err != nil {
		return nil
	}
	return open.Buffer.Close()
}
