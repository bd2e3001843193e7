package ffi

// trampoline is the address of a C function that makes the call in a [Frame].
var trampoline Func

// Call calls f with Args. It enters C as purego does, but copies the arguments
// once, where purego copies 32 words several times.
func (frame *Frame) Call(f Func) uintptr {
	frame.target = f
	Enter(trampoline, frame)
	return frame.result
}
