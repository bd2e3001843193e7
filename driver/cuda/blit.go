package cuda

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/gohal/gohal/hal"
)

//go:generate go run ../../internal/devtools/kernelgen -targets sm_70 -o kernels/blit.ptx kernels/blit.cl

//go:embed kernels/blit.ptx
var blitPTX string

// These agree with kernels/blit.cl.
const (
	vectorBytes = 16
	updateBytes = 4064
)

// blits holds the driver's own kernels. With them every command is a launch,
// which a graph can hold and bind anew whatever the kind of memory.
type blits struct {
	// owner keeps the module's image alive.
	owner              *executable
	fill, copy, update *function
}

func (b *blits) load(p *primary) (err error) {
	img, err := readImage(hal.Source{Data: strings.NewReader(blitPTX), Size: int64(len(blitPTX))})
	if err == nil {
		b.owner, err = p.load(img)
	}
	for name, f := range map[string]**function{"fill": &b.fill, "copy": &b.copy, "update": &b.update} {
		if err == nil {
			*f, err = b.owner.function(name)
		}
	}
	if err != nil {
		return fmt.Errorf("loading the driver's own kernels: %w", err)
	}
	return nil
}
