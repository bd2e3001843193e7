package encode

import (
	"fmt"
	"strings"

	"github.com/gohal/gohal/hal"
)

// maxGroupDepth bounds nesting, and so the memory that a missing pop can take.
const maxGroupDepth = 256

// maxOuterPath bounds what a group's path repeats of the one around it, and so the cost of a push.
const maxOuterPath = 4 << 10

// Groups is a stack of debug groups.
type Groups struct{ paths []string }

// Path returns the open groups' names, joined by slashes.
func (g *Groups) Path() string {
	if len(g.paths) == 0 {
		return ""
	}
	return g.paths[len(g.paths)-1]
}

// Push opens a group.
func (g *Groups) Push(name string) error {
	switch {
	case name == "":
		return fmt.Errorf("%w: a debug group needs a name", hal.ErrInvalidArgument)
	case len(g.paths) == maxGroupDepth:
		return fmt.Errorf("%w: debug groups nest %d deep at most", hal.ErrOutOfRange, maxGroupDepth)
	case len(g.Path()) > maxOuterPath:
		name = "…" + strings.ToValidUTF8(g.Path()[len(g.Path())-maxOuterPath:], "") + "/" + name
	case len(g.paths) > 0:
		name = g.Path() + "/" + name
	}
	g.paths = append(g.paths, name)
	return nil
}

// Pop closes the innermost group.
func (g *Groups) Pop() error {
	if len(g.paths) == 0 {
		return fmt.Errorf("%w: no debug group is open", hal.ErrState)
	}
	g.paths = g.paths[:len(g.paths)-1]
	return nil
}
