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
	// unlisted covers the bits of the other fields. Reflection finds them once,
	// since it is far too slow for every dispatch.
	unlisted []wordMask
}

// wordMask selects bits of the word at an offset in a struct.
type wordMask struct{ offset, bits uintptr }

// Allow returns the list of the named fields. A nested field is named by its path,
// as in "Command.Op". It panics if T has no such field, or is not aligned to a word.
func Allow[T any](paths ...string) Allowlist[T] {
	t := reflect.TypeFor[T]()
	if uintptr(t.Align()) < wordBytes {
		panic("fastpath: " + t.String() + " is not aligned to a word")
	}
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
				list.cover(offset+wordBytes, wordBytes) // only the length: scratch slices keep their arrays
			default:
				list.cover(offset, field.Type.Size())
			}
		}
	}
	visit(t, "", 0)
	if len(unseen) > 0 {
		panic("fastpath: " + t.String() + " has no field " + unseen[0])
	}
	return list
}

// cover adds the size bytes at offset to those that must be zero.
func (l *Allowlist[T]) cover(offset, size uintptr) {
	for at := offset; at < offset+size; at++ {
		word := at - at%wordBytes
		if len(l.unlisted) == 0 || l.unlisted[len(l.unlisted)-1].offset != word {
			l.unlisted = append(l.unlisted, wordMask{offset: word})
		}
		bits := &l.unlisted[len(l.unlisted)-1].bits
		(*[wordBytes]byte)(unsafe.Pointer(bits))[at%wordBytes] = 0xff
	}
}

// Admits reports whether every field of v that is not listed is zero or empty.
func (l *Allowlist[T]) Admits(v *T) bool {
	for _, mask := range l.unlisted {
		if *(*uintptr)(unsafe.Add(unsafe.Pointer(v), mask.offset))&mask.bits != 0 {
			return false
		}
	}
	return true
}
