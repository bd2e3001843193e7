package hostmem

// claimant is a kind of request for mappings.
type claimant struct {
	// takes is the most mappings that one request makes, and leaves how many must stay free.
	takes, leaves int64
}

// An application's requests stop first, so that its device can still get queues, signals and
// scratch. Go's heap and threads have the last of the mappings.
var (
	application = claimant{takes: 6, leaves: 4096}
	driver      = claimant{takes: 2, leaves: 2048}
)

// CheckMapping returns an error that matches [hal.ErrOutOfMemory] unless the process can spare
// a few mappings, and size bytes of address space, for something that the application asks for.
func CheckMapping(size uint64) error { return checkMapping(size, application) }

// CheckRuntimeMapping is like [CheckMapping] for what a driver or its runtime needs. It refuses later.
func CheckRuntimeMapping(size uint64) error { return checkMapping(size, driver) }
