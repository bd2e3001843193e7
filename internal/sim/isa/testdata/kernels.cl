// Kernels for the interpreter's tests.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define TILE 16
#define LANES __builtin_amdgcn_wavefrontsize()

kernel void matmul(global const float *a, global const float *b, global float *c, uint n) {
  local float tileA[TILE][TILE], tileB[TILE][TILE];
  uint x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (uint first = 0; first < n; first += TILE) {
    tileA[y][x] = row < n && first + x < n ? a[row * n + first + x] : 0;
    tileB[y][x] = column < n && first + y < n ? b[(first + y) * n + column] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < TILE; k++) sum += tileA[y][k] * tileB[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

kernel void copy(global const uint *from, global uint *to, uint stride) {
  uint i = get_global_id(0);
  to[i * stride] = from[i];
}

// Each work-item adds its own index to that element.
kernel void identify(global uint *out) {
  uint x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  uint i = (z * __builtin_amdgcn_grid_size_y() + y) * __builtin_amdgcn_grid_size_x() + x;
  out[i] += i;
}

kernel void divide(global const float *a, global const float *b, global float *q,
                   global const double *wideA, global const double *wideB, global double *wideQ) {
  uint i = get_global_id(0);
  q[i] = a[i] / b[i];
  wideQ[i] = wideA[i] / wideB[i];
}

static __attribute__((noinline)) uint fibonacci(uint n) {
  volatile uint kept[2];
  if (n < 2) return n;
  kept[n & 1] = fibonacci(n - 1);
  kept[~n & 1] = fibonacci(n - 2);
  return kept[0] + kept[1];
}

kernel void recurse(global uint *n) { n[get_global_id(0)] = fibonacci(n[get_global_id(0)]); }

kernel void count(global uint *counter) { __sync_fetch_and_add(counter, 1); }

#define AWAIT(flag, value) while (__scoped_atomic_load_n(flag, __ATOMIC_ACQUIRE, __MEMORY_SCOPE_SYSTEM) != (value))

kernel void await(global uint *flag) {
  __sync_fetch_and_add(flag, 1);
  AWAIT(flag, 0);
}

// Four waves go in turn, the last first, and each notes its place in that order.
kernel void await_wave(global uint *out) {
  local uint finished;
  finished = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  uint wave = get_local_id(0) / LANES;
  AWAIT(&finished, 3 - wave);
  if (get_local_id(0) % LANES == 0) out[wave] = __sync_fetch_and_add(&finished, 1);
}

kernel void await_groups(global uint *arrived) {
  __sync_fetch_and_add(arrived, 1);
  AWAIT(arrived, get_num_groups(0));
}

// Workgroups go in turn, the last first, so all must be resident at once.
kernel void await_turn(global uint *finished, global uint *out) {
  AWAIT(finished, get_num_groups(0) - 1 - get_group_id(0));
  out[get_group_id(0)] = __sync_fetch_and_add(finished, 1);
}

kernel void publish(global uint *data, global uint *flag) {
  data[0] = 1;
  __scoped_atomic_store_n(flag, 1, __ATOMIC_RELEASE, __MEMORY_SCOPE_SYSTEM);
  data[1] = 2;
}

kernel void trap(uint item) {
  if (get_global_id(0) == item) __builtin_trap();
}

kernel void fresh(global uint *out) {
  volatile local uint shared[1];
  uint s, v;
  __asm volatile("s_mov_b32 %0, s40\n v_mov_b32 %1, v20\n s_mov_b32 s40, 0\n v_mov_b32 v20, 0"
                 : "=s"(s), "=v"(v) : : "s40", "v20");
  out[0] = shared[0], out[1] = s, out[2] = v;
  shared[0] = 0;
}

// It asks for no id along z, which on gfx12 shares a register with y.
kernel void count_rows(global uint *counters) { __sync_fetch_and_add(&counters[get_group_id(1)], 1); }

#if defined(__GFX12__)
// Of four waves, the last ends at once. Each of the others notes its index, the sum of what
// all stored before they signalled, and whether it was the first to signal.
kernel void split_barrier(global uint4 *out) {
  volatile local uint stored[3];
  uint wave = get_local_id(0) / LANES, index, state;
  if (wave == 3) return;
  for (uint i = 0; i < wave; i++) __builtin_amdgcn_s_sleep(1);
  stored[wave] = 1 << wave;
  bool first = __builtin_amdgcn_s_barrier_signal_isfirst(-1);
  __asm volatile("s_bfe_u32 %0, ttmp8, 0x50019\n s_get_barrier_state %1, -1\n s_wait_kmcnt 0" : "=s"(index), "=s"(state) : : "scc");
  __builtin_amdgcn_s_barrier_wait(-1);
  out[wave] = (uint4)(index, stored[0] + stored[1] + stored[2], first, state);
}

kernel void unsignalled_barrier() { __builtin_amdgcn_s_barrier_wait(-1); }
#endif

// One wave multiplies two 16×16 matrices. The layouts are those of AMD's ISA manuals.
#if defined(__GFX11__)
kernel void matrix(global const half *a, global const half *b, global float *c) {
  uint lane = get_local_id(0), line = lane % 16;
  half16 row, column;
  for (uint k = 0; k < 16; k++) row[k] = a[line * 16 + k], column[k] = b[k * 16 + line];
#if __AMDGCN_WAVEFRONT_SIZE == 32
  float8 d = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(row, column, (float8)1);
#else
  float4 d = __builtin_amdgcn_wmma_f32_16x16x16_f16_w64(row, column, (float4)1);
#endif
  for (uint r = 0; r < vec_step(d); r++) c[r * LANES + lane] = d[r];
}
#elif defined(__GFX12__)
kernel void matrix(global const half *a, global const half *b, global float *c) {
  uint line = get_local_id(0) % 16, part = get_local_id(0) / 16;
#if __AMDGCN_WAVEFRONT_SIZE == 32
  half8 row, column;
  for (uint k = 0; k < 8; k++) row[k] = a[line * 16 + part * 8 + k], column[k] = b[(part * 8 + k) * 16 + line];
  float8 d = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(row, column, (float8)1);
#else
  half4 row, column;
  for (uint k = 0; k < 4; k++) row[k] = a[line * 16 + part * 4 + k], column[k] = b[(part * 4 + k) * 16 + line];
  float4 d = __builtin_amdgcn_wmma_f32_16x16x16_f16_w64_gfx12(row, column, (float4)1);
#endif
  for (uint r = 0; r < vec_step(d); r++) c[(part % 2 * 8 + part / 2 * 4 + r) * 16 + line] = d[r];
}
#elif defined(__GFX9__)
kernel void matrix(global const half *a, global const half *b, global float *c) {
  uint line = get_local_id(0) % 16, first = get_local_id(0) / 16 * 4;
  half4 row, column;
  for (uint k = 0; k < 4; k++) row[k] = a[line * 16 + first + k], column[k] = b[(first + k) * 16 + line];
  float4 d = __builtin_amdgcn_mfma_f32_16x16x16f16(row, column, (float4)1, 0, 0, 0);
  for (uint r = 0; r < 4; r++) c[(first + r) * 16 + line] = d[r];
}
#endif
