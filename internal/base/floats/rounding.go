package floats

// Rounding is a rounding direction, numbered as in the MODE register of AMD GPUs.
type Rounding uint8

// The directions.
const (
	NearestEven Rounding = iota
	Up
	Down
	TowardZero
)

// RoundsAway reports whether an inexact value is rounded away from zero. versusHalf is
// negative, zero or positive as the discarded bits are below, at or above half a unit.
func (r Rounding) RoundsAway(negative, odd bool, versusHalf int) bool {
	if r == NearestEven {
		return versusHalf > 0 || versusHalf == 0 && odd
	}
	return r == Up && !negative || r == Down && negative
}
