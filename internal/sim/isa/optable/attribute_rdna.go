package optable

// Attributes of scalar instructions and of moves between lanes.
var (
	OneLane       = define("onelane")  // a vector operation computes one value from scalar operands, whatever EXEC is
	OtherRow      = define("otherrow") // each lane picks from the neighbouring row, not from its own
	FetchInactive = define("fi")       // it also reads inactive lanes
)
