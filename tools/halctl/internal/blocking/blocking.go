// Package blocking lets a command end while it waits for a pipe's other end.
package blocking

import "context"

// Do returns the result of work, or the context's error if that ends first. Nothing
// can interrupt the opening of a pipe, so work is then left to the process's exit.
func Do(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
