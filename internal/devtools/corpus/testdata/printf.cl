#pragma OPENCL EXTENSION cl_khr_fp16 : enable

kernel void prints(global int *returned, float x, double y, long z) {
  int i = get_global_id(0);
  returned[i] = printf("%d: %5.2f %e %ld %c%% %s|%-6s|%s|%hhu\n", i, x, y, z, 'a', "odd", "seven: ", "", (uchar)200);
}

// LLVM writes no terminator after a string that fills whole words.
kernel void prints_words(int x) {
  printf("%s %d %s\n", "four", x, "eight...");
  printf("%s %c\n", "four", 'A');
  printf("%s %s %d %s\n", "fiveA", "four", x, "a");
}

kernel void prints_vectors(float x, int n) {
  printf("%2.2v4hlf %#v4hhx\n", (float4)(1, 2, 3, 4) * x, (uchar4)(0xfa, 0xfb, 0xfc, 0xfd) * (uchar)n);
  printf("%v2hhd %v3hhd %v3hd %v3hld %v2ld\n", (char2)(-1, n), (char3)(-1, 2, n), (short3)(-1, 2, n), (int3)(-1, 2, n), (long2)(-1, n));
  printf("%v2hg %v3lg %v16hhu", (half2)(0.5h, x), (double3)(0.5, 2, x), (uchar16)n);
}

kernel void ordinary(global ulong *out) { out[get_local_id(0)] = 7; }
