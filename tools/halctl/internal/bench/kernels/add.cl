// With out and in the same, and a value of 1, add counts its own dispatches.
kernel void add(global uint *out, global const uint *in, uint value) {
  if (get_group_id(0) == 0 && get_local_id(0) == 0) *out = *in + value;
}
