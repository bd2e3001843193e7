package device

import (
	"context"

	"github.com/gohal/gohal/device/profile"
	"github.com/gohal/gohal/hal"
)

// StartProfile times every command and host operation from now on, by the
// device's own clock. That slows submission down; without it, profiling costs
// nothing. One profile runs at a time. It needs [hal.CapTimestamps].
func (d *Device) StartProfile() error {
	if d.isNil() {
		return errNilDevice
	}
	if err := d.core.Info.Require(hal.CapTimestamps); err != nil {
		return err
	}
	if err := d.Err(); err != nil {
		return err
	}
	return d.scheduler.StartProfile()
}

// StopProfile waits for the commands that the device was given since StartProfile, and
// returns the profile. Wait first for any other work that it should show. With an
// error, it still returns what was gathered.
func (d *Device) StopProfile(ctx context.Context) (profile.Profile, error) {
	if d.isNil() {
		return profile.Profile{}, errNilDevice
	}
	gathered, err := d.scheduler.StopProfile(ctx)
	result := profile.Profile{Events: make([]profile.Event, len(gathered.Events)), Dropped: gathered.Dropped}
	for i, event := range gathered.Events {
		result.Events[i] = profile.Event(event)
	}
	for _, wait := range gathered.Waits {
		result.Waits = append(result.Waits, profile.Wait(wait))
	}
	return result, err
}
