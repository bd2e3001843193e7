package device

import (
	"context"
	"fmt"

	"github.com/gohal/gohal/command"
	"github.com/gohal/gohal/executable"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/front/core"
	"github.com/gohal/gohal/internal/front/encode"
	"github.com/gohal/gohal/internal/front/seal"
)

// Load makes an executable's kernels ready on all of the device's GPUs. A
// damaged file is [hal.ErrMalformed], and one for other devices
// [hal.ErrIncompatible]. Of a source with many code objects, each is loaded only
// when it is first needed: see [executable.Executable.FunctionContext].
func (d *Device) Load(ctx context.Context, source executable.Source) (*executable.Executable, error) {
	open := seal.Open(&source).Open
	if open == nil {
		return nil, fmt.Errorf("load: %w: the source is empty", hal.ErrInvalidArgument)
	}
	if err := d.usable(ctx); err != nil {
		return nil, failed("load", err)
	}
	opened, file, err := open()
	if err != nil {
		return nil, failed("load", err)
	}
	d.logCall("load", opened.Name)
	e := &core.Executable{Name: opened.Name, File: file}
	if err := d.core.Register(&e.Resource, e, core.Owned); err != nil {
		_ = e.Destroy() // It only closes the file, from which nothing was read.
		return nil, failed("load", err)
	}
	e.Release() // Await takes a reference of its own.
	if opened.Data != nil {
		opened.Data = e.WhileOpen(opened.Data)
	}
	_, err = core.Await(ctx, e, func() (hal.Executable, error) {
		loaded, err := core.MakeWithRoom(&d.core, func() (hal.Executable, error) {
			if loader := seal.Open(&source).Loader; loader != nil {
				return loader.Load(ctx, &d.core)
			}
			return d.core.HAL.Load(ctx, opened)
		})
		if err == nil {
			e.HAL = loaded // It is closed with e, even if nobody waits for it any more.
		}
		return loaded, err
	})
	if err != nil {
		d.core.DeferError(e.Close())
		return nil, failed("load "+opened.Name, err)
	}
	return seal.As[executable.Executable](e), nil
}

// NewRecorder starts a list of commands.
func (d *Device) NewRecorder(options command.Options) (*command.Recorder, error) {
	if err := d.Err(); err != nil {
		return nil, err
	}
	recorder, err := encode.NewRecorder(&d.core, options.InOrder, options.OneShot)
	return seal.As[command.Recorder](recorder), err
}

// Record returns the list of the commands that record issues.
func (d *Device) Record(options command.Options, record func(*command.Recorder) error) (*command.List, error) {
	if record == nil {
		return nil, fmt.Errorf("record: %w: the function is nil", hal.ErrInvalidArgument)
	}
	recorder, err := d.NewRecorder(options)
	if err != nil {
		return nil, err
	}
	defer func() { d.core.DeferError(recorder.Close()) }()
	if err := record(recorder); err != nil {
		return nil, err
	}
	return recorder.Finish()
}
