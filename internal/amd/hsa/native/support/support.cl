// What the runtime itself runs on a GPU.

// Copies count blocks of 16 bytes, in workgroups of 256.
__attribute__((reqd_work_group_size(256, 1, 1)))
kernel void copy(global uint4 *target, global const uint4 *source, uint count) {
    uint i = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
    if (i < count)
        target[i] = source[i];
}

#ifdef __GFX12__
#define FLAGS "HW_REG_EXCP_FLAG_PRIV"
#define APERTURE_FLAG "4"
#define ILLEGAL_FLAG "6"
#define PAGE_FAULT_FLAG "12"
#else
#define FLAGS "HW_REG_TRAPSTS"
#define APERTURE_FLAG "8"
#define ILLEGAL_FLAG "11"
#define PAGE_FAULT_FLAG "28"
#endif

// Picks the exception of kfd_ioctl.h with the given number if a flag is set.
#define BLAME(flag, exception) \
    "s_bitcmp1_b32 ttmp3, " flag "\n" \
    "s_cselect_b32 ttmp2, 1 << (" exception " - 1), ttmp2\n"

// Not a kernel: Linux's trap handler jumps to its entry, with the wave's program counter in
// ttmp0 and ttmp1. It tells the kernel driver which queue stopped and why, and halts the wave.
// It never resumes one, so it restores nothing.
kernel void trap_handler(void) {
    __asm__ volatile(
        "s_getreg_b32 ttmp3, hwreg(" FLAGS ")\n"
        "s_mov_b32 ttmp2, 1 << (2 - 1)\n" // EC_QUEUE_WAVE_TRAP
        BLAME(APERTURE_FLAG, "6")
        BLAME(PAGE_FAULT_FLAG, "5")
        BLAME(ILLEGAL_FLAG, "4")

        // The queue is known by its doorbell.
#if defined(__GFX9__) || defined(__GFX10__)
        "s_mov_b32 exec_lo, 1 << 31\n"
        "s_sendmsg sendmsg(MSG_GET_DOORBELL)\n"
        "1: s_nop 7\n"
        "s_bitcmp1_b32 exec_lo, 31\n"
        "s_cbranch_scc1 1b\n"
        "s_mov_b32 ttmp3, exec_lo\n"
#else
        "s_sendmsg_rtn_b32 ttmp3, sendmsg(MSG_RTN_GET_DOORBELL)\n"
#ifdef __GFX12__
        "s_wait_kmcnt 0\n"
#else
        "s_waitcnt lgkmcnt(0)\n"
#endif
#endif

        // An interrupt carries the doorbell in 10 bits, and the exceptions above them.
        "s_and_b32 ttmp3, ttmp3, 0x3ff\n"
        "s_lshl_b32 ttmp2, ttmp2, 10\n"
        "s_or_b32 m0, ttmp2, ttmp3\n"
        "s_nop 0\n"
        "s_sendmsg sendmsg(MSG_INTERRUPT)\n"

        // Only outside the handler can a wave be preempted, as destroying its queue requires, and
        // a halted one must not stand before s_endpgm. So it returns into a loop, and halts there.
        "s_getpc_b64 ttmp[0:1]\n"
        "2: s_add_u32 ttmp0, ttmp0, 3f - 2b\n"
        "s_addc_u32 ttmp1, ttmp1, 0\n"
        "s_sethalt 1\n"
        "s_rfe_b64 ttmp[0:1]\n"
        "3: s_sethalt 1\n"
        "s_branch 3b\n");
}
