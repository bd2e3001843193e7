#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// Each kernel takes two inputs, an output and a size. Matrices are n×n, and stored by rows.

// Each work-item has a row, so the lanes of a wave read far apart.
kernel void matrix_vector_by_rows(global const float *a, global const float *x, global float *y, uint n) {
  uint row = get_global_id(0);
  float sum = 0;
  for (uint k = 0; k < n; k++) sum += a[row * n + k] * x[k];
  y[row] = sum;
}

// Each workgroup of 64 has a row, and adds its partial sums in LDS.
kernel void matrix_vector_by_groups(global const float *a, global const float *x, global float *y, uint n) {
  local float sums[64];
  uint row = get_group_id(0), i = get_local_id(0);
  float sum = 0;
  for (uint k = i; k < n; k += 64) sum += a[row * n + k] * x[k];
  sums[i] = sum;
  for (uint step = 32; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i < step) sums[i] += sums[i + step];
  }
  if (i == 0) y[row] = sums[0];
}

#define TILE 16

kernel void tiled_product(global const float *a, global const float *b, global float *c, uint n) {
  local float tileA[TILE][TILE], tileB[TILE][TILE];
  uint x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (uint first = 0; first < n; first += TILE) {
    tileA[y][x] = a[row * n + first + x];
    tileB[y][x] = b[(first + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint k = 0; k < TILE; k++) sum += tileA[y][k] * tileB[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

// Applies y = a*y + b, n times.
kernel void fma_loop(global const float *a, global const float *b, global float *y, uint n) {
  uint i = get_global_id(0);
  float factor = a[i], addend = b[i], value = 0;
#pragma unroll 8
  for (uint k = 0; k < n; k++) value = __builtin_fmaf(factor, value, addend);
  y[i] = value;
}

// Multiplies a by the transpose of b. Each workgroup of 64 has a tile of 32×32.
#if defined(__GFX9__)
kernel void half_product(global const half4 *a, global const half4 *b, global float *c, uint n) {
  uint line = get_local_id(0) % 32, side = get_local_id(0) / 32;
  uint top = 32 * get_group_id(1), column = 32 * get_group_id(0) + line;
  float16 sum = 0;
  for (uint k = side; k < n / 4; k += 2)
    sum = __builtin_amdgcn_mfma_f32_32x32x8f16(a[(top + line) * n / 4 + k], b[column * n / 4 + k], sum, 0, 0, 0);
  for (uint i = 0; i < 16; i++) c[(top + i / 4 * 8 + 4 * side + i % 4) * n + column] = sum[i];
}
#else
kernel void half_product(global const half16 *a, global const half16 *b, global float *c, uint n) {
  uint line = get_local_id(0) % 16, side = get_local_id(0) / 16 % 2;
  uint top = 32 * get_group_id(1) + get_local_id(0) / 32 * 16, column = 32 * get_group_id(0) + line;
  float8 left = 0, right = 0;
  for (uint k = 0; k < n / 16; k++) {
    half16 rows = a[(top + line) * n / 16 + k];
    left = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(rows, b[column * n / 16 + k], left);
    right = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(rows, b[(column + 16) * n / 16 + k], right);
  }
  for (uint i = 0; i < 8; i++) {
    c[(top + 2 * i + side) * n + column] = left[i];
    c[(top + 2 * i + side) * n + column + 16] = right[i];
  }
}
#endif
