package driver_test

import (
	"fmt"
	"log"

	"github.com/gohal/gohal/driver"
)

func ExampleParseURI() {
	uri, err := driver.ParseURI("AMDGPU://0, 1?Runtime=native")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(uri.Driver, uri.Path, uri.Options)
	// Output: amdgpu 0,1 map[runtime:native]
}

func ExampleCheckOptions() {
	uri, err := driver.ParseURI("npu://0?clok=fast")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(driver.CheckOptions(uri, "clock", "tiles"))
	// Output: invalid argument: driver "npu" has no option "clok"; it takes clock, tiles
}
