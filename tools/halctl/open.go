package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/gohal/gohal/device"
	"github.com/gohal/gohal/driver"
	"github.com/gohal/gohal/driver/amdgpu"
	"github.com/gohal/gohal/hal"
)

const (
	deviceVariable = "GOHAL_DEVICE"
	defaultDevice  = "amdgpu"
	virtualDriver  = "vgpu"
	virtualAdvice  = "To work without a GPU, ask for a virtual one: -d vgpu://gfx942"
)

// chosen returns the device that the user asked for, if any.
func (t *tool) chosen() string { return cmp.Or(t.device, strings.TrimSpace(os.Getenv(deviceVariable))) }

func (t *tool) uri() string { return cmp.Or(t.chosen(), defaultDevice) }

// chooseBest takes a real GPU or else the CPU, unless the user has chosen. A model
// runs on any of them, which a kernel does not.
func (t *tool) chooseBest(ctx context.Context) {
	if t.chosen() != "" {
		return
	}
	t.device = "local"
	for _, uri := range []string{"amdgpu", "cuda"} {
		if dev, err := device.Open(ctx, uri); err == nil && dev.Close() == nil {
			t.device = uri
			break
		}
	}
	fmt.Fprintf(t.stderr, "halctl: using %s, the best device that opens here; -d chooses another\n", t.device)
}

// checkURI refuses a URI that is malformed or names no driver.
func checkURI(uri string) error {
	parsed, err := driver.ParseURI(uri)
	if err == nil {
		_, err = driver.Lookup(parsed.Driver)
	}
	return err
}

// withDevice opens the chosen device for the time of use.
func (t *tool) withDevice(ctx context.Context, use func(*device.Device) error) error {
	var printed io.Writer = t.stdout
	if t.json {
		printed = t.stderr // Standard output is one document.
	}
	dev, err := device.Open(ctx, t.uri(), device.WithKernelOutput(printed))
	if err != nil {
		return t.explain(err)
	}
	// What stopped the work may stop Close too, and need not be said twice.
	return cmp.Or(use(dev), dev.Close())
}

// explain adds what to do next to an error in finding the chosen device.
func (t *tool) explain(err error) error {
	if t.device == "" && t.chosen() != "" {
		err = fmt.Errorf("%w (the device comes from %s)", err, deviceVariable)
	}
	if strings.HasPrefix(strings.ToLower(t.uri()), "gfx") {
		err = fmt.Errorf("%w\nFor a virtual GPU of that target, write -d %s://%s", err, virtualDriver, t.uri())
	}
	if checkURI(t.uri()) != nil || errors.Is(err, hal.ErrInvalidArgument) {
		return usageError{err}
	}
	if errors.Is(err, amdgpu.ErrAbsent) {
		return fmt.Errorf("%w\n%s", err, virtualAdvice)
	}
	unusable := []error{hal.ErrNoDevice, hal.ErrNoDeviceNode, hal.ErrNoRuntime, hal.ErrPermission, hal.ErrUnsupported}
	if t.wantsHardware() && slices.ContainsFunc(unusable, func(cause error) bool { return errors.Is(err, cause) }) {
		return fmt.Errorf("%w\n'halctl doctor' examines this machine. %s", err, virtualAdvice)
	}
	return err
}

func (t *tool) wantsHardware() bool {
	parsed, err := driver.ParseURI(t.uri())
	return err == nil && parsed.Driver != virtualDriver && parsed.Driver != "local"
}

// again returns a command that runs this program once more, on the same device.
func (t *tool) again(ctx context.Context, args ...string) *exec.Cmd {
	self, err := os.Executable()
	cmd := exec.CommandContext(ctx, self, append([]string{"--device", t.uri()}, args...)...)
	cmd.Err = cmp.Or(err, cmd.Err)
	return cmd
}
