// Package ireefb holds the accessors that flatc generates for IREE's files.
// They check no bounds: use them only on a buffer that has been verified.
package ireefb

//go:generate flatc --go -o .. common.fbs amd1.fbs cda1.fbs hip1.fbs program.fbs
//go:generate gofmt -w .
