#include <llvm/Support/AMDHSAKernelDescriptor.h>

using namespace llvm::amdhsa;

MIRROR {
  VALUE(descriptorSize, sizeof(kernel_descriptor_t))
  VALUE(propertyWave32, KERNEL_CODE_PROPERTY_ENABLE_WAVEFRONT_SIZE32)
  VALUE(propertyDynamicStack, KERNEL_CODE_PROPERTY_USES_DYNAMIC_STACK)
  OURS(entryAlign)
  STRUCT(descriptor, kernel_descriptor_t,
    FIELD(GroupSegmentSize, group_segment_fixed_size) FIELD(PrivateSegmentSize, private_segment_fixed_size)
    FIELD(KernargSize, kernarg_size) FIELD(EntryOffset, kernel_code_entry_byte_offset)
    FIELD(Properties, kernel_code_properties))
}
