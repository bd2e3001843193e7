#include <dlpack/dlpack.h>

static uint32_t scalar(uint8_t code, uint8_t bits) {
  return __builtin_bit_cast(uint32_t, DLDataType{.code = code, .bits = bits, .lanes = 1});
}

MIRROR {
  VALUE(majorVersion, DLPACK_MAJOR_VERSION)
  VALUE(minorVersion, DLPACK_MINOR_VERSION)
  VALUE(flagReadOnly, DLPACK_FLAG_BITMASK_READ_ONLY)
  VALUE(flagCopied, DLPACK_FLAG_BITMASK_IS_COPIED)
  VALUE(flagPadded, DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED)

  STRUCT(plainTensor, DLTensor,
    FIELD(Data, data) FIELD(DeviceType, device.device_type) FIELD(DeviceID, device.device_id) FIELD(Rank, ndim)
    FIELD(Type, dtype) FIELD(Shape, shape) FIELD(Strides, strides) FIELD(ByteOffset, byte_offset))
  STRUCT(managedUnversioned, DLManagedTensor,
    FIELD(Tensor, dl_tensor) FIELD(Context, manager_ctx) FIELD(Deleter, deleter))
  STRUCT(managedVersioned, DLManagedTensorVersioned,
    FIELD(Major, version.major) FIELD(Minor, version.minor) FIELD(Context, manager_ctx) FIELD(Deleter, deleter)
    FIELD(Flags, flags) FIELD(Tensor, dl_tensor))

  VALUE(CPU, kDLCPU)
  VALUE(CUDA, kDLCUDA)
  VALUE(CUDAHost, kDLCUDAHost)
  VALUE(ROCm, kDLROCM)
  VALUE(ROCmHost, kDLROCMHost)
  VALUE(Extension, kDLExtDev)

  VALUE(bitsShift, 8 * offsetof(DLDataType, bits))
  VALUE(lanesShift, 8 * offsetof(DLDataType, lanes))
  VALUE(oneLane, scalar(0, 0))
  VALUE(Int4, scalar(kDLInt, 4))
  VALUE(Int8, scalar(kDLInt, 8))
  VALUE(Int16, scalar(kDLInt, 16))
  VALUE(Int32, scalar(kDLInt, 32))
  VALUE(Int64, scalar(kDLInt, 64))
  VALUE(Uint4, scalar(kDLUInt, 4))
  VALUE(Uint8, scalar(kDLUInt, 8))
  VALUE(Uint16, scalar(kDLUInt, 16))
  VALUE(Uint32, scalar(kDLUInt, 32))
  VALUE(Uint64, scalar(kDLUInt, 64))
  VALUE(Bool, scalar(kDLBool, 8))
  VALUE(Float16, scalar(kDLFloat, 16))
  VALUE(Float32, scalar(kDLFloat, 32))
  VALUE(Float64, scalar(kDLFloat, 64))
  VALUE(BFloat16, scalar(kDLBfloat, 16))
  VALUE(Complex32, scalar(kDLComplex, 32))
  VALUE(Complex64, scalar(kDLComplex, 64))
  VALUE(Complex128, scalar(kDLComplex, 128))
  VALUE(Float8E3M4, scalar(kDLFloat8_e3m4, 8))
  VALUE(Float8E4M3, scalar(kDLFloat8_e4m3, 8))
  VALUE(Float8E4M3B11FNUZ, scalar(kDLFloat8_e4m3b11fnuz, 8))
  VALUE(Float8E4M3FN, scalar(kDLFloat8_e4m3fn, 8))
  VALUE(Float8E4M3FNUZ, scalar(kDLFloat8_e4m3fnuz, 8))
  VALUE(Float8E5M2, scalar(kDLFloat8_e5m2, 8))
  VALUE(Float8E5M2FNUZ, scalar(kDLFloat8_e5m2fnuz, 8))
  VALUE(Float8E8M0FNU, scalar(kDLFloat8_e8m0fnu, 8))
  VALUE(Float6E2M3FN, scalar(kDLFloat6_e2m3fn, 6))
  VALUE(Float6E3M2FN, scalar(kDLFloat6_e3m2fn, 6))
  VALUE(Float4E2M1FN, scalar(kDLFloat4_e2m1fn, 4))
}
