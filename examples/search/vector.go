package main

import "math"

// mean returns the mean of the first n vectors in values, each of the given width.
func mean(values []float32, n, width int) []float64 {
	result := make([]float64, width)
	for i, v := range values[:n*width] {
		result[i%width] += float64(v) / float64(n)
	}
	return result
}

// cosine returns the cosine of the angle between two vectors: 1 if they point the same way.
func cosine(a, b []float64) float64 {
	return dot(a, b) / math.Sqrt(dot(a, a)*dot(b, b))
}

func dot(a, b []float64) (sum float64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}
