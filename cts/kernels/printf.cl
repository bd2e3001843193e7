// The kernel of the cases that need printf. It has a code object of its own, since
// every kernel beside one that prints is given a buffer for that.

// LLVM turns printf into a call of this, and stores the record where it points. The ninth
// hidden word is the buffer, which starts with the bytes in use and its size.
__attribute__((used)) global char *__printf_alloc(uint bytes) {
  global uint *buffer = (global uint *)((constant ulong *)__builtin_amdgcn_implicitarg_ptr())[9];
  uint used = __atomic_load_n(buffer, __ATOMIC_RELAXED);
  while (8 + used + bytes <= buffer[1])
    if (__atomic_compare_exchange_n(buffer, &used, used + bytes, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      return (global char *)buffer + 8 + used;
  return 0;
}

kernel void show(global const int *values, float scale) {
  uint i = get_group_id(0) * get_local_size(0) + get_local_id(0);
  printf("%s[%02u] = %+.2f\n", "value", i, scale * values[i]);
}
