// Kernels that show what they were given.

kernel void mixed(char a, global long *out, short b, global const int *restrict in, uchar c, double d, ushort e,
                  constant int *table, float f, long g, global int *nothing) {
  long seen[] = {a, b, *in, c, (long)(4 * d), e, *table, (long)(4 * f), g, nothing == 0};
  for (int i = 0; i < 10; i++) out[i] = seen[i];
}

typedef struct {
  char tag;
  long wide;
  short three[3];
} record;

kernel void aggregates(char first, record r, uchar3 small, int16 large, global long *out, short2 last) {
  long seen[] = {first, r.tag, r.wide, r.three[0], r.three[2], small.x, small.z, large.s0, large.sf, last.x, last.y};
  for (int i = 0; i < 11; i++) out[i] = seen[i];
}

// Fills its own 3 bytes and three local arrays, and then reads all of them back.
__attribute__((reqd_work_group_size(1, 1, 1))) kernel void locals(local volatile char *five, global long *out,
                                                                  local volatile long16 *wide,
                                                                  local volatile short *two) {
  local volatile char own[3];
  for (int i = 0; i < 3; i++) own[i] = 1;
  for (int i = 0; i < 5; i++) five[i] = 10;
  *wide = 100;
  two[0] = two[1] = 1000;
  long16 w = *wide;
  out[0] = own[0] + own[2] + five[0] + five[4] + w.s0 + w.sf + two[0] + two[1];
  out[1] = (size_t)five;
  out[2] = (size_t)wide;
  out[3] = (size_t)two;
}

// The last work-item of the grid writes what OpenCL's work-item functions give.
kernel void geometry(global uint *out) {
  for (uint axis = 0; axis < 3; axis++)
    if (get_global_id(axis) != get_global_offset(axis) + get_global_size(axis) - 1) return;
  *out++ = get_work_dim();
  for (uint axis = 0; axis < 3; axis++) {
    *out++ = get_num_groups(axis);
    *out++ = get_local_size(axis);
    *out++ = get_global_offset(axis);
    *out++ = get_global_id(axis);
  }
}

kernel void set_counts(global uint *counts, uint x, uint y, uint z) {
  counts[0] = x;
  counts[1] = y;
  counts[2] = z;
}
