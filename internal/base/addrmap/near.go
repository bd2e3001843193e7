package addrmap

// IsNear reports whether an address at some distance from a range of size bytes may have been meant for it.
// A report that blamed a range further off would only mislead.
func IsNear(distance, size uint64) bool { return distance <= max(size, 1<<20) }
