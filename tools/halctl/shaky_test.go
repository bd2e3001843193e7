package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gohal/gohal/driver/local"
	"github.com/gohal/gohal/hal"
)

// shaky is the local driver with the flaw that a URI's path names. Its first GPU has none.
type shaky struct{}

// lastWords names a variable that the driver prints before it crashes.
const lastWords = "SHAKY_LAST_WORDS"

func (shaky) Devices(context.Context, hal.URI) ([]hal.Listing, error) {
	return []hal.Listing{{URI: "shaky://sound"}, {URI: "shaky://no-queue", GPU: hal.GPUInfo{Ordinal: 1}}}, nil
}

func (shaky) Open(ctx context.Context, uri hal.URI) (hal.Device, error) {
	if uri.Path == "open-hangs" {
		hang()
	}
	d, err := local.New().Open(ctx, hal.URI{Driver: "local"})
	return shakyDevice{d, uri.Path}, err
}

func hang() { time.Sleep(time.Hour) }

type shakyDevice struct {
	hal.Device
	flaw string
}

func (d shakyDevice) Unwrap() hal.Device { return d.Device }

func (d shakyDevice) Info() hal.DeviceInfo {
	info := d.Device.Info()
	if d.flaw == "no-stamps" {
		info.Capabilities &^= hal.CapStamps
	}
	return info
}

func (d shakyDevice) NewQueue(config hal.QueueConfig) (hal.Queue, error) {
	switch d.flaw {
	case "no-queue":
		return nil, hal.ErrOutOfMemory
	case "queue-hangs":
		hang()
	}
	q, err := d.Device.NewQueue(config)
	return shakyQueue{q, d.flaw}, err
}

func (d shakyDevice) NewCommandBuffer(gpu int, commands []hal.Command) (hal.CommandBuffer, error) {
	switch d.flaw {
	case "no-list":
		return nil, hal.ErrOutOfMemory
	case "list-crashes":
		fmt.Fprintln(os.Stderr, os.Getenv(lastWords))
		go panic("the driver's own thread")
		hang()
	case "list-hangs":
		hang()
	}
	return d.Device.NewCommandBuffer(gpu, commands)
}

type shakyQueue struct {
	hal.Queue
	flaw string
}

func (q shakyQueue) Unwrap() hal.Queue { return q.Queue }

func (q shakyQueue) Submit(s *hal.Submission) error {
	spoiled := *s
	switch c := s.Command; {
	case c == nil:
	case q.flaw == "no-kernels" && c.Op == hal.OpDispatch:
		spoiled.Command = nil
	case q.flaw == "wrong-fill" && c.Op == hal.OpFill:
		wrong := *c
		wrong.Pattern, spoiled.Command = 7, &wrong
	}
	return q.Queue.Submit(&spoiled)
}
