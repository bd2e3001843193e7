package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/floats"

	"github.com/gohal/gohal/buffer"
	"github.com/gohal/gohal/hal"
	"github.com/gohal/gohal/internal/amd/chip"
	"github.com/gohal/gohal/internal/devtools/rig"
	"github.com/gohal/gohal/internal/devtools/testenv"
)

// The values of rocblas_datatype and rocblas_operation, from rocblas-types.h.
var (
	rocblasTypes      = map[hal.ElementType]int32{hal.Float16: 150, hal.Float32: 151, hal.Float64: 152, hal.BFloat16: 168}
	rocblasOperations = map[blas.Transpose]int32{blas.NoTrans: 111, blas.Trans: 112}
)

// precision is the types of a product.
type precision struct {
	in, sum, out hal.ElementType
	// limit bounds the elements, which are integers. It keeps every partial sum
	// exact, so only the result is rounded and the order of the terms does not matter.
	limit int
}

var precisions = []precision{
	{hal.Float32, hal.Float32, hal.Float32, 250},
	{hal.Float64, hal.Float64, hal.Float64, 1 << 22},
	{hal.Float16, hal.Float16, hal.Float16, 2},
	{hal.Float16, hal.Float32, hal.Float16, 31},
	{hal.Float16, hal.Float32, hal.Float32, 250},
	{hal.BFloat16, hal.Float32, hal.BFloat16, 250},
	{hal.BFloat16, hal.Float32, hal.Float32, 250},
}

// gemmRequest mirrors Request in testdata/gemm.c.
type gemmRequest struct {
	Alpha, Beta               [8]byte
	TypeIn, TypeOut, TypeSum  int32
	OperationA, OperationB    int32
	M, N, K                   int32
	StrideA, StrideB, StrideC int32
	BytesA, BytesB, BytesC    int32
}

// shape is that of an m×k by k×n product, with padding elements after each column.
type shape struct{ m, n, k, padding int }

// The first shape leaves a part of a tile in each dimension, and the second fills whole tiles.
var shapes = []shape{{101, 67, 45, 3}, {256, 128, 192, 0}}

// product is one C = αAB + βC.
type product struct {
	precision
	shape
	name string
	// request is gemm's input.
	request []byte
	// want is the new C, before it is rounded.
	want []float64
}

// matrix is column-major, as rocBLAS wants it.
type matrix struct {
	values []float64
	stride int
}

func newProduct(t *testing.T, random *rand.Rand, p precision, s shape, opA, opB blas.Transpose) product {
	t.Helper()
	const alpha, beta = 0.5, -2
	newMatrix := func(rows, columns int, op blas.Transpose) matrix {
		if op == blas.Trans {
			rows, columns = columns, rows
		}
		m := matrix{make([]float64, (rows+s.padding)*columns), rows + s.padding}
		for i := range m.values {
			m.values[i] = float64(random.IntN(2*p.limit+1) - p.limit)
		}
		return m
	}
	encode := func(element hal.ElementType, values ...float64) []byte {
		return rig.Must(buffer.EncodeFloats(element, values))(t)
	}
	a, b, c := newMatrix(s.m, s.k, opA), newMatrix(s.k, s.n, opB), newMatrix(s.m, s.n, blas.NoTrans)
	bytesA, bytesB, bytesC := encode(p.in, a.values...), encode(p.in, b.values...), encode(p.out, c.values...)
	request := gemmRequest{
		TypeIn: rocblasTypes[p.in], TypeOut: rocblasTypes[p.out], TypeSum: rocblasTypes[p.sum],
		OperationA: rocblasOperations[opA], OperationB: rocblasOperations[opB],
		M: int32(s.m), N: int32(s.n), K: int32(s.k),
		StrideA: int32(a.stride), StrideB: int32(b.stride), StrideC: int32(c.stride),
		BytesA: int32(len(bytesA)), BytesB: int32(len(bytesB)), BytesC: int32(len(bytesC)),
	}
	copy(request.Alpha[:], encode(p.sum, alpha))
	copy(request.Beta[:], encode(p.sum, beta))
	header := rig.Must(binary.Append(nil, binary.NativeEndian, request))(t)

	// gonum is row-major, so it sees each matrix transposed, and the factors change places.
	gonum.Implementation{}.Dgemm(opB, opA, s.n, s.m, s.k, alpha, b.values, b.stride, a.values, a.stride, beta, c.values, c.stride)
	return product{
		precision: p, shape: s, want: c.values,
		name:    fmt.Sprintf("%v,%v,%v,%dx%dx%d,%c%c", p.in, p.sum, p.out, s.m, s.n, s.k, opA, opB),
		request: slices.Concat(header, bytesA, bytesB, bytesC),
	}
}

func allProducts(t *testing.T) (products []product) {
	t.Helper()
	random, operations := rand.New(rand.NewPCG(1, 2)), []blas.Transpose{blas.NoTrans, blas.Trans}
	for _, p := range precisions {
		for _, s := range shapes {
			for _, opA := range operations {
				for _, opB := range operations {
					products = append(products, newProduct(t, random, p, s, opA, opB))
				}
			}
		}
	}
	return products
}

