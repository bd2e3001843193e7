package device

import "github.com/gohal/gohal/command"

// Capture returns the list of the commands that issue gives, in a stream's order: each
// starts after the one before has ended. So code that was written for a stream
// computes the same from the list. It is [Device.Record] with [command.Options.InOrder].
func (d *Device) Capture(issue func(*command.Recorder) error) (*command.List, error) {
	return d.Record(command.Options{InOrder: true}, issue)
}
