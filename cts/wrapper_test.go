package cts_test

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/gohal/gohal/hal"
)

// wrapper is a driver that changes what another does. Its zero hooks change nothing.
type wrapper struct {
	hal.Driver
	// command changes a copy of every command, single or recorded.
	command func(*hal.Command)
	// submit stands in place of a queue's Submit.
	submit func(hal.Queue, *hal.Submission) error
	// info changes the device's description.
	info   func(*hal.DeviceInfo)
	queue  func(wrappedQueue) hal.Queue
	device func(wrappedDevice) hal.Device
}

func (w *wrapper) Open(ctx context.Context, uri hal.URI) (hal.Device, error) {
	d, err := w.Driver.Open(ctx, uri)
	switch {
	case err != nil:
		return nil, err
	case w.device != nil:
		return w.device(wrappedDevice{d, w}), nil
	}
	return wrappedDevice{d, w}, nil
}

func (w *wrapper) changed(c hal.Command) hal.Command {
	c.Data, c.Bindings = slices.Clone(c.Data), slices.Clone(c.Bindings)
	if w.command != nil {
		w.command(&c)
	}
	return c
}

type wrappedDevice struct {
	hal.Device
	hooks *wrapper
}

func (d wrappedDevice) Unwrap() hal.Device { return d.Device }

func (d wrappedDevice) Info() hal.DeviceInfo {
	info := d.Device.Info()
	if d.hooks.info != nil {
		d.hooks.info(&info)
	}
	return info
}

func (d wrappedDevice) NewCommandBuffer(gpu int, commands []hal.Command) (hal.CommandBuffer, error) {
	var changed []hal.Command
	for _, c := range commands {
		changed = append(changed, d.hooks.changed(c))
	}
	return d.Device.NewCommandBuffer(gpu, changed)
}

func (d wrappedDevice) NewQueue(config hal.QueueConfig) (hal.Queue, error) {
	q, err := d.Device.NewQueue(config)
	switch {
	case err != nil:
		return nil, err
	case d.hooks.queue != nil:
		return d.hooks.queue(wrappedQueue{q, d.hooks}), nil
	}
	return wrappedQueue{q, d.hooks}, nil
}

type wrappedQueue struct {
	hal.Queue
	hooks *wrapper
}

func (q wrappedQueue) Unwrap() hal.Queue { return q.Queue }

func (q wrappedQueue) Submit(s *hal.Submission) error {
	own := *s
	own.Table, own.Scalars = slices.Clone(s.Table), slices.Clone(s.Scalars)
	if s.Command != nil {
		own.Command = new(q.hooks.changed(*s.Command))
	}
	if q.hooks.submit != nil {
		return q.hooks.submit(q.Queue, &own)
	}
	return q.Queue.Submit(&own)
}

// only selects the named cases.
func only(names ...string) *regexp.Regexp {
	return regexp.MustCompile("^(" + strings.Join(names, "|") + ")$")
}
