package vgpu

// AMDGPUOn lets tests put the amdgpu driver on a machine of their own making.
var AMDGPUOn = amdgpuOn
