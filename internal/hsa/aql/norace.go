//go:build !race

package aql

func raceEdge() {}
