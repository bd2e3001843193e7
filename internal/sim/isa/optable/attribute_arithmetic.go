package optable

// Attributes of the operation convert(count,to,from).
var (
	Interleaved        = define("interleaved") // the values come from two sources in turn
	Scaled             = define("scalef32")    // the last source holds a scale
	Stochastic         = define("stochastic")  // a source holds random bits to round with
	ReversedByteSelect = define("reversed")    // the two bits that select a byte are swapped
)
