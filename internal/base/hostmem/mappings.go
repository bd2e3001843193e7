package hostmem

// The mappings that must stay free. An application's requests stop first, so that its device
// can still get queues, signals and scratch. Go's heap and threads have the last of them.
const (
	spareForRuntime = 4096
	spareForGo      = 2048
)

// CheckMapping returns an error that matches [hal.ErrOutOfMemory] unless the process can spare
// a few mappings, and size bytes of address space, for something that the application asks for.
func CheckMapping(size uint64) error { return checkMapping(size, spareForRuntime) }

// CheckRuntimeMapping is like [CheckMapping] for the layers below a driver. It refuses later.
func CheckRuntimeMapping(size uint64) error { return checkMapping(size, spareForGo) }
