#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define TILE 8

// c = a*b, for an m×k matrix a and a k×n matrix b, tile by tile through LDS.
kernel __attribute__((reqd_work_group_size(TILE, TILE, 1)))
void matmul(global const float *a, global const float *b, global float *c, uint m, uint n, uint k) {
  local float as[TILE][TILE], bs[TILE][TILE];
  uint x = get_local_id(0), y = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (uint t = 0; t < k; t += TILE) {
    as[y][x] = row < m && t + x < k ? a[row * k + t + x] : 0;
    bs[y][x] = t + y < k && col < n ? b[(t + y) * n + col] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint i = 0; i < TILE; i++) sum += as[y][i] * bs[i][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < m && col < n) c[row * n + col] = sum;
}

kernel void scale(global float *x, float by) { x[get_global_id(0)] *= by; }

kernel void scalars(global long *whole, global double *real, char a, short b, int c, long d,
                    uchar e, ushort f, uint g, ulong h, half i, ushort brain, float j, double k, float2 pair) {
  whole[0] = a, whole[1] = b, whole[2] = c, whole[3] = d;
  whole[4] = e, whole[5] = f, whole[6] = g, whole[7] = h;
  real[0] = i, real[1] = __builtin_astype((uint)brain << 16, float), real[2] = j, real[3] = k, real[4] = pair.y;
}

// One workgroup reverses data, and adds *bias unless that is null.
kernel void reverse(global uint *data, local uint *spare, global const uint *bias) {
  uint i = get_local_id(0);
  spare[get_local_size(0) - 1 - i] = data[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  data[i] = spare[i] + (bias ? *bias : 0);
}

kernel void spin(global volatile uint *flag) {
  while (*flag == 0) {}
}
