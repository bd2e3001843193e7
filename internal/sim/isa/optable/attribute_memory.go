package optable

// More attributes of memory instructions.
var (
	ScalarScratch = define("scratch") // a scalar access whose register offset counts in units of 64 bytes
	Block         = define("block")   // it moves those of 32 values that M0 selects
	HalfChannels  = define("d16")     // a formatted access has 16 bits of a register for each component
)
