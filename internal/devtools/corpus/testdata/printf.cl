kernel void prints(global ulong *out) { printf("%lu\n", *out); }

kernel void ordinary(global ulong *out) { out[get_local_id(0)] = 7; }
