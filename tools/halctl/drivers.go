package main

// The drivers that the tool offers.
import (
	_ "github.com/gohal/gohal/driver/local"
)
