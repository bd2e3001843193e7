package optable

// Attributes of scalar instructions and of moves between lanes.
var (
	OneLane             = define("onelane")  // a vector operation computes one value from scalar operands, whatever EXEC is
	OtherRow            = define("otherrow") // each lane picks from the neighbouring row, not from its own
	FetchInactive       = define("fi")       // it also reads inactive lanes
	RelativeSource      = define("relsrc")   // M0 is added to the number of the source register
	RelativeDestination = define("reldst")   // M0 is added to that of the destination
	TwoIndices          = define("rel2")     // M0's low half serves the source, and its high half the destination
)
