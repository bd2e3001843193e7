#include <llvm/Support/AMDHSAKernelDescriptor.h>

using namespace llvm::amdhsa;

MIRROR {
  VALUE(descriptorSize, sizeof(kernel_descriptor_t))
  VALUE(propertyWave32, KERNEL_CODE_PROPERTY_ENABLE_WAVEFRONT_SIZE32)
  VALUE(propertyDynamicStack, KERNEL_CODE_PROPERTY_USES_DYNAMIC_STACK)
  VALUE(resourceVGPRs, COMPUTE_PGM_RSRC1_GRANULATED_WORKITEM_VGPR_COUNT)
  VALUE(resourceSGPRs, COMPUTE_PGM_RSRC1_GRANULATED_WAVEFRONT_SGPR_COUNT)
  VALUE(resourceSGPRShift, COMPUTE_PGM_RSRC1_GRANULATED_WAVEFRONT_SGPR_COUNT_SHIFT)
  VALUE(resourceWGPMode, COMPUTE_PGM_RSRC1_GFX10_PLUS_WGP_MODE)
  OURS(entryAlign) OURS(sgprBlock) OURS(sgprGranule)
  STRUCT(descriptor, kernel_descriptor_t,
    FIELD(GroupSegmentSize, group_segment_fixed_size) FIELD(PrivateSegmentSize, private_segment_fixed_size)
    FIELD(KernargSize, kernarg_size) FIELD(EntryOffset, kernel_code_entry_byte_offset)
    FIELD(Resources, compute_pgm_rsrc1) FIELD(Properties, kernel_code_properties))
}
