// Kernels that pass a pointer on in memory, where no argument shows it.

kernel void keep(global const uint *global *table, global const uint *pointer) { *table = pointer; }

kernel void copy_through(global uint *target, global const uint *global const *table, uint first) {
  target[get_global_id(0)] = (*table)[first + get_global_id(0)];
}
