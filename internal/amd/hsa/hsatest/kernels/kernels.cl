// The suite's kernels. Each takes the same arguments, and runs in workgroups of 64.
#define KERNEL(name) \
    __attribute__((reqd_work_group_size(64, 1, 1))) \
    kernel void name(global uint *target, global const uint *source, uint operand)
#define ITEM (__builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x())

KERNEL(add) { target[ITEM] = source[ITEM] + operand; }

// As add, by way of an array that can only live in scratch memory.
#define ADD_THROUGH(words) \
    volatile uint stack[words]; \
    uint far = (ITEM + operand) % (words - 1) + 1; \
    stack[0] = operand; \
    stack[far] = source[ITEM]; \
    target[ITEM] = stack[far] + stack[0];

KERNEL(add_through_small_scratch) { ADD_THROUGH(8) }
KERNEL(add_through_more_scratch) { ADD_THROUGH(32) }
KERNEL(add_through_large_scratch) { ADD_THROUGH(2048) }

// The pointer needs a relocation.
__attribute__((visibility("protected"))) global uint bias[64] = {1000};
__attribute__((visibility("protected"))) global uint *volatile global bias_pointer = bias;

KERNEL(add_bias) { target[ITEM] = source[ITEM] + *bias_pointer; }

KERNEL(add_marker) { target[ITEM] = source[ITEM] + 0x5eed1234; }

// Says that it has started, and never ends.
KERNEL(spin) {
    for (;;)
        __opencl_atomic_store((volatile global atomic_uint *)target, operand, __ATOMIC_SEQ_CST, __OPENCL_MEMORY_SCOPE_ALL_SVM_DEVICES);
}

KERNEL(trap) { __builtin_trap(); }

KERNEL(illegal) { __asm__ volatile(".long 0xffffffff"); }
