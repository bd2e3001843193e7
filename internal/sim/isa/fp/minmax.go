package fp

// GPUs have three kinds of minimum and maximum, which differ in what they make of a NaN.
// All of them put -0 below +0.

// Min is IEEE 754-2008's minNum: it ignores a quiet NaN, but not a signalling one.
func Min[T Float](a, b T) T {
	if IsNaN(a) || IsNaN(b) {
		return signalOrNumber(a, b)
	}
	return min(a, b)
}

// Max is the maximum that goes with [Min].
func Max[T Float](a, b T) T {
	if IsNaN(a) || IsNaN(b) {
		return signalOrNumber(a, b)
	}
	return max(a, b)
}

// MinNum is IEEE 754-2019's minimumNumber: it ignores any NaN.
func MinNum[T Float](a, b T) T {
	if IsNaN(a) || IsNaN(b) {
		return firstNumber(a, b)
	}
	return min(a, b)
}

// MaxNum is the maximum that goes with [MinNum].
func MaxNum[T Float](a, b T) T {
	if IsNaN(a) || IsNaN(b) {
		return firstNumber(a, b)
	}
	return max(a, b)
}

// Minimum is IEEE 754-2019's minimum: any NaN makes the result one.
func Minimum[T Float](a, b T) T {
	if IsNaN(a) || IsNaN(b) {
		return firstNaN(a, b)
	}
	return min(a, b)
}

// Maximum is the maximum that goes with [Minimum].
func Maximum[T Float](a, b T) T {
	if IsNaN(a) || IsNaN(b) {
		return firstNaN(a, b)
	}
	return max(a, b)
}

func signalOrNumber[T Float](a, b T) T {
	switch {
	case isSignalling(a):
		return quieted(a)
	case isSignalling(b):
		return quieted(b)
	}
	return firstNumber(a, b)
}

func firstNumber[T Float](a, b T) T {
	switch {
	case !IsNaN(a):
		return a
	case !IsNaN(b):
		return b
	}
	return quieted(a)
}

// firstNaN does not prefer a signalling NaN. AMD's pseudocode does, but gfx1201 does not.
func firstNaN[T Float](a, b T) T {
	if IsNaN(a) {
		return quieted(a)
	}
	return quieted(b)
}
