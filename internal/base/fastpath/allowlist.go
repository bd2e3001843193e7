package fastpath

import (
	"reflect"
	"slices"
	"unsafe"
)

const wordBytes = unsafe.Sizeof(uintptr(0))

// Allowlist names the fields of the struct T that a fast path handles. All other
// fields must be unset, so one that is added to T later cannot be overlooked.
type Allowlist[T any] struct {
	// words and bytes hold the offsets of all that must be zero. Reflection finds
	// them once, since it is far too slow for every dispatch.
	words, bytes []uintptr
}

// Allow returns the list of the named fields. A nested field is named by its path,
// as in "Command.Op". It panics if T has no such field.
func Allow[T any](paths ...string) Allowlist[T] {
	t := reflect.TypeFor[T]()
	var list Allowlist[T]
	unseen := slices.Clone(paths)
	var visit func(parent reflect.Type, prefix string, base uintptr)
	visit = func(parent reflect.Type, prefix string, base uintptr) {
		for field := range parent.Fields() {
			path, offset := prefix+field.Name, base+field.Offset
			switch kind, i := field.Type.Kind(), slices.Index(unseen, path); {
			case i >= 0:
				unseen = slices.Delete(unseen, i, i+1)
			case kind == reflect.Struct:
				visit(field.Type, path+".", offset)
			case kind == reflect.Slice || kind == reflect.String:
				// Only the length counts, since scratch slices keep their arrays.
				list.words = append(list.words, offset+wordBytes)
			default:
				list.cover(offset, field.Type)
			}
		}
	}
	visit(t, "", 0)
	if len(unseen) > 0 {
		panic("fastpath: " + t.String() + " has no field " + unseen[0])
	}
	return list
}

// cover adds a field of type t to what must be zero.
func (l *Allowlist[T]) cover(offset uintptr, t reflect.Type) {
	offsets, step := &l.bytes, uintptr(1)
	if uintptr(t.Align()) >= wordBytes {
		offsets, step = &l.words, wordBytes
	}
	for at := offset; at < offset+t.Size(); at += step {
		*offsets = append(*offsets, at)
	}
}

// Admits reports whether every field of v that is not listed is zero or empty.
func (l *Allowlist[T]) Admits(v *T) bool {
	var set uintptr
	for _, offset := range l.words {
		set |= *(*uintptr)(unsafe.Add(unsafe.Pointer(v), offset))
	}
	for _, offset := range l.bytes {
		set |= uintptr(*(*byte)(unsafe.Add(unsafe.Pointer(v), offset)))
	}
	return set == 0
}
