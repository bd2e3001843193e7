package cuda_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gohal/gohal/device"
	_ "github.com/gohal/gohal/driver/amdgpu"
	_ "github.com/gohal/gohal/driver/cuda"
	_ "github.com/gohal/gohal/driver/local"
)

// One program can serve either vendor, since a driver is harmless without its GPU.
func Example() {
	for _, uri := range []string{"amdgpu", "cuda", "local"} {
		dev, err := device.Open(context.Background(), uri)
		if err != nil {
			log.Print(err)
			continue
		}
		fmt.Println(dev.TotalMemory() > 0, dev.Close())
		break
	}
	// Output: true <nil>
}
