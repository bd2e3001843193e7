// Kernels for the tests of the virtual GPU. All have the same arguments.
#define KERNEL(name) kernel void name(global uint *dst, global uint *src, uint n)

KERNEL(put) { dst[__builtin_amdgcn_workitem_id_x()] = n; }

KERNEL(add) {
  uint i = __builtin_amdgcn_workitem_id_x();
  dst[i] = src[i] + n;
}

KERNEL(put_byte) { ((global uchar *)dst)[n] = 1; }

// Follows the pointer at src.
KERNEL(put_through) { **(global uint *global *)src = n; }

KERNEL(count) { __sync_fetch_and_add(dst, n); }

// Appends n to the list at dst, whose first word is its length.
KERNEL(append) { dst[1 + __sync_fetch_and_add(dst, 1)] = n; }

// Says that it has started, waits for a flag, and only then reads its last argument.
KERNEL(await) {
  *(volatile global uint *)dst = 1;
  while (*(volatile global uint *)src == 0) {}
  dst[1] = ((volatile constant uint *)__builtin_amdgcn_kernarg_segment_ptr())[4];
}

KERNEL(grid_size) { *dst = ((constant uint *)__builtin_amdgcn_dispatch_ptr())[3]; }

KERNEL(stack) {
  volatile uint squares[64];
  for (uint i = 0; i < 64; i++) squares[i] = i * i;
  uint i = __builtin_amdgcn_workitem_id_x();
  dst[i] = squares[(i + n) % 64];
}

KERNEL(trap) { __builtin_trap(); }

KERNEL(illegal) { __asm__ volatile(".long 0xffffffff"); }
