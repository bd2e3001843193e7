// Package driver keeps the registry of drivers, and parses the URIs that name
// their devices.
//
// Importing a driver's package registers it:
//
//	import _ "github.com/gohal/gohal/driver/amdgpu"
package driver

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/gohal/gohal/hal"
)

// importPath holds a package for each driver of this module.
const importPath = "github.com/gohal/gohal/driver"

var ownDrivers = []string{"amdgpu", "cuda", "local", "vgpu"}

var (
	mu      sync.RWMutex
	drivers = map[string]hal.Driver{}
)

// Register makes d available under a name, which is a lower-case letter
// followed by such letters, digits, '-' and '_'. It is meant for an init
// function, and panics if d is nil or the name is malformed or taken.
func Register(name string, d hal.Driver) {
	if !driverName.MatchString(name) {
		panic(fmt.Sprintf("driver: Register of %q, which no URI could name", name))
	}
	if d == nil {
		panic(fmt.Sprintf("driver: Register of %q with a nil driver", name))
	}
	mu.Lock()
	defer mu.Unlock()
	if drivers[name] != nil {
		panic(fmt.Sprintf("driver: Register of %q twice", name))
	}
	drivers[name] = d
}

// Lookup returns the driver with that name, in any letter case. An unknown
// name matches [hal.ErrNotFound].
func Lookup(name string) (hal.Driver, error) {
	name = strings.ToLower(name)
	mu.RLock()
	d := drivers[name]
	mu.RUnlock()
	if d != nil {
		return d, nil
	}

	advice := "no driver is registered"
	if names := Names(); len(names) > 0 {
		advice = "the registered drivers are " + strings.Join(names, ", ")
	}
	if slices.Contains(ownDrivers, name) {
		advice += fmt.Sprintf(`; add import _ "%s/%s"`, importPath, name)
	}
	return nil, fmt.Errorf("driver %q %w: %s", name, hal.ErrNotFound, advice)
}

// Names returns the names of the registered drivers, sorted.
func Names() []string {
	mu.RLock()
	defer mu.RUnlock()
	return slices.Sorted(maps.Keys(drivers))
}
