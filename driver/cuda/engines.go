package cuda

import "sync"

// copyChannels is how many queues may have work for the copy engines at once. By
// default CUDA has four channels to them, of which one is left to other code.
const copyChannels = 3

// engines hands out those channels. A copy that waits for its stream's kernel blocks
// its channel, so one that had to share it would wait for that kernel too.
type engines struct {
	mu sync.Mutex
	// until holds the signal that follows each channel's last copy.
	until [copyChannels]signal
}

// claim reports whether a queue may use a channel until its signal end.
func (e *engines) claim(end signal) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	var free *signal
	for i := range e.until {
		switch until := &e.until[i]; {
		case until.semaphore == end.semaphore:
			*until = end
			return true
		case free == nil && until.reached():
			free = until
		}
	}
	if free != nil {
		*free = end
	}
	return free != nil
}