// slack returns how far a chip's sums may be from the exact ones.
//
// RDNA 3's WMMA can lose a last place of float32 with each term, even of small integers.
// rocBLAS's own tests make the same exception: see sum_error_tolerance_for_gfx11.
func (p product) slack(isa *chip.ISA) float64 {
	if isa.MatrixAdder != chip.OnesComplementAdder || p.in.Bits() != 16 {
		return 0
	}
	const lastPlace, largestSum = 0x1p-23, 8 // The second is in units of the largest term, whose signs are random.
	return float64(p.k) * lastPlace * largestSum * float64(p.limit*p.limit)
}

// check compares all of C, the padding too. It quotes rocBLAS's log if an element is wrong.
func (p product) check(t *testing.T, result []byte, slack float64, log string) {
	t.Helper()
	decode := func(data []byte) []float64 { return rig.Must(buffer.DecodeFloats[float64](p.out, data))(t) }
	rounded := func(offset float64) []float64 {
		values := slices.Clone(p.want)
		floats.AddConst(offset, values)
		return decode(rig.Must(buffer.EncodeFloats(p.out, values))(t))
	}
	low, high := rounded(-slack), rounded(slack)
	for i, got := range decode(result) {
		if math.IsNaN(got) || got < low[i] || got > high[i] {
			t.Errorf("%s: element %d is %v, and the exact value is %v%s", p.name, i, got, p.want[i], log)
			return
		}
	}
}

// matrixKernel matches the names that Tensile gives kernels with MFMA or WMMA instructions.
var matrixKernel = regexp.MustCompile(`_MI\d+x\d+`)

func TestRocBLASAgreesWithGonum(t *testing.T) {
	rocblas, rocr := testenv.RocBLAS(t), testenv.ROCr(t, testenv.ROCr7)
	lib, dir, products := libvgpu(t), t.TempDir(), allProducts(t)
	gemm, input := filepath.Join(dir, "gemm"), filepath.Join(dir, "products")
	hip := filepath.Join(filepath.Dir(rocblas.Library), "libamdhip64.so.7")
	build(t, testenv.CC(t), "-Wall", "-Werror", "-o", gemm, "testdata/gemm.c", rocblas.Library, hip, "-Wl,--allow-shlib-undefined")
	var requests []byte
	for _, p := range products {
		requests = append(requests, p.request...)
	}
	require.NoError(t, os.WriteFile(input, requests, 0o600))

	for _, target := range rocblasTargets(t, rocblas) {
		for _, check := range []string{"off", "on"} {
			t.Run(target+"/check="+check, func(t *testing.T) {
				isa := chip.ByName(target).ISA
				if isa == nil {
					t.Skipf("Debian builds rocBLAS for %s, which the virtual GPU cannot execute", target)
				}
				output := filepath.Join(t.TempDir(), "results")
				// TENSILE_DB has rocBLAS print the name of each kernel that it chooses.
				env := []string{"GOHAL_HSA_LIBRARY=" + rocr.Library, "ROCBLAS_TENSILE_LIBPATH=" + rocblas.Kernels, "TENSILE_DB=0x8000"}
				cmd := testenv.Command(t, env, gemm, input, output)
				cmd.Dir = dir // A fault may leave a core dump.
				stdout, stderr, err := lib.run(cmd, "vgpu://"+target+"?check="+check)
				assert.NoError(t, err, stderr)
				assert.NotContains(t, stderr, "libvgpu:")

				results, logs := rig.Must(os.ReadFile(output))(t), strings.Split(stdout, "product")[1:]
				for i, p := range products {
					size := len(p.want) * p.out.Bits() / 8
					require.GreaterOrEqual(t, len(results), size, "%s has no result", p.name)
					p.check(t, results[:size], p.slack(isa), logs[i])
					results = results[size:]
				}
				used := len(matrixKernel.FindAllString(stdout, -1))
				t.Logf("%d products, and %d kernels with matrix instructions", len(products), used)
				assert.Equal(t, hasMatrixKernels(t, rocblas, target), used > 0, "whether a kernel with matrix instructions ran")
			})
		}
	}
}

// rocblasTargets returns the chips that rocBLAS has an index of kernels for.
func rocblasTargets(t *testing.T, rocblas testenv.RocBLASInstall) (targets []string) {
	t.Helper()
	const prefix, suffix = "TensileLibrary_lazy_", ".dat"
	for _, path := range rig.Must(filepath.Glob(filepath.Join(rocblas.Kernels, prefix+"*"+suffix)))(t) {
		targets = append(targets, strings.TrimSuffix(strings.TrimPrefix(filepath.Base(path), prefix), suffix))
	}
	require.NotEmpty(t, targets)
	return targets
}

// hasMatrixKernels reports whether any of a chip's products of halves uses matrix instructions.
func hasMatrixKernels(t *testing.T, rocblas testenv.RocBLASInstall, target string) bool {
	t.Helper()
	indexes := rig.Must(filepath.Glob(filepath.Join(rocblas.Kernels, "TensileLibrary_Type_HH_*_"+target+".dat")))(t)
	return slices.ContainsFunc(indexes, func(path string) bool { return matrixKernel.Match(rig.Must(os.ReadFile(path))(t)) })
}
