package profile_test

import (
	"log"
	"os"
	"time"

	"github.com/gohal/gohal/device/profile"
)

func event(name, group string, queue, start, end int) profile.Event {
	at := func(microseconds int) time.Time { return time.UnixMicro(int64(1000 + microseconds)) }
	return profile.Event{Name: name, Group: group, Kind: "dispatch", Queue: queue, Start: at(start), End: at(end)}
}

var sample = profile.Profile{Events: []profile.Event{
	event("matmul", "layer1", 1, 0, 40),
	event("relu", "layer1", 1, 30, 45),
	event("matmul", "layer1", 1, 50, 70),
	event("softmax", "", 2, 60, 65),
}}

func ExampleProfile_WriteSummary() {
	// A device's StopProfile returns such a profile.
	if err := sample.WriteSummary(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// NAME     GROUP   COUNT  TOTAL  MEAN  MIN   MAX
	// matmul   layer1  2      60µs   30µs  20µs  40µs
	// relu     layer1  1      15µs   15µs  15µs  15µs
	// softmax  -       1      5µs    5µs   5µs   5µs
}
