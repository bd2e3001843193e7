// Kernels that are right, wrong or endless on request.

kernel void add(global uint *target, global const uint *source, uint operand) {
  target[get_global_id(0)] = source[get_global_id(0)] + operand;
}

static bool is_last(void) { return get_global_id(0) == get_global_size(0) - 1; }

// The next four do their harm in the grid's last work-item alone.

kernel void poke(global uchar *bytes, long at) {
  if (is_last()) bytes[at] = 1;
}

kernel void peek(global const uchar *bytes, long at, global uchar *result) {
  if (is_last()) *result = bytes[at];
}

kernel void trap(void) {
  if (is_last()) __builtin_trap();
}

kernel void illegal(void) {
  if (is_last()) __asm__ volatile(".long 0xffffffff");
}

// Writes through a pointer that no argument shows.
kernel void follow(global const ulong *pointer) { *(global uchar *)*pointer = 1; }

// Sets gate[1], and runs until the host sets gate[0].
kernel void hold(global atomic_uint *gate) {
  __opencl_atomic_store(gate + 1, 1, __ATOMIC_SEQ_CST, __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES);
  while (!__opencl_atomic_load(gate, __ATOMIC_SEQ_CST, __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES)) __builtin_amdgcn_s_sleep(127);
}

kernel void count(global uint *counter) { __sync_fetch_and_add(counter, 1); }

// Needs 64 KiB of scratch memory for each work-item.
kernel void deep(global uint *target, uint at) {
  volatile uint stack[16 << 10];
  stack[at] = at;
  *target = stack[at];
}

// As add, by way of a little scratch memory.
kernel void shallow(global uint *target, global const uint *source, uint operand) {
  volatile uint stack[4];
  stack[operand % 4] = source[get_global_id(0)];
  target[get_global_id(0)] = stack[operand % 4] + operand;
}

// As hold, while it has a little scratch memory.
kernel void hold_scratch(global atomic_uint *gate) {
  volatile uint stack[4];
  stack[get_global_id(0) % 4] = 1;
  __opencl_atomic_store(gate + 1, stack[0], __ATOMIC_SEQ_CST, __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES);
  while (!__opencl_atomic_load(gate, __ATOMIC_SEQ_CST, __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES)) __builtin_amdgcn_s_sleep(127);
}
