package fp

import "math"

// exp2Series holds the Taylor coefficients of 2^x. Up to x = 1/2, their error is below 1e-12.
var exp2Series = func() (series [11]float64) {
	series[0] = 1
	for k := 1; k < len(series); k++ {
		series[k] = series[k-1] * math.Ln2 / float64(k)
	}
	return series
}()

// Exp2 returns 2^x, for a result that is rounded to 32 bits or fewer. Unlike [math.Exp2],
// it takes the same steps on every host, so that package avx2 can take them too.
func Exp2(x float64) float64 {
	const limit = 200 // far out of a float32's range
	switch {
	case math.IsNaN(x), math.IsInf(x, 1):
		return x
	case math.IsInf(x, -1):
		return 0
	}
	x = min(max(x, -limit), limit)
	whole, power := math.RoundToEven(x), 0.0
	for k := len(exp2Series) - 1; k >= 0; k-- {
		power = math.FMA(power, x-whole, exp2Series[k])
	}
	return math.Float64frombits(math.Float64bits(power) + uint64(int64(whole))<<52)
}
