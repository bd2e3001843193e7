package rocr

// TimelineFunction lets a test make a ROCr pass for one that waits on timelines.
var TimelineFunction = &timelineFunction
