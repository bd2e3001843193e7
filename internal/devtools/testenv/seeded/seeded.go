// Package seeded fixes the seed of the property tests of a test that imports it.
// The flag -rapid.seed still overrides it.
package seeded

import (
	"flag"

	_ "pgregory.net/rapid" // It defines the flag.
)

func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
