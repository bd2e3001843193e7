// Kernels of dependent instructions and little else, so that the compiler needs each wait that it adds.
#define KERNEL extern "C" __attribute__((global))
#define ITEM __builtin_amdgcn_workitem_id_x()
#define VECTOR(name, element, count) typedef element name __attribute__((ext_vector_type(count)))
VECTOR(half2, _Float16, 2);
VECTOR(half4, _Float16, 4);
VECTOR(float4, float, 4);
VECTOR(float16, float, 16);
VECTOR(float32, float, 32);
VECTOR(double4, double, 4);

KERNEL void loads(float *out, const float *in) {
  const float *mine = in + ITEM;
  out[ITEM] = ((mine[0] * mine[64]) + mine[128]) * mine[192];
}

KERNEL void shuffles(int *data) {
  int a = data[ITEM], b = __builtin_amdgcn_ds_bpermute(a, a), c = __builtin_amdgcn_ds_swizzle(a, 31);
  data[ITEM] = b * b * c;
}

KERNEL void arithmetic(float *data) {
  float x = data[ITEM];
  data[ITEM] = x / (__builtin_amdgcn_rcpf(x) + 1);
}

KERNEL void lanes(int *data) {
  int x = __builtin_amdgcn_mov_dpp(data[ITEM] + 1, 0x111, 15, 15, true);
  data[ITEM] = __builtin_amdgcn_readlane(x, __builtin_amdgcn_readfirstlane(x * x)) * x;
}

KERNEL void dot(float *out, const half2 *in) { out[ITEM] = __builtin_amdgcn_fdot2(in[ITEM], in[ITEM], 1, false) * 3; }

#ifdef __GFX9__
// Each MFMA's result is stored, computed with, accumulated, and used as a factor.
#define PRODUCT(name, Sum, Factor)                                                                      \
  static __attribute__((device)) Sum name(Factor a, Sum c) {                                            \
    return __builtin_amdgcn_mfma_##name(a, a, c, 0, 0, 0);                                              \
  }                                                                                                     \
  KERNEL void name##_stored(Sum *out, Factor *in) { out[ITEM] = name(in[ITEM], 0); }                    \
  KERNEL void name##_chained(Sum *out, Factor *in) { out[ITEM] = name(in[ITEM], name(in[ITEM], 0)); }   \
  KERNEL void name##_read(Sum *out, Factor *in) {                                                       \
    Sum x = name(in[ITEM] + in[ITEM], 0);                                                               \
    out[ITEM] = x * x * x * x * x;                                                                      \
  }                                                                                                     \
  KERNEL void name##_nested(Sum *out, Factor *in) {                                                     \
    union { Sum sum; Factor factor; } first = {name(in[ITEM], 0)};                                      \
    out[ITEM] = name(first.factor, 0);                                                                  \
  }

PRODUCT(f32_4x4x1f32, float4, float)
PRODUCT(f32_16x16x4f32, float4, float)
PRODUCT(f32_32x32x2f32, float16, float)
PRODUCT(f32_4x4x4f16, float4, half4)
PRODUCT(f32_16x16x16f16, float4, half4)
PRODUCT(f32_32x32x8f16, float16, half4)
PRODUCT(f32_32x32x4f16, float32, half4)
PRODUCT(f64_4x4x4f64, double, double)
PRODUCT(f64_16x16x4f64, double4, double)
#endif

#ifdef __gfx950__
VECTOR(int8, int, 8);
#define SCALED(name, Sum, shape, a, b)                                                                  \
  KERNEL void name(Sum *out, int8 *in, int scale) {                                                     \
    out[ITEM] = __builtin_amdgcn_mfma_scale_f32_##shape##_f8f6f4(in[ITEM], in[ITEM], (Sum)0, a, b, 0, scale, 0, scale); \
  }

SCALED(fp8_fp8, float4, 16x16x128, 0, 0)
SCALED(fp4_bf8, float16, 32x32x64, 4, 1)
SCALED(fp6_fp4, float16, 32x32x64, 2, 4)
#endif
